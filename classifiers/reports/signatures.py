"""A name for a failure in a test report. It stays at version 1, since `citriage tests gate` computes it in users' CI
and compares it with the service's."""

import hashlib
import re

# Values stay, as `assert 1 == 2` and `assert 3 == 2` are different failures. Only what varies by itself drops out.
_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\+", "/"),
        (r"[\u2018\u2019\u201c\u201d`\"]", "'"),
        (r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_]\d\d[:_]\d\d(?:[.,_]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?", "<time>"),
        (r"(?:\b[IWEF]\d{4} )?(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d+)?\b(?: +\d+ )?", "<time>"),
        (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (r"\b0x[0-9a-fA-F]{6,}\b|(?<=\+)0x[0-9a-f]+\b|(?<=\w@)[0-9a-f]{6,8}\b", "<address>"),
        (r"(?<![0-9A-Za-z])(?=[0-9]{0,63}[a-f])(?=[a-f]{0,63}[0-9])[0-9a-f]{12,64}(?![0-9A-Za-z])", "<id>"),
        (r"(?<![\w=<>.-])(?<!ersion )(?:\d{1,3}\.){3}\d{1,3}(?::\d+)?\b", "<host>"),
        (
            r"(?i)\b(localhost:|port[ =]|pid[ =:]+|process |thread |rank[ =:]?|worker |attempt |gw|seed[ =:]+)\d+",
            r"\1N",
        ),
        (r"(?<=')\s\(\d+\)(?= panicked)|^==\d+==|^\s*\d+(?:>|: )|^\s*\d+\.\d{1,3} (?=\S)|\[ *\d+(?:%|/\d+)\]", ""),
        (r"\b(GPU|[Dd]evice|cuda:) ?\d+\b", r"\1 N"),
        (r"(https?://[^\s?']{1,500})\?[^\s'>)]*", r"\1"),
        (r"\bpytest-of-\w+/pytest-\d+(?:/popen-gwN)?", ""),
        (r"\b(?:tmpxft_[0-9a-f_]+-\d+_?|tmp[._-]?[A-Za-z0-9_]{6,}|cc[A-Za-z0-9]{6}(?=\.)|jenkins\d{6,})", "tmp"),
        (r"\b(pip-[a-z-]{1,20}-)\w{8}\b", r"\1tmp"),
        (r"(?:\b[A-Za-z]:)?(?<![\w.-])(?:/[\w.~-]{1,80}){0,8}/(?:tmp|Temp|_temp|T)/(?:[^\s/:']{0,100}/)*", "/tmp/"),
        # Check-outs lie in different places, so of a path only the file and its folder stay.
        (r"(?<![\w./:@~+-])(?:[A-Za-z]:)?(?:[\w.@~+-]{0,100}/)+(?=[\w.@~+-]{1,100}/[\w.@~+-])", ""),
        (r"(?<![\w./])\./", ""),
        (r"(\.[A-Za-z+]\w{0,9}|Makefile|Dockerfile)(?::\d+(?:[:.-]\d+){0,3}|:?[(\[]\d+(?:[,:] ?\d+){0,3}[)\]])", r"\1"),
        (r"(?i)\b(line|column|col)[ :]+\d+|^\s*\d+:\d+(?= )", r"\1"),
        (r"(?<=: line: )\s*\d+ ", ""),
        (r"(?<![\w.])(?:\d+m ?)?\d+(?:\.\d+)? ?(?:[mnµu]?s|secs?|(?:milli)?seconds?|min(?:ute)?s?)\b", "<duration>"),
        (r"(?<![\w.])\d+(?:\.\d+)? ?(?:[KMGT]i?B|kB)\b|\b\d{5,} bytes", "<size>"),
        (r"\.exe\b", ""),
        (r"\s+", " "),
    ]
]


def normalise(message: str) -> str:
    for pattern, replacement in _VARYING:
        message = pattern.sub(replacement, message)
    return message.strip()


def signature(message: str, test: str | None = None) -> str:
    name = re.sub(r"\\+", "/", re.sub(r"\b0x[0-9a-fA-F]{6,}\b", "", test or ""))
    digest = hashlib.sha256(f"{name}\0{normalise(message)}".encode(errors="replace")).hexdigest()
    return f"v1-{digest[:20]}"
