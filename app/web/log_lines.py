"""Turns a window of a log into coloured lines in foldable steps. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from classifiers.cleaning import clean, framed, printable, strip_escapes

MAX_LINE_CHARACTERS = 2000
_COLOUR = re.compile(r"\x1b\[([0-9;]{0,40})m")
_LEVEL = re.compile(r"##\[(error|warning|notice|command|debug|group|section|endgroup)\]")
_STEP = re.compile(r"##\[group\]Run |Post job cleanup\.|\[Pipeline\] \{ \(")


@dataclass(frozen=True)
class Line:
    number: int
    # Each is CSS classes and text.
    pieces: tuple[tuple[str, str], ...]
    # The CI system's own mark, such as "error" or "group".
    level: str = ""
    starts_step: bool = False

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.pieces)


@dataclass
class Fold:
    """Without a heading, its lines are always shown."""

    heading: Line | None
    lines: list[Line] = field(default_factory=list)

    def holds_any(self, numbers: list[int]) -> bool:
        return any(
            line.number in numbers or line.level == "error" for line in [*filter(None, [self.heading]), *self.lines]
        )


def read_line(number: int, raw: bytes) -> Line:
    text = framed(raw[: 4 * MAX_LINE_CHARACTERS])
    starts_step, level = bool(_STEP.match(text)), _LEVEL.match(text)
    text = without_marks(text)
    if len(text) > MAX_LINE_CHARACTERS:
        text = text[:MAX_LINE_CHARACTERS] + "… (cut here; the download has all of it)"
    return Line(number, tuple(_pieces(text)), level[1] if level else "", starts_step)


def without_marks(text: str) -> str:
    """What is shown of a framed line: not the CI system's mark, nor what a progress bar has painted over."""
    if "\r" in text:
        return clean(strip_escapes(text.encode()))
    return text[level.end() :] if (level := _LEVEL.match(text)) else text


def folds_of(lines: list[Line]) -> list[Fold]:
    """A step runs until the next one. Outside a step, a group folds too."""
    folds = [Fold(None)]
    for line in lines:
        heading = folds[-1].heading
        in_step = heading is not None and heading.starts_step
        if line.starts_step or (line.level == "group" and not in_step):
            folds.append(Fold(line))
        else:
            folds[-1].lines.append(line)
            if line.level == "endgroup" and heading and not in_step:
                folds.append(Fold(None))
    return [fold for fold in folds if fold.heading or fold.lines]


def _pieces(text: str) -> Iterator[tuple[str, str]]:
    colour, is_bold = "", False
    for index, part in enumerate(_COLOUR.split(text)):
        if index % 2:
            colour, is_bold = _restyle(colour, is_bold, part)
        elif plain := printable(strip_escapes(part.encode()).decode(errors="replace")):
            yield f"{colour} bold".strip() if is_bold else colour, plain


def _restyle(colour: str, is_bold: bool, parameters: str) -> tuple[str, bool]:
    codes = (int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code in (38, 48):
            # One further number from a palette, or three for red, green and blue.
            values = [next(codes, 0) for _ in range(1 if next(codes, 0) == 5 else 3)]
            if code == 38:
                colour = f"c{values[0] % 8}" if len(values) == 1 and values[0] < 16 else ""
        elif 30 <= code <= 37 or 90 <= code <= 97:
            colour = f"c{code % 10}"
        else:
            colour = "" if code in (0, 39) else colour
            is_bold = code == 1 or (is_bold and code not in (0, 22))
    return colour, is_bold
