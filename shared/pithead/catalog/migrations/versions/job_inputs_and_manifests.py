"""What a job reads moves from its JSON into a table, and the rest of that JSON is its spec. Datasets get manifests."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

_MAKE_DATASETS = ("read", "label")
_JOBS = sa.table(
    "jobs",
    *map(sa.column, ("id", "kind", "status", "dataset_id")),
    sa.column("spec", sa.JSON()),
    sa.column("makes_dataset", sa.Boolean()),
)


def upgrade() -> None:
    # Both in place: if SQLite made the table anew, it would delete every row that refers to a job.
    op.alter_column("jobs", "inputs", new_column_name="spec")
    op.add_column("jobs", sa.Column("makes_dataset", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(_JOBS.update().where(_JOBS.c.kind.in_(_MAKE_DATASETS)).values(makes_dataset=True))
    op.create_table(
        "dataset_files",
        _reference("dataset_files", "dataset_id", "datasets", "CASCADE", primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("root", sa.Text(), nullable=False, index=True),
    )
    inputs = op.create_table(
        "job_inputs",
        _reference("job_inputs", "job_id", "jobs", "CASCADE", primary_key=True),
        sa.Column("role", sa.Text(), primary_key=True),
        _reference("job_inputs", "dataset_id", "datasets", "SET NULL", index=True),
        _reference("job_inputs", "input_job_id", "jobs", "SET NULL", index=True),
        _reference("job_inputs", "awaited_job_id", "jobs", "SET NULL", index=True),
        sa.Column("follows", sa.Boolean(), nullable=False),
    )
    catalog = op.get_bind()
    jobs = catalog.execute(_JOBS.select()).all()
    datasets = {row.id: row for row in catalog.execute(sa.text("SELECT id, status, job_id FROM datasets"))}
    job_ids = {job.id for job in jobs}
    op.bulk_insert(inputs, [row for job in jobs for row in _inputs_of(job, datasets, job_ids)])
    # A scoring job now takes the segments' names from the model.
    moved = ("datasets", "jobs", "segment_names")
    specs = [{"job": job.id, "rest": {name: job.spec[name] for name in job.spec if name not in moved}} for job in jobs]
    if specs:
        catalog.execute(
            _JOBS.update().where(_JOBS.c.id == sa.bindparam("job")).values(spec=sa.bindparam("rest")), specs
        )


def _reference(table: str, column: str, target: str, on_delete: str, **options: Any) -> sa.Column[str]:
    key = sa.ForeignKey(f"{target}.id", name=op.f(f"fk_{table}_{column}"), ondelete=on_delete)
    return sa.Column(column, sa.Text(), key, **options)


def _inputs_of(job: Any, datasets: dict[str, Any], job_ids: set[str]) -> Iterator[dict[str, Any]]:
    blank = {"job_id": job.id, "dataset_id": None, "input_job_id": None, "awaited_job_id": None, "follows": False}
    named = job.spec.get("datasets", {})
    if job.kind in _MAKE_DATASETS:
        roles = {"data": named["origin"]} if "origin" in named else {}
    else:
        roles = {"data": job.dataset_id} | {f"params.{name}": id for name, id in named.items()}
    for role, id in roles.items():
        dataset = datasets.get(id)
        waits = dataset and dataset.status == "reading" and job.status == "queued"
        yield blank | {
            "role": role,
            "dataset_id": id if dataset else None,
            "awaited_job_id": datasets[id].job_id if waits else None,
            "follows": job.kind == "score" or role == "params.test",
        }
    for role, id in job.spec.get("jobs", {}).items():
        yield blank | {"role": role, "input_job_id": id if id in job_ids else None}
