"""Keep each pull request's place in a merge queue"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("pulls", sa.Column("queue_sha", sa.Text(), nullable=True))
    op.add_column("pulls", sa.Column("dequeued_for", sa.Text(), nullable=True))
    op.add_column("pulls", sa.Column("queue_news_at", sa.DateTime(), nullable=True))
