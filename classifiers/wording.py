"""How tools word things in general. Rules know single messages; this tells what sort of line any line is."""

import re
from enum import Enum, auto
from functools import lru_cache


class Sort(Enum):
    BLANK = auto()
    # Text that may quote an error without being one.
    COMMAND = auto()
    QUOTE = auto()
    SUCCESS = auto()
    # Text about trouble, in rising order of how much it tells.
    WARNING = auto()
    CONSEQUENCE = auto()
    COMPLAINT = auto()
    DIAGNOSTIC = auto()
    ERROR = auto()
    # Anything else.
    DETAIL = auto()
    PLAIN = auto()


# What a clue can be made of.
TROUBLE = frozenset([Sort.WARNING, Sort.CONSEQUENCE, Sort.COMPLAINT, Sort.DIAGNOSTIC, Sort.ERROR])


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_COMMAND = _any_of(
    r"^(?!\+\+\+ (?:b/|\S+\t))\+{1,9} (?!ERROR)\S",
    r"^\$ |^\[command\]|^(?:PS )?[A-Z]:\\[^>]{0,200}>|^ > \S*git\S* |^\[Pipeline\]",
    r"^(?:#\d+ | ?> )\[[^\]]{1,60}\] RUN |^Step \d+/\d+ : |^\[[^\]]{1,200}\] \$ ",
)
_QUOTE = _any_of(
    r"""^\s*(?:echo|printf|grep|Write-\w+|raise|throw new|except|if \[+|if \w+ NEQ|elif)[ "']""",
    r"^\s*>? ?\d+ +[|│](?: |$)|^\s*\||^\s*at \S+ ?\(|^\s*at \S+:\d+|^\s*File \"|^\s*from \S+:\d+|^\s*\[\d+\] \S+.* at ",
    r"^\s*\S+:\d+:in [`'][^']*'$",
    r"^goroutine \d+ |^created by \S+|^[\w./-]+\.[\w.()*\[\]]+\((?:\.\.\.|\{?0x.*|)\)$",
    r"^\s*(?:Commit message:|HEAD is now at|\* \[new (?:branch|tag)\])",
    r"^\s*(?:\[ ?RUN +\]|=== (?:RUN|PAUSE|CONT) |Start +\d+: |--- SKIP|SKIPPED |XFAIL |XPASS |RERUN |\[ +SKIPPED +\])",
    r"::\S.* (?:SKIPPED|XFAIL|XPASS|RERUN)\b|\.\.\. (?:skipped|ignored|expected failure)|^\s*not ok .*# (?i:todo|skip)",
)
TEST_PASSED = _any_of(
    r"^\s*(?:[✓✔√] |ok \d+|ok\s+\S+\s+(?:\d|\(cached)|ok$|--- PASS|PASS[: ]|PASSED\b)|\[ +OK +\]|\.\.\. ok$",
    r"^\s*\[ *(?i:pass(?:ed)?|ok) *\] |^\s*\d+/\d+ \S.* OK +[\d.]+s",
    r"(?:::| > )\S.* PASSED\b|\] PASSED |\.{3} +Passed +\d|^test result: ok|^=* ?\d+ passed\b(?!.*(?:failed|error))",
)
_SUCCESS = _any_of(
    TEST_PASSED.pattern,
    r"= test session starts =|^(?:\S+\.py )?[.sxX]*\.[.sxXFE]* +\[ *\d+%\]$|^\S+: OK$",
    r"^\s*Successfully (?:installed|built|tagged|downloaded|pulled)|^Status: (?:Downloaded newer|Image is up to date)",
    r"BUILD SUCCESS|^\s*Finished `?(?:dev|test|release)|^Submodule path .* checked out|^added \d+ packages",
    r"^Executing transaction: .*done|^Setting up \S+ \(| saved \[\d+|^-- Build files have been written",
    r"(?i:\b(?:download|retry|attempt|fetch|pull|clone|upload)\w*(?: \S+){0,3} (?:succeeded|successful(?:ly)?)\W*$)",
)
_WARNING = _any_of(
    r"(?i:^\W{0,4}(?:npm |\w+: )?(?:warn(?:ing)?|note|notice|hint|help|info|debug|deprecat\w+)\b)",
    r"\b(?:WARN(?:ING)?|INFO|DEBUG)\b|Warning\b|: (?:warning|note)\b|^[Ww]: |(?i:\(ignored\)|\bnon-fatal)",
    r"\bis (?:deprecated|abandoned)\b",
    r"^-- (?:Performing Test|Looking for|Could NOT find|Check)|^checking ",
)
_CONSEQUENCE = _any_of(
    r"(?i:\bexit(?:ed|ing)?[ _-]?(?:with )?(?:error |exit |non-zero |a non-zero )?(?:code|status|value)\b)",
    r"(?i:\bexited with|\bnon-?zero (?:exit|code|status|return)|\breturn(?:ed)? ?code|\berror code \d)",
    r"(?i:\b(?:build|job|step|task|command|compilation|tests?|run|script|process|recipe|checks?)"
    r" (?:has |have |was )?(?:failed|failure|stopped|aborted|terminated|errored)\W*(?:$|in \d|with ))",
    r"(?i:\b\d+ (?:\w+ )?(?:errors?|failures?|failed|failing|problems?)\b|\b(?:failures|errors|fail(?:ed)?) ?[:=] *\d)",
    r"^\S*make(?:\[\d+\])?: (?:\*\*\*|Leaving|Target)|recipe for target|^ninja: build stopped|^FAILED: \S+\.\w",
    r"^npm (?:ERR!|error)|^error Command failed|^(?:\S+> )?Traceback \(most|^During handling of|^The above exception",
    r"^\s*\+ Exception Group Traceback|^Error in sys\.excepthook:|^Exception ignored (?:in|on|while)\b",
    r"(?i:\bpass(?:ed)?:? \d+,? +fail(?:ed)?:? \d)",
    r"^Call Stack|^\W*(?i:errors?|fail(?:ures?|ed)?|caused by)\W*$",
    r"""^The command "|^Your build has|marked build as|^Finished: """,
    r"(?i:for more (?:information|details)|re-?run \w+ (?:with|using)|see the full|complete log|for details)",
    r"^\* (?:What went wrong|Try)|^> Run with",
    r"^\[INFO\] .*FAILURE|^\[ERROR\] +(?:After correcting|mvn <)|^\^\^\^ \+\+\+",
    r"^(?:ERROR: )?Job failed|^user command error|^CircleCI received|^real\s+\d|^user\s+\d|^sys\s+\d|^\w+ aborted!$",
)
# A word counts only where it stands alone: not in `thiserror`, `-Werror`, `error.cpp` or `on-error`.
_ALONE, _END = r"(?<![\w./\\=-])", r"(?![\w/\\=-]|\.\w)"
_ERROR = _any_of(
    rf"{_ALONE}(?:ERROR|FATAL|FAILED|FAILURE|FAIL|CRITICAL|PANIC){_END}",
    rf"{_ALONE}(?i:error|fatal|panic|fail|failure|exception|abort)(?: ?\[[\w -]+\]| [A-Z]+\d+)? ?[:!](?!:)",
    r"(?:^|[\s(\[])[\w.$:]{0,200}[a-z](?:Error|Exception)(?::(?!:)|\)|$)",
    r"^\s*(?:Error|Fatal|Failed|error)\s|^E: |^e: |^\*\* \(|^\s*\[(?:fail(?:ed)?|error)\] |^Direct leak of \d",
    r"^(?:Program|Thread \d+ \S+) (?:received|terminated with) signal SIG",
    r"\bE(?:NOENT|ACCES|PERM|EXIST|ISDIR|MFILE): ",
    r"^(?:Binary files |Files )?\S+ (?:and )?\S+ differ(?:: (?:byte|char) \d|$)",
    r"^\s*(?:[✗✘✖❌\u00d7\u2a2f]|not ok\b)|\bpanicked at|Segmentation fault|core dumped|^diff (?:--git|-u)|^Diff in ",
)
_DIAGNOSTIC = re.compile(r"^\s*(?:\[\w+\] )?(?:[A-Z]:)?[^\s:]{1,300}\.[A-Za-z]\w{0,9}(?::\d+){1,2}(?::| -) ?\S+ \S")
_COMPLAINT = re.compile(
    rf"{_ALONE}(?:errors?|fail(?:s|ed|ures?|ing)?|fatal|cannot|can't|could ?n[o']t|unable to|not found|no such|denied"
    r"|invalid|missing|unexpected|undefined|unknown|unrecogni[sz]ed|unsupported|illegal|refused|timed out|killed"
    r"|abort(?:ed|ing)|exceed(?:s|ed)|mismatch|incorrect|violations?|conflicts?|forbidden|broken|crashed|out of date"
    r"|must|expected|too (?:long|large|many|old)|(?:does|did|do|is|are|was|were) ?n[o']t|not (?:defined|allowed|met)"
    rf"|no \w+ found|issues found|should|[45]\d\d(?= +https?:)){_END}",
    re.IGNORECASE,
)
_NONE_FAILED = re.compile(
    r"(?i)\b(?:0|no|without) (?:\w+ )?(?:errors?|failures?|failed|failing)\b"
    r"|\b(?:failures|errors|fail(?:ed)?|unexpected pass)\s*[:=]?\s+0\b"
)
# A crash does not wait for the end of the line that is being written.
_BREAKS_IN = re.compile(r" Fatal Python error: \w|make(?:\[\d+\])?: \*\*\* \[.*\] (?:Segmentation fault|Aborted)")
_IN_ORDER = [
    (Sort.COMMAND, _COMMAND),
    (Sort.QUOTE, _QUOTE),
    (Sort.SUCCESS, _SUCCESS),
]

