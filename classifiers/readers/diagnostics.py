"""Errors at a place in a file: a compiler's with its notes and instantiation chain, a linter's, a linker's."""

import re
from dataclasses import replace
from itertools import chain, islice, pairwise

from classifiers.readers.report import (
    Anchor,
    Frame,
    Numbered,
    Report,
    groups_of,
    indent,
    numbers,
    while_matching,
)

# C++'s own headers have no extension.
_PATH = r"(?:[A-Za-z]:)?[^\s:(\[\"'=]+(?:\.[A-Za-z+]\w*|[/\\]include[/\\][^\s:(]+)"
_PLACE = rf"(?P<path>{_PATH})(?::\[?|\()(?P<line>\d+)(?:[:,.-] ?\d+){{0,3}}[\])]?"
_LOCATED = re.compile(rf"^\s*(?:\d+>|\[ERROR\] |ERROR: |vet: )?{_PLACE}(?: ?:| -)? +(?P<message>\S.*)")
_TYPE = re.compile(
    r"^(?:fatal )?error:? ([A-Z]+\d+|#\d+)|^([A-Z]+\d{3,4})\b|\[(-W[\w=,+-]+|[a-z][\w.-]+)\]$|^([\w ]*error):"
)
_GUTTER = re.compile(r"^\s*(?P<line>\d+)? ?\|(?P<statement>.*)|^\s*\+\+\+ \|")
_CARET = re.compile(r"^[\s~]*\^[\s~^]*$")
_NOTE = re.compile(r"^\s*\S.*?[\d)] ?: +(?:note|remark): |^\s*In file included from |^\s+from \S+:\d+[,:]$")
_FUNCTION = re.compile(r": In (?:[a-z ]*function|\w*structor|instantiation of) .(?P<function>.*?)(?: \[with .*|.:$|$)")
_CONTEXT = re.compile(
    rf"{_FUNCTION.pattern}|: (?:At (?:global scope|top level)|In (?:lambda function|substitution of .*)):$"
    r"|^\s*In file included from |^\s+(?:inlined )?from .*\d[,:]$"
    r"|:\d+: +(?:(?:recursively )?required |in .constexpr|\[ skip)|^In [a-z ]*function .*,$"
)
# The steps by which the compiler got from the project's code to the error.
_CHAIN = re.compile(
    rf"{_PLACE} ?: +(?:(?:recursively )?required (?:from|by)|in .constexpr"
    r"|note: (?:in (?:instantiation|expansion) of|while (?:substituting|checking)|see reference to))"
    r"|at line (?P<line__2>\d+) of (?P<path__2>\S+)$|^\s*(?P<path__3>\S+)\((?P<line__3>\d+)\): here$"
    r"|inlined from .* at (?P<path__4>\S+?):(?P<line__4>\d+)"
)
_INCLUDED = re.compile(r"(?:included|  ) from (?P<path>\S+?):(?P<line>\d+)[,:]")
_DETAIL = re.compile(r"^\s+(?:symbol|location|required|found|reason|have|want)\b|^\s+argument types are")
_ARROW = re.compile(r"^\s*--> (?P<path>\S+?):(?:cell \d+:)?(?P<line>\d+):\d+$")
_UNDER_ARROW = re.compile(r"^\s*(?:\d* *[|+~-](?: |$)|= |--> |::: |\.\.\.)|^\s*(?:help|note): ")
_FORTRAN_PLACE = re.compile(rf"^{_PLACE}:$")
_UNDEFINED = re.compile(
    r"(?:undefined references? to|multiple definition of) .(?P<symbol>.*?)'|(?:undefined|duplicate) symbol: .*"
)
_IN_OBJECT = re.compile(r"[iI]n function .(?P<function>.*)':$")
_REFERENCE = re.compile(r"(?P<path>[^\s:(]+\.(?!o\b|a\b)\w+):(?:(?P<line>\d+)|\(\.|function )")


def read_diagnostic(anchor: Anchor) -> Report | None:
    """`path:line: message`, as gcc, clang, nvcc, MSVC, javac, tsc, go and most linters print it."""
    found = _LOCATED.match(anchor.text)
    if not found or re.match(r"note|in [`']|required ", found["message"]):
        return None
    above = while_matching(_CONTEXT, anchor.above())[::-1]
    below = _under_diagnostic(anchor)
    texts = [text for _, text in (*above, *below)]
    functions = [groups_of(_FUNCTION.search(text)).get("function") for _, text in above]
    here = replace(Frame.of(groups_of(found)), function=next(filter(None, functions), None), statement=_quoted(below))
    steps = [
        Frame.of(groups_of(step)) for pattern in (_CHAIN, _INCLUDED) for step in map(pattern.search, texts) if step
    ]
    details = [(number, text) for number, text in below if _DETAIL.match(text)]
    notes = [(number, text) for number, text in below if ": note: " in text]
    kind = _TYPE.search(found["message"])
    return Report(
        message=(anchor.number, *sorted(numbers(details, notes[:3]))),
        lines=(*numbers(above), anchor.number, *numbers(below)),
        gist=(found["message"], *(text.strip() for _, text in details)),
        error_type=kind and kind[kind.lastindex or 0],
        frames=(here, *steps),
    )


