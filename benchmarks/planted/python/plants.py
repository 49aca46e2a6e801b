"""The statements that are planted, each with a regular expression for the error that Python reports for it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plant:
    kind: str
    code: str
    error: str


def _plants(kind: str, *pairs: tuple[str, str]) -> list[Plant]:
    return [Plant(kind, code, error) for code, error in pairs]


# Some messages change from run to run, and some plants print or quote the words of an outage that never happened.
RAISES = _plants(
    "raise",
    ('limits = {"depth": 4}\nlimits["width"] += 1', r"KeyError: 'width'"),
    ("weights = []\nmean = sum(weights) / len(weights)", r"ZeroDivisionError: division by zero"),
    ("label = None\nlabel = label.strip()", r"AttributeError: 'NoneType' object has no attribute 'strip'"),
    ('margin = int("12px")', r"ValueError: invalid literal for int\(\) with base 10: '12px'"),
    ("refresh_registry(strict=True)", r"NameError: name 'refresh_registry' is not defined"),
    ("columns = [1, 2]\nlast = columns[len(columns)]", r"IndexError: list index out of range"),
    ('title = "part " + 2', r"TypeError: can only concatenate str"),
    ("head, tail = (1, 2, 3)", r"ValueError: too many values to unpack \(expected 2"),
    ('b"caf\\xe9".decode()', r"UnicodeDecodeError: 'utf-8' codec can't decode byte 0xe9"),
    ("import json\njson.loads('{\"depth\": }')", r"JSONDecodeError: Expecting value: line 1 column 11"),
    ('import re\nre.compile("(?P<unit>[a-z]+")', r"(error|PatternError): missing \), unterminated subpattern"),
    ('import ipaddress\nipaddress.ip_address("10.0.0.256")', r"ValueError: '10.0.0.256' does not appear to be"),
    ('import fractions\nfractions.Fraction("3/x")', r"ValueError: Invalid literal for Fraction: '3/x'"),
    (
        'import subprocess\nsubprocess.run(["test", "-d", "generated"], check=True)',
        r"CalledProcessError: Command '?\['test', '-d', 'generated'\]'? returned non-zero",
    ),
    (
        'import tempfile\nwith tempfile.TemporaryDirectory() as folder:\n    open(f"{folder}/index.json")',
        r"FileNotFoundError: \[Errno 2\] No such file or directory: '\S+/index.json'",
    ),
    ('raise RuntimeError(f"{object()!r} was released twice")', r"RuntimeError: <object object at \w+> was released"),
    (
        'import os\nraise RuntimeError(f"the lock belongs to process {os.getppid()}, not to {os.getpid()}")',
        r"RuntimeError: the lock belongs to process \d+",
    ),
    (
        'import uuid\nraise LookupError(f"no handler for request {uuid.uuid4()}")',
        r"LookupError: no handler for request",
    ),
    (
        'import random\nraise OverflowError(f"needs {random.randint(5000, 90000)} bytes but the buffer holds 4096")',
        r"OverflowError: needs \d+ bytes but",
    ),
    (
        'import datetime\nraise ValueError(f"entry expired at {datetime.datetime.now().isoformat()}")',
        r"ValueError: entry expired at \d",
    ),
    (
        "import random\nresidual = random.uniform(0.01, 0.9)\n"
        'assert residual < 1e-6, f"residual {residual:.5f} is large"',
        r"AssertionError: residual [\d.]+ is large",
    ),
    (
        'class Unbalanced(Exception):\n    pass\n\nraise Unbalanced("3 blocks were opened and 2 closed")',
        r"Unbalanced: 3 blocks were opened",
    ),
    (
        'raise TypeError("incompatible options:\\n  wanted: mapping\\n  given: sequence")',
        r"TypeError: incompatible options:|^[E |]*(wanted: mapping|given: sequence)$",
    ),
    ("raise NotImplementedError", r"(^|^E +| - |^/\S+:\d+: |^ +(?=N))NotImplementedError$"),
    (
        'import warnings\nwarnings.simplefilter("error")\nwarnings.warn("`strict` is going away", DeprecationWarning)',
        r"DeprecationWarning: `strict` is going away",
    ),
    (
        'print("GET /v1/items: 503 Service Unavailable, falling back to the cache")\n'
        'cached = {}\ncached["items"].sort()',
        r"KeyError: 'items'",
    ),
    (
        'import logging\nlogging.getLogger("pool").error("Connection reset by peer, reconnected")\nlen(7)',
        r"TypeError: object of type 'int' has no len",
    ),
    (
        'free = 10\nif not free:\n    raise OSError("[Errno 28] No space left on device")\nfree.release()',
        r"AttributeError: 'int' object has no attribute 'release'",
    ),
    (
        'status = "429 Too Many Requests"\nassert status.startswith("2"), f"the stub should answer 200, not {status}"',
        r"AssertionError: the stub should answer 200, not 429",
    ),
)
CHAINS = _plants(
    "chained exceptions",
    (
        'try:\n    {}["codec"]\nexcept KeyError as error:\n'
        '    raise RuntimeError("settings are incomplete") from error',
        r"KeyError: 'codec'|RuntimeError: settings are incomplete",
    ),
    (
        'try:\n    float("1,5")\nexcept ValueError as error:\n    raise TypeError("cannot read the scale") from error',
        r"ValueError: could not convert string to float: '1,5'|TypeError: cannot read the scale",
    ),
    (
        'try:\n    open("defaults.cfg")\nexcept OSError as error:\n    print(error.reason)',
        r"FileNotFoundError: .*'defaults.cfg'|AttributeError: 'FileNotFoundError' object has no attribute 'reason'",
    ),
    (
        'try:\n    [].pop()\nfinally:\n    set().remove("cursor")',
        r"IndexError: pop from empty list|KeyError: 'cursor'",
    ),
    (
        'raise ExceptionGroup("checks failed", [ValueError("size is negative"), TypeError("name is not text")])',
        r"ExceptionGroup: checks failed|ValueError: size is negative|TypeError: name is not text"
        r"| - (ValueError|TypeError)\('(size is negative|name is not text)",
    ),
)
IMPORTS = _plants(
    "broken import",
    ("import yaml_include", r"ModuleNotFoundError: No module named 'yaml_include'"),
    ("from collections import MutableMapping", r"ImportError: cannot import name 'MutableMapping'"),
    ("from os.path import joinpath", r"ImportError: cannot import name 'joinpath'"),
    ("import email.headers", r"ModuleNotFoundError: No module named 'email.headers'"),
    ("import time\n\nSTARTED = time.clock()", r"AttributeError: module 'time' has no attribute 'clock'"),
)
SYNTAX_ERRORS = _plants(
    "syntax error",
    ("if ready\n    pass", r"SyntaxError: expected ':'"),
    ('mode = "fast', r"SyntaxError: unterminated string literal"),
    ("sizes = [1, 2)", r"SyntaxError: closing parenthesis"),
    ("count = 0\n  count += 1", r"IndentationError: unexpected indent"),
    ('print "done"', r"SyntaxError: Missing parentheses in call to 'print'"),
)
CRASHES = _plants(
    "crash",
    ("import ctypes\nctypes.string_at(0)", r"Fatal Python error: Segmentation fault"),
    ("import os\nos.abort()", r"Fatal Python error: Aborted"),
)
KILL = Plant("killed", "import os\nos.kill(os.getpid(), 9)", r"line \d+: +\d+ Killed")
HANGS = ("import threading\nthreading.Event().wait()", "import time\nwhile True:\n    time.sleep(0.05)")
WRONG_VALUES = ("return None", "return 0", 'return ""', "return []", "return -1")
# Planted in a test. The first three all fail as `assert False`.
ASSERTIONS = (
    'assert "report.txt".endswith(".csv")',
    "assert isinstance(3.0, int)",
    "assert all(size > 0 for size in (4, 0))",
    'assert {"depth": 2, "mode": "fast"} == {"depth": 3, "mode": "fast"}',
    'assert "first\\nsecond\\nthird".title() == "First\\nSecond\\nFourth"',
    "import random\nassert random.uniform(2, 3) < 1.5",
    'import pytest\nwith pytest.raises(ValueError):\n    int("7")',
    "import pytest\nassert [0.1 + 0.2, 1.0] == pytest.approx([0.3, 1.1])",
)
