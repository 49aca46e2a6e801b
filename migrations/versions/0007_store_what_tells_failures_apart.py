"""Store what tells failures apart"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("diagnoses", sa.Column("stopped_early", sa.Text(), nullable=True))
    op.add_column("diagnoses", sa.Column("runners_up", sa.JSON(none_as_null=True), nullable=True))
    op.add_column(
        "diagnoses", sa.Column("signature_version", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True)
    )
    op.add_column("findings", sa.Column("error", sa.Text(), nullable=True))
    op.add_column("findings", sa.Column("symptom", sa.JSON(none_as_null=True), nullable=True))
    op.create_index(op.f("ix_findings_repository_id_error"), "findings", ["repository_id", "error"], unique=False)
    op.add_column("test_failures", sa.Column("counts", sa.JSON(none_as_null=True), nullable=True))