def _under_diagnostic(anchor: Anchor) -> list[Numbered]:
    rows: list[Numbered] = []
    included: list[Numbered] = []
    for (number, text), (_, following) in pairwise(chain(anchor.below(), [(0, "")])):
        if re.match(r"\s*In file included from |\s+from ", text):  # may lead to a note, or to the next error
            included.append((number, text))
            continue
        is_quote = _GUTTER.match(text) or _CARET.match(text) or _CARET.match(following)
        is_detail = indent(text) > indent(anchor.text) and not _LOCATED.match(text)
        if not (is_quote or is_detail or _NOTE.match(text) or (_CHAIN.match(text) and text.endswith(": here"))):
            break
        rows, included = [*rows, *included, (number, text)], []
    return rows


def _quoted(below: list[Numbered]) -> str | None:
    """The source line that stands right under the message."""
    texts = [text for _, text in below[:3]]
    for text, following in pairwise([*texts, ""]):
        if (gutter := _GUTTER.match(text)) and gutter["line"]:
            return gutter["statement"].strip()
        if _NOTE.match(text):
            return None
        if not gutter and _CARET.match(following):
            return text.strip()
    return None


def read_annotated_source(anchor: Anchor) -> Report | None:
    """A message, an arrow to its place, and the source in a gutter, as rustc and ruff print it."""
    if _ARROW.match(anchor.text):
        anchor = replace(anchor, number=next(anchor.above(), (anchor.number, ""))[0])
    place = groups_of(_ARROW.match(next(anchor.below(), (0, ""))[1]))
    if not place or anchor.text.lstrip().startswith("warning"):
        return None
    below = while_matching(_UNDER_ARROW, anchor.below())
    source = (groups_of(_GUTTER.match(text)) for _, text in below)
    place |= next(
        ({"statement": row.get("statement", "").strip()} for row in source if row.get("line") == place["line"]), {}
    )
    labels = [(number, text) for number, text in below if re.match(r"\s*(?:\| +\^+ \w|= note|help: )", text)]
    code = re.match(r"\s*(?:error\[(\w+)\]|([A-Z]+\d+|[a-z]+-[a-z-]+):? )", anchor.text)
    return Report(
        message=(anchor.number, *numbers(labels)),
        lines=(anchor.number, *numbers(below)),
        gist=(anchor.text.strip(), *(text.strip(" |^") for _, text in labels[:1] if "^" in text)),
        error_type=code[code.lastindex or 0] if code else "error",
        frames=(Frame.of(place),),
    )


def read_fortran(anchor: Anchor) -> Report | None:
    """gfortran prints the place and the source first."""
    if not re.match(r"(?:Fatal )?Error: ", anchor.text):
        return None
    above = while_matching(re.compile(rf"^$|{_GUTTER.pattern}|^\S+:\d+:[\d-]+:$"), islice(anchor.above(), 6))[::-1]
    start = next((n for n, (_, text) in enumerate(above) if _FORTRAN_PLACE.match(text)), None)
    if start is None:
        return None
    frame = replace(Frame.of(groups_of(_FORTRAN_PLACE.match(above[start][1]))), statement=_quoted(above[start + 1 :]))
    return Report((anchor.number,), (*numbers(above[start:]), anchor.number), (anchor.text,), "error", (frame,))


def read_linker(anchor: Anchor) -> Report | None:
    """Every user of a symbol reports it, in any order, so the symbol alone identifies the error."""
    if not (found := _UNDEFINED.search(anchor.text)) or re.search(r"Error: |lookup error", anchor.text):
        return None
    above = while_matching(_IN_OBJECT, islice(anchor.above(), 1))
    below = while_matching(re.compile(r"^\s*>>> |: (?:first defined|previous definition) here$"), anchor.below())
    places = (groups_of(_REFERENCE.search(text)) for text in (anchor.text, *(text for _, text in below)))
    function = groups_of(_IN_OBJECT.search(above[0][1])) if above else {}
    return Report(
        message=(anchor.number,),
        lines=(*numbers(above), anchor.number, *numbers(below)),
        gist=(found[0].replace("references", "reference"),),
        error_type="linker error",
        frames=tuple(Frame.of(function | place) for place in places if place)[:1],
        stack_varies=True,
    )
