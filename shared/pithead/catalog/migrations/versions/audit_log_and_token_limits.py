"""An audit log, and limits on tokens. Those that exist have none."""

import sqlalchemy as sa
from alembic import op

revision = "9"
down_revision = "8"


def upgrade() -> None:
    op.create_table(
        "audit_entries",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("time", sa.DateTime(), nullable=False, index=True),
        sa.Column("user", sa.Text()),
        sa.Column("project", sa.Text()),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("action", "subject", "detail")),
        sa.Column("token", sa.Text()),
        sa.Column("address", sa.Text()),
    )
    with op.batch_alter_table("tokens") as tokens:
        tokens.add_column(sa.Column("project", sa.Text()))
        tokens.add_column(sa.Column("scope", sa.String(16), nullable=False, server_default="all"))
        tokens.add_column(sa.Column("expires_at", sa.DateTime()))
        tokens.create_foreign_key(op.f("fk_tokens_project"), "projects", ["project"], ["name"], ondelete="CASCADE")
