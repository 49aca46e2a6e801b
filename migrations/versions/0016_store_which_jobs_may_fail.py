"""Store which jobs may fail"""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("executions", sa.Column("may_fail", sa.Boolean(), server_default=sa.false(), nullable=False))
