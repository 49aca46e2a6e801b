"""Keep the time of a backfill with its commit"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("commits", sa.Column("backfilled_at", sa.DateTime(), nullable=True))
    op.execute(
        "UPDATE commits SET backfilled_at = old.at FROM backfilled_commits AS old"
        " WHERE old.repository_id = commits.repository_id AND old.sha = commits.sha"
    )
    op.drop_table("backfilled_commits")