# The test compared something. Whatever error it quotes, the test's own check is what failed.
ASSERTION = _any_of(
    r"(?i:assert|\bexpect(?:ed|ation)?\b)|ComparisonFailure|DID NOT RAISE|Test Failed at|: Failure$|Error Trace:",
    r"\bwant(?:ed)?\b|^Failure$|DocTestFailure",
)
# What tools say as they pass on the failure of a download.
_FETCH = (
    r"(?:download|fetch|clon(?:e|ing)|\bpull|\bpush|upload|resolv|connect|network|socket|\bssl|\btls|proxy|transfer"
    r"|to install\b|retriev|submodule|repodata|mirror|registry|index-pack)"
)
_REMOTE = r"(?:http|\burl|remote|repositor|channel|metadata|dependenc|request|source|update)"
_FAILED = r"(?:fail|unable|could ?n[o']t|can ?not|can't|error|problem|abort|refus)"
ABOUT_FETCHING = re.compile(
    rf"(?i)(?<!^){_FAILED}.{{0,60}}{_FETCH}|^\W*(?!error\W){_FAILED}.{{0,60}}{_FETCH}|{_FETCH}.{{0,100}}{_FAILED}"
    rf"|{_FAILED}\w* (?:\w+ ){{1,3}}{_REMOTE}|{_REMOTE}\w* ?{_FAILED}|timed? ?out|\beof\b|retries|attempts"
    r"|\bnpm (?:ERR!|error)|multiple errors|rate limit|\berrno|connection (?:reset|closed)|remote end|http\S* [45]\d\d"
)
# Commands that a script runs on its way out.
TIDYING = re.compile(
    r"^\W*(?:\[Pipeline\]|\w+=|\[|(?:exit|return|set|trap|rm|echo|cat|test|kill|sleep|popd|cd|true|false|date)\b)"
    r"|(?i:clean|teardown|stats|\blogs?\b|\b(?:stop|rm|down)\b|>(?:if|exit|echo|set|goto) )"
)
# What goes wrong as a script collects what is left of a failed job, and reports it.
FAILED_TO_TIDY = re.compile(
    r"^(?:\S+: (?:line )?\d+: )?(?:rm|rmdir|cp|mv|cat|ls|find|tar|tail|du|kill|pkill|killall|umount|curl|dmesg): "
    r"|No such (?:container|image|process|network|volume)|(?i:^\W*error.{0,30}\bupload)"
)
WARNINGS_ARE_FATAL = re.compile(r"(?i)warnings?\b.{0,30}(?:as errors?|strict mode)|too many warnings|max-warnings")
# What a script says after an error that it expected. It also skips things after a real one.
CARRIES_ON = re.compile(
    r"(?i)\b(?:fall(?:ing)? ?back|continuing|proceeding|ignoring|keeping|optional|^waiting for|trying again|retrying"
    r"|using (?:the )?(?:default|fallback|local|cached|version)|(?P<skips>skipp(?:ed|ing)))\b"
)


# Most of a scan's time is spent here, and a log is read again with its baseline.
@lru_cache(maxsize=2048)
def sort_of(text: str) -> Sort:
    if not any(map(str.isalnum, text)):
        return Sort.BLANK
    return innocent_sort(text) or _trouble(text) or (Sort.DETAIL if text[0].isspace() else Sort.PLAIN)


def innocent_sort(text: str) -> Sort | None:
    """Set for a line that is no failure, whichever rule it matches."""
    sort = next((sort for sort, pattern in _IN_ORDER if pattern.search(text)), None)
    return None if sort and sort is not Sort.COMMAND and _BREAKS_IN.search(text) else sort


def _trouble(text: str) -> Sort | None:
    text = _NONE_FAILED.sub("", text)
    if _CONSEQUENCE.search(text):
        return Sort.CONSEQUENCE
    error, warning = _ERROR.search(text), _WARNING.search(text)
    if warning and not (error and error.start() < warning.start()):
        return Sort.WARNING if "warn" in warning[0].lower() else None
    if error:
        return Sort.ERROR
    if _DIAGNOSTIC.search(text):
        return Sort.DIAGNOSTIC
    return Sort.COMPLAINT if _COMPLAINT.search(text) else None
