"""Lays out what a probe measured, which is any JSON. Pure."""

from dataclasses import dataclass

MAX_ROWS, MAX_COLUMNS = 64, 12


@dataclass(frozen=True)
class Table:
    columns: list[str]
    # By the name, or the position, of what was measured.
    rows: dict[str, list[str]]
    left_out: int


def table_of(value: object) -> Table | None:
    """For a list or a map of records."""
    records = dict(enumerate(value)) if isinstance(value, list) else value
    if not (isinstance(records, dict) and records and all(isinstance(each, dict) for each in records.values())):
        return None
    columns = list(dict.fromkeys(column for record in records.values() for column in record))
    if len(columns) > MAX_COLUMNS:
        return None
    shown = list(records.items())[:MAX_ROWS]
    rows = {str(name): [in_words(record.get(column)) for column in columns] for name, record in shown}
    return Table(columns, rows, len(records) - len(shown))


def in_words(value: object) -> str:
    match value:
        case None:
            return "\N{EN DASH}"
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(map(in_words, value))
        case dict():
            return ", ".join(f"{name}: {in_words(each)}" for name, each in value.items())
    return str(value)
