"""A line that a model is given, and may cite."""

from dataclasses import dataclass

from classifiers.cleaning import printable

WIDTH = 240


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    # The changed file, or None for a line of the log.
    path: str | None = None

    @classmethod
    def of(cls, number: int, text: str, path: str | None = None) -> "Line":
        """The text must be masked already, as half a secret would not be recognised."""
        return cls(number, printable(text).rstrip()[:WIDTH], path and printable(path).replace("\n", " ")[-WIDTH:])

    @property
    def place(self) -> str:
        return f"{self.path}:{self.number}" if self.path else f"log line {self.number}"
