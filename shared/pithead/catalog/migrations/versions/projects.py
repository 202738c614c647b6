"""Projects and their members. All that was stored, and every user, moves into `default`."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"

_BY_ID = ("datasets", "jobs", "job_inputs", "log_lines", "schedules", "schedule_runs", "run_stages", "notices")
_BY_NAME = {
    "connections": ["name"],
    "sources": ["dataset_name"],
    "models": ["name"],
    "model_versions": ["model", "version"],
}
_UNIQUE = {"datasets": ["name", "version"], "schedules": ["name"]}
_REFERENCES = [
    ("sources", "connection", "connections", None),
    ("notices", "target", "connections", "CASCADE"),
    ("model_versions", "model", "models", "CASCADE"),
]


def upgrade() -> None:
    _add_projects()
    for table, column, _, _ in _REFERENCES:
        with op.batch_alter_table(table) as changed:
            changed.drop_constraint(op.f(f"fk_{table}_{column}"), type_="foreignkey")
    for table in (*_BY_ID, *_BY_NAME):
        _move_into_default(table)
    for table, column, target, on_delete in _REFERENCES:
        with op.batch_alter_table(table) as changed:
            name = op.f(f"fk_{table}_{column}")
            changed.create_foreign_key(name, target, [column, "project"], ["name", "project"], ondelete=on_delete)


def _add_projects() -> None:
    projects = op.create_table(
        "projects",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
    )
    op.bulk_insert(projects, [{"name": "default", "created_at": datetime.now(UTC).replace(tzinfo=None)}])
    op.create_table(
        "members",
        sa.Column("user", sa.Text(), sa.ForeignKey("users.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("project", sa.Text(), sa.ForeignKey("projects.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("role", sa.String(length=16), nullable=False),
    )
    op.execute("""INSERT INTO members ("user", project, role) SELECT name, 'default', role FROM users""")


def _move_into_default(table: str) -> None:
    op.add_column(table, sa.Column("project", sa.Text(), nullable=False, server_default="default"))
    with op.batch_alter_table(table) as changed:
        # From here on, a row that names no project is refused.
        changed.alter_column("project", server_default=None)
        changed.create_foreign_key(op.f(f"fk_{table}_project"), "projects", ["project"], ["name"])
        if key := _BY_NAME.get(table):
            changed.drop_constraint(op.f(f"pk_{table}"), type_="primary")
            changed.create_primary_key(op.f(f"pk_{table}"), [*key, "project"])
        if unique := _UNIQUE.get(table):
            name = "_".join(["uq", table, *unique])
            changed.drop_constraint(op.f(name), type_="unique")
            changed.create_unique_constraint(op.f(f"{name}_project"), [*unique, "project"])
