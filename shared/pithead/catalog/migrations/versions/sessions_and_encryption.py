"""Sessions and sign-in links get rows, so that each can be ended. Connections' locations are encrypted."""

import sqlalchemy as sa
from alembic import context, op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _drop_session_keys()
    op.create_table(
        "tickets",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(length=16), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user"], ["users.name"], name=op.f("fk_tickets_user"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_tickets")),
    )
    _encrypt_locations()


def _drop_session_keys() -> None:
    catalog = op.get_bind()
    # SQLite makes the table anew, and deletes the old one's tokens with it.
    tokens = sa.table("tokens", *map(sa.column, ("id", "user", "name", "digest", "created_at")))
    kept = [row._asdict() for row in catalog.execute(tokens.select())]
    catalog.execute(tokens.delete())
    with op.batch_alter_table("users") as users:
        users.drop_constraint(op.f("uq_users_session_key"), type_="unique")
        users.drop_column("session_key")
    op.bulk_insert(tokens, kept)


def _encrypt_locations() -> None:
    catalog = op.get_bind()
    op.alter_column("connections", "location", new_column_name="encrypted_location")
    for name, location in catalog.execute(sa.text("SELECT name, encrypted_location FROM connections")).all():
        catalog.execute(
            sa.text("UPDATE connections SET encrypted_location = :encrypted WHERE name = :name"),
            {"name": name, "encrypted": context.config.attributes["cipher"].encrypt(location)},
        )
    # Both databases keep replaced and deleted rows in their files until those are written anew.
    if catalog.dialect.name == "postgresql":
        op.execute("ALTER TABLE connections ALTER encrypted_location TYPE text USING encrypted_location || ''")
    elif catalog.scalar(sa.text("SELECT count(*) FROM users")):
        op.execute("PRAGMA user_version = 1")  # Asks `Catalog.migrate` to do that, after this transaction.
