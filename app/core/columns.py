"""The base of every table, and column types that behave alike on SQLite and PostgreSQL."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, mapped_column

# SQLite numbers rows by itself only for a plain INTEGER key, which is 64 bits wide there.
BIG_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Moment(sa.TypeDecorator[datetime]):
    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class AnyText(sa.TypeDecorator[str]):
    """PostgreSQL refuses NUL, and both databases half a surrogate pair; logs and JSON can hold either."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class Table(DeclarativeBase):
    metadata = sa.MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BIG_INTEGER,
        str: AnyText,
        datetime: Moment,
        StrEnum: sa.Enum(
            StrEnum, native_enum=False, length=32, values_callable=lambda members: [m.value for m in members]
        ),
        list[Any]: sa.JSON(none_as_null=True),
        dict[str, Any]: sa.JSON(none_as_null=True),
    }


RowId = Annotated[int, mapped_column(primary_key=True)]
RepositoryId = Annotated[int, mapped_column(sa.ForeignKey("repositories.id", ondelete="CASCADE"))]
ExecutionId = Annotated[int, mapped_column(sa.ForeignKey("executions.id", ondelete="CASCADE"))]
