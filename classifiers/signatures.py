"""A name for a failure that is the same across runs, shards and systems, and the values that it leaves out."""

import hashlib
import re

# Raise this when a stored failure would get another signature, so that old and new are never compared.
VERSION = 2

_DURATION = r"(?:\d+m ?)?\d+(?:\.\d+)? ?(?:[mnµu]?s|secs?|(?:milli)?seconds?|min(?:ute)?s?)\b"
# What changes by itself says nothing about the failure, so it is neither in the signature nor a value.
_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\+", "/"),
        (r"[\u2018\u2019\u201c\u201d`\"]", "'"),
        (r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_]\d\d[:_]\d\d(?:[.,_]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?", "<time>"),
        (r"(?:\b[IWEF]\d{4} )?(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d+)?\b(?: +\d+ )?", "<time>"),
        (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (r"\b0x[0-9a-fA-F]{6,}\b|(?<=\+)0x[0-9a-f]+\b|(?<=\w@)[0-9a-f]{6,8}\b", "<address>"),
        # pytest shortens a long repr in the middle, wherever that falls.
        (r"(?:\b0x[0-9a-f]*)?\.\.\.(?:(?: ?at )?0?x)?[0-9a-f]{4,}(?=>)|\b0x[0-9a-f]*\.\.\.", "..."),
        (r"(?<![0-9A-Za-z])(?=[0-9]{0,63}[a-f])(?=[a-f]{0,63}[0-9])[0-9a-f]{12,64}(?![0-9A-Za-z])", "<id>"),
        (r"(?<![\w=<>.-])(?<!ersion )(?:\d{1,3}\.){3}\d{1,3}(?::\d+|(?:', )\d+)?\b", "<host>"),
        (r"(?<=://)([\w.-]+):\d{4,5}\b", r"\1"),
        (
            r"(?i)\b(localhost:|port[ =:]+|pid[ =:]+|id='?|process |thread[ -]T?|goroutine |rank[ =:]?|worker[ -]?"
            r"|attempt |gw|seed[ =:]+|job |GPU ?|device ?|cuda:)\d+",
            r"\1#",
        ),
        (
            r"\[[\w.-]+:\d{3,7}\]|(?<=')\s\(\d+\)(?= panicked| has overflowed)"
            r"|==\d+==|\[ *\d+(?:%|/\d+)\]|(?m:^\s*\d+(?:>|: ))",
            "",
        ),
        (r"\b(block|thread):? ?[\[(]\d+,\d+,\d+[\])]", r"\1"),
        # How full the GPU was depends on its other users.
        (r"(?:GPU # has a total capa|\(GPU #; |\(allocated so far: |Effective GPU memory usage).*", ""),
        (r"(https?://[^\s?']{1,500})\?[^\s'>)]*", r"\1"),
        (r"\bpytest-of-\w+/pytest-\d+(?:/popen-gw#)?", "pytest"),
        (r"\b(?:tmpxft_[0-9a-f_]+-\d+_?|\.?tmp[._-]?[A-Za-z0-9_]{6,}|cc[A-Za-z0-9]{6}(?=\.)|jenkins\d{6,})", "tmp"),
        (r"\b(pip-[a-z-]{1,20}-|TryCompile-|cmTC_|cmake-build-|go-build)\w{5,}\b", r"\1tmp"),
        (r"(?:\b[A-Za-z]:)?(?<![\w.-])(?:/[\w.~-]{1,80}){0,8}?/(?:tmp|Temp|_temp|T)/(?:[^\s/:']{1,100}/)?", "/tmp/"),
        # `mkdtemp` adds eight random characters to any prefix.
        (r"(/tmp/(?:[^\s/']{1,100}/){0,8}?\w{1,40}?[_-])[a-z0-9_]{8}(?=[/'\s]|$)", r"\1"),
        (r"(?<![\w./])(?:\.{1,2}/)+", ""),
        (r"(\.[A-Za-z+]\w{0,9}|Makefile|Dockerfile)(?::\d+(?:[:.-]\d+){0,3}|:?[(\[]\d+(?:[,:] ?\d+){0,3}[)\]])", r"\1"),
        (r"(?i)\b(line|column|col)[ :=]+\d+|(?m:^\s*\d+:\d+(?= ))", r"\1"),
        (r"(?<=: line: )\s*\d+ ", ""),
        (rf"[(\[] *{_DURATION} *[)\]]|(?:Time elapsed:|\bin|\bafter|  ) ?{_DURATION}|(?<=\S) \.{{3,}} *", " "),
        (r"\.exe\b", ""),
    ]
]
# Numbers that name something: statuses, error codes, signals and versions.
_NAME = (
    r"(?i:\b(?:http(?:/[\d.]+)?|status(?:[ _]code)?|err(?:no|or)|code|signal|xid|version|release|gave)\b[ :=(#']{0,3}"
    r"-?\d+(?:\.\d+)*)|\b[1-5]\d\d (?=[A-Z][a-z]+\b)|[\d.]+ or (?:higher|newer|later)|\w[=<>~!]=[\d.]+|\d+(?:\.\d+){2,}"
)
_NUMBER = r"(?:0x[0-9a-fA-F]+|\d{1,3}(?:,\d{3})+(?= bytes)|\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+)"
_UNIT = r" ?(?:[KMGT]i?B|kB|bytes|[mnµu]?s|secs?|(?:milli)?seconds?|min(?:ute)?s?)\b|%|[fLlUu]{1,3}\b|j\b"
_VALUE = re.compile(rf"(?P<name>{_NAME})|(?<![\w.#])(?<![\w)\]]-)-?{_NUMBER}(?:{_UNIT}|(?![\w]))")
# A list of numbers is one value, however long, and however it is padded or wrapped.
_VALUES = re.compile(r"\s*<n>(?:[\s,.]*(?:<n>|\.\.\.))*\s*")
# Python lists a set in another order on each run.
_SET = re.compile(r"\{([^{}:]*)\}")
PLACE_MARK = "\nat "


def _steady(text: str) -> str:
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    return text


def values_in(text: str) -> list[str]:
    return [found[0].rstrip(".") for found in _VALUE.finditer(_steady(text)) if not found["name"]]


def normalise(message: str) -> str:
    """A statement is source code, so its numbers stay."""
    said, mark, places = message.partition(PLACE_MARK)
    said = _VALUES.sub("<n>", _VALUE.sub(lambda found: found["name"] or "<n>", _steady(said)))
    said = _SET.sub(lambda found: "{" + ",".join(sorted(item.strip() for item in found[1].split(","))) + "}", said)
    return " ".join(f"{said}{mark}{_steady(places)}".split())


def signature(message: str, test: str | None = None) -> str:
    """Leaves out the rule, so that editing a rule keeps a failure's history."""
    name = re.sub(r"\\+", "/", re.sub(r"\b0x[0-9a-fA-F]{6,}\b", "", test or ""))
    digest = hashlib.sha256(f"{name}\0{normalise(message)}".encode(errors="replace")).hexdigest()
    return f"v{VERSION}-{digest[:20]}"
