"""Alembic's entry point. `Catalog.migrate` supplies the connection and its transaction."""

from alembic import context

from pithead.catalog.tables import Base

context.configure(context.config.attributes["connection"], target_metadata=Base.metadata, render_as_batch=True)
context.run_migrations()
