"""Runs on the connection that the service hands over; see app/core/migrate.py."""

from alembic import context

attributes = context.config.attributes
context.configure(connection=attributes["connection"], render_as_batch=True, **attributes.get("options", {}))
with context.begin_transaction():
    context.run_migrations()
