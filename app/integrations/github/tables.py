from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.core.columns import Table


class Spending(Table):
    """One minute's use of a token or installation, by all processes."""

    __tablename__ = "github_spending"

    account: Mapped[str] = mapped_column(primary_key=True)
    minute: Mapped[datetime] = mapped_column(primary_key=True)
    writes: Mapped[int]
    # The requests that GitHub said were left.
    remaining: Mapped[int | None]
