"""A user can belong to an OpenID Connect provider, whose groups give some of their roles."""

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.add_column("users", sa.Column("issuer", sa.Text()))
    op.add_column("users", sa.Column("subject", sa.Text()))
    op.add_column("users", sa.Column("vouched_until", sa.DateTime()))
    op.add_column("users", sa.Column("admin_by_group", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index(op.f("ix_users_issuer_subject"), "users", ["issuer", "subject"], unique=True)
    op.add_column("members", sa.Column("by_group", sa.Boolean(), nullable=False, server_default=sa.false()))
