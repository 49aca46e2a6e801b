"""What a tool printed, without what terminals and CI systems put around it."""

import re
from typing import NamedTuple

_ESCAPE = re.compile(
    rb"\x1b(?:\[8mha:[^\x1b\n]{0,9999}"  # Jenkins' hidden console notes
    rb"|\[[0-9;:?]{0,40}[A-Za-z]"
    rb"|[\]_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"  # titles, links, Buildkite's timestamps
    rb"|[()][0-9A-B]|[=>78M])"
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff]")
_ISO_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:?\d\d)"
_TIMESTAMP = (
    rf"(?:[^\t]{{1,200}}\t[^\t]{{1,200}}\t)?{_ISO_TIME}(?: [\da-f]{{2}}[OE][ +]| |$)"  # GitHub and its CLI, GitLab
    rf"|\[{_ISO_TIME}\](?: |$)|\[\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d\](?: |$)"  # Jenkins pipelines, Buildkite
    r"|\[?\d\d:\d\d:\d\d(?:\.\d{3})?\]?(?: |$)"  # Jenkins' Timestamper
    r"|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?: |$)"  # `ts`
)
_TIMESTAMPS = re.compile(rf"(?:{_TIMESTAMP}){{0,2}}")
_CI_MARK = re.compile(
    r"##\[(?:error|warning|notice|command|debug|group|section)\]|::(?:error|warning)(?: [^:]{0,300})?::"
)
# What a launcher puts before each line of a program that it runs. The group tells such programs apart.
_LAUNCHER = re.compile(
    r"(#\d{1,4}) \d{1,5}\.\d{1,3}(?: |$)"  # docker build
    r"|()(?:\d\.\d{3}|\d\d\.\d\d|\d{3,5}\.\d)(?: |$)(?![kMG]i?B|m?s\b|sec)"  # its repeat of a failed step's end
    r"|([\w.-]{1,80}[-_]\d{1,3}) +\|(?: |$)"  # docker compose
    r"|(\[rank\d{1,5}\]): ?|(\[(?:default|trainer)\d{1,5}\]):"  # torchrun
    r"|(\[[\w@.-]{1,80},\d{1,5}\])<std(?:out|err)>:"  # mpirun --tag-output
    r"| ?(\d{1,4}:)(?: |$)"  # ctest -V, srun -l
    r"|(\([\w.: -]{0,60}pid=\d+(?:, ip=[\d.]+)?\))(?: |$)"  # Ray, vLLM
)
_LEVEL = r"(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|FATAL)"
_LOGGER = r"[a-z_][\w.]{0,80}"
# Where nothing but a colon sets it off, a plain word is more likely the message's own, as in `panic: `.
_NAMED_LOGGER = rf"(?:root|__main__|\w+\.{_LOGGER})(?<![Ee]rror)(?<!Exception)"
_CLOCK = r"(?:\d{4}[-/])?\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_LOGGING = re.compile(
    rf"\[?{_CLOCK}\]?(?: - {_LOGGER} - ({_LEVEL}) -| [-|] ({_LEVEL}) +[-|](?: {_LOGGER} [-|])?"
    rf"| \[({_LEVEL}) *\](?: {_NAMED_LOGGER}:)?"
    rf"| (?:{_LOGGER} +)?({_LEVEL})(?::| +{_NAMED_LOGGER}:| \[[\w.:-]{{1,80}}\])?)"
    r"(?! \d{3}: )(?: |$)"
    rf"|({_LEVEL}) {_CLOCK} \[?[\w./]{{1,200}}:\d+\](?: |$)"
    rf"|({_LEVEL}):{_LOGGER}(?<!\.cc|\.cu|\.py|\.go)(?<!\.cpp):"
)
_MAX_PREFIXES = 5
# The usual width of a padded level.
_LEVEL_WIDTH = len("CRITICAL")
# A record of a server or a monitor that shares the terminal.
_CHATTER = re.compile(r".{0,40}(?<![\w.:])\d\d:\d\d:\d\d\b|\[(?!info|warn|error|gw\d)[a-z][\w-]{1,20}\] [a-z]+ ")
_MARKER = re.compile(r"(?:travis_(?:time|fold):|section_(?:start|end):\d+:)\S*$|##\[endgroup\]")
_ALARM = re.compile(r"(?i)error(?!s 0)|fail|fatal|exception|panic|abort|expect|assert|timed? ?out|\btest")
_TROUBLE = re.compile(r"\b(?:error|fatal|FAILED|ERROR|FAIL)\b|Error\b")


def strip_escapes(data: bytes) -> bytes:
    """Remove colour and cursor codes. Never removes a newline."""
    return _ESCAPE.sub(b"", data) if b"\x1b" in data else data


def framed(line: bytes) -> str:
    """A line without its timestamp, but with the CI system's own marks, such as `##[error]`."""
    text = line.decode(errors="replace").lstrip("\ufeff")
    stamps = _TIMESTAMPS.match(text)
    return text[stamps.end() if stamps else 0 :].rstrip()


class Line(NamedTuple):
    # Indentation is kept.
    text: str
    # Which of several programs printed it, such as a rank; empty if no launcher says.
    source: str = ""
    # "error" or "info", where the CI system or a logging prefix says so.
    level: str = ""


def parse(line: bytes) -> Line:
    """A line whose escapes are already stripped, with its prefixes taken off."""
    text = framed(line)
    if "\r" in text:
        text = _last_rewrite(text)
    if _MARKER.match(text):
        return Line("")
    source = level = ""
    if mark := _CI_MARK.match(text):
        text, level = text[mark.end() :], "error" if mark[0] == "##[error]" else ""
    for _ in range(_MAX_PREFIXES):
        if prefix := _LAUNCHER.match(text):
            text, source = text[prefix.end() :], source + prefix[prefix.lastindex or 0]
            if prefix[0].endswith(">:"):  # mpirun tags each write, even in the middle of a line
                text = text.replace(prefix[0], "")
        elif prefix := _LOGGING.match(text):
            text, level = _without_logging(prefix)
        else:
            break
    return Line(printable(text).rstrip(), source, level)


def _without_logging(prefix: re.Match[str]) -> tuple[str, str]:
    word, text = prefix[prefix.lastindex or 0], prefix.string[prefix.end() :]
    if prefix[0].endswith(f"{word} "):
        text = text.removeprefix(" " * (_LEVEL_WIDTH - len(word)))
    if word.startswith("WARN"):  # rules must still see that it is only a warning
        return f"WARNING: {text}", ""
    return text, "info" if word in ("INFO", "DEBUG") else "error"


def is_chatter(text: str) -> bool:
    """The line belongs to no report, even in the middle of one."""
    return bool(_CHATTER.match(text)) and not text.startswith((" ", "E ", ">")) and not _ALARM.search(text)


def clean(line: bytes) -> str:
    return parse(line).text


def printable(text: str) -> str:
    """Without the characters that steer a terminal or reorder text."""
    return text if text.isprintable() else _CONTROL.sub("", text)


def _last_rewrite(text: str) -> str:
    """A progress bar rewrites its line. The last version counts, unless it painted over an error."""
    versions = [version for version in text.split("\r") if version.strip() and not _MARKER.match(version)]
    troubled = [version for version in versions if _TROUBLE.search(version)]
    return (troubled or versions or [""])[-1]
