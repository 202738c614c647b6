"""A connection takes deliveries only once an admin has marked it writable."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("connections", sa.Column("writable", sa.Boolean(), nullable=False, server_default=sa.false()))
