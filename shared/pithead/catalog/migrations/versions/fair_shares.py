"""Projects take turns, and their disk and slot time are counted. `service.measuring` fills in the older sizes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    for table, column in ("projects", "disk_cap"), ("jobs", "result_bytes"), ("dataset_files", "bytes"):
        op.add_column(table, sa.Column(column, sa.BigInteger()))
    op.drop_index("ix_jobs_status_queue_rank", "jobs")
    op.create_index(op.f("ix_jobs_status_queue_project_rank"), "jobs", ["status", "queue", "project", "rank"])
    op.create_table(
        "last_turns",
        _project("last_turns"),
        sa.Column("queue", sa.String(16), primary_key=True),
        sa.Column("number", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "slot_time",
        _project("slot_time"),
        sa.Column("hour", sa.DateTime(), primary_key=True),
        sa.Column("seconds", sa.Double(), nullable=False),
    )


def _project(table: str) -> sa.Column[Any]:
    key = sa.ForeignKey("projects.name", name=op.f(f"fk_{table}_project"), ondelete="CASCADE")
    return sa.Column("project", sa.Text(), key, primary_key=True)
