"""A schedule can score and deliver. Its runs get stages, and their notices get rows."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    # All in place: if SQLite made a table anew, it would delete every row that refers to it.
    for column in (
        sa.Column("model", sa.Text()),
        sa.Column("score", sa.Text()),
        _required("deliveries", sa.JSON(), server_default="[]"),
        _required("on_new_data", sa.Boolean(), server_default=sa.false()),
        _required("retries", sa.Integer(), server_default="0"),
        _required("notify", sa.Text(), server_default="auto"),
        _required("seen", sa.JSON(), server_default="{}"),
        _required("delivered", sa.JSON(), server_default="{}"),
    ):
        op.add_column("schedules", column)
    op.add_column("schedule_runs", _required("on_new_data", sa.Boolean(), server_default=sa.false()))
    op.add_column("schedule_runs", sa.Column("started_by", sa.Text()))
    op.add_column("schedule_runs", _required("pruning_due", sa.Boolean(), server_default=sa.false()))
    for name in ("outcome", "pruning_due"):
        op.create_index(op.f(f"ix_schedule_runs_{name}"), "schedule_runs", [name])
    stages = op.create_table(
        "run_stages",
        _reference("run_stages", "run_id", sa.Integer(), "schedule_runs.id", "CASCADE", primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        _required("kind", sa.Text()),
        _required("settings", sa.JSON()),
        _required("status", sa.Text()),
        _required("note", sa.Text()),
        _reference("run_stages", "job_id", sa.Text(), "jobs.id", "SET NULL", index=True),
        _required("tried", sa.JSON()),
        _required("failures", sa.Integer()),
        sa.Column("retry_at", sa.DateTime()),
        sa.Column("digest", sa.Text()),
    )
    op.create_table(
        "notices",
        _reference("notices", "run_id", sa.Integer(), "schedule_runs.id", "CASCADE", primary_key=True),
        _reference("notices", "target", sa.Text(), "connections.name", "CASCADE", primary_key=True),
        _required("title", sa.Text()),
        _required("body", sa.Text()),
        _required("attempts", sa.Integer()),
        sa.Column("due_at", sa.DateTime(), index=True),
        _required("arrived", sa.Boolean()),
    )
    rows = []
    for run in op.get_bind().execute(sa.text("SELECT id, job_id FROM schedule_runs WHERE outcome = 'running'")).all():
        blank = {"run_id": run.id, "settings": {}, "note": "", "tried": [], "failures": 0}
        rows.append(blank | {"position": 0, "kind": "train", "status": "running", "job_id": run.job_id})
        rows.append(blank | {"position": 1, "kind": "gate", "status": "waiting", "job_id": None})
    op.bulk_insert(stages, rows)


def _required(name: str, type: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type, nullable=False, **options)


def _reference(table: str, column: str, type: Any, target: str, on_delete: str, **options: Any) -> sa.Column[Any]:
    key = sa.ForeignKey(target, name=op.f(f"fk_{table}_{column}"), ondelete=on_delete)
    return sa.Column(column, type, key, **options)
