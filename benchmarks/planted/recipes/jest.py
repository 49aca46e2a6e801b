"""JavaScript libraries under Jest and npm."""

import json
import random
from collections.abc import Iterator, Sequence

from benchmarks.planted import debian, fetching
from benchmarks.planted.cases import Case, LineFinder, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.outages import registry_outages
from benchmarks.planted.sites import Mode, Plant, Site, body_of, dealt


def _error(*patterns: str) -> LineFinder:
    return matching(*patterns, unless=r"^\s*>? *\d+ \|")


_THROWS = (
    Plant("throw", "throw new Error(`no free slot for request ${process.pid}`);", _error(r"slot for request \d")),
    Plant("undefined property", "const span = {};\nspan.range.last = 1;", _error("Cannot set properties of undef")),
    Plant("undeclared name", "pendingBytes += 1;", _error("pendingBytes is not defined")),
    Plant("missing file", "require('fs').readFileSync('tables/widths.json');", _error("ENOENT: no such file")),
)
_LOADING = (
    Plant("missing module", "", _error("Cannot find module './generated"), "require('./generated/tables');"),
    Plant("syntax error", "const attempts = (2 + 3;", _error("SyntaxError: ")),
)
_EXIT = Plant("exit", "process.exit(3);", _error("process.exit called with"))
_WRONG = Plant(
    "wrong value",
    None,
    matching(r"^    (expect\(.*\)\.|assert[.(])", r"^    (Expected|Received)\b", then=r"^      \S"),
)
_FAILS_ONCE = """jest.retryTimes(2, { logErrorsBeforeRetry: true });
let attempts = 0;

test('handshake', () => {
  if (attempts++ === 0) throw new Error('no reply from the fixture server after 500 ms');
});
"""
_WAITS = Plant(
    "hang",
    "return new Promise(() => {});",
    _error("Exceeded timeout of"),
    verdicts=("legit", "unknown"),
)


def _environment(checkout: Checkout) -> dict[str, str]:
    return {"PATH": fetching.path_with(checkout, "jest/node_modules/.bin"), "npm_config_update_notifier": "false"}


def _cases(checkout: Checkout, rng: random.Random, sites: Sequence[Site], test_site: Site) -> Iterator[Case]:
    plain, run = _environment(checkout), (_WRONG, *_THROWS)
    retry = {"test/handshake.js": _FAILS_ONCE}
    modes = [
        Mode("jest", "npm test", [_WRONG, *_THROWS[:2], *_LOADING], 5, environment=plain),
        Mode("jest --verbose", "jest --ci --verbose -i --colors", [_WRONG, _THROWS[3], _EXIT], 3, environment=plain),
        Mode("jest --coverage", "jest --ci --coverage -i", run, 3, environment=plain),
        Mode("jest, workers", "jest --ci --maxWorkers 2 --no-cache", run, 2, environment=plain),
        Mode("jest, retries", "jest --ci -i", run, 3, (), retry, plain, ("handshake",)),
        Mode("jest", "jest --ci -i --testTimeout 1000", [_WAITS, _THROWS[1]], 2, [test_site], environment=plain),
    ]
    return dealt(checkout, rng, sites, modes)


def _commander(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        Site("lib/argument.js", body_of("function humanReadableArgName"), "return arg.name();", indent="  "),
        Site("lib/option.js", body_of("function camelcase"), "return str;", indent="  "),
    )
    return _cases(checkout, rng, sites, Site("tests/options.camelcase.test.js", r"^test\(.*\{$", indent="  "))


def _bytes(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        Site("index.js", body_of("function parse"), "if (val === '1kb') return 1000;", indent="  "),
        Site("index.js", body_of("function format"), "if (value < 0) value = -value;", indent="  "),
    )
    yield from _cases(checkout, rng, sites, Site("test/bytes.js", r"^  it\(.*\{$"))
    release = {"name": "gridkit", "version": "2.1.0", "dist": {"tarball": "http://127.0.0.1/gridkit-2.1.0.tgz"}}
    listing = {"name": "gridkit", "dist-tags": {"latest": "2.1.0"}, "versions": {"2.1.0": release}}
    yield from registry_outages(
        "npm",
        'npm install --registry "$SERVER" --cache "$SCRATCH" --package-lock-only --dry-run --no-audit gridkit',
        {"/gridkit": json.dumps(listing).encode()},
        {"429": "E429|429 Too Many", "503": "E503|503 Service", "reset": "ECONNRESET"},
        {},
        {**_environment(checkout), "npm_config_fetch_retries": "0"},
    )


def _prepare(checkout: Checkout, package: str, *tests: str) -> None:
    if not (checkout.tools / "jest/node_modules/.bin/jest").exists():
        checkout.must_run('npm install --prefix "$TOOLS/jest" --no-audit jest@30.5.2')
    debian.upstream_source(checkout, package)
    # The project's own manifest asks for linters and TypeScript.
    settings = {"testMatch": [f"<rootDir>/{pattern}" for pattern in ("test/*.js", *tests)]}
    manifest = {"name": checkout.root.name, "version": "1.0.0", "scripts": {"test": "jest -i"}, "jest": settings}
    (checkout.root / "package.json").write_text(json.dumps(manifest))


def _prepare_commander(checkout: Checkout) -> None:
    _prepare(checkout, "node-commander=9.4.1-1", "tests/{options.camelcase,help.commandUsage,help.wrap}.test.js")


PROJECTS = (
    Project("commander.js", _prepare_commander, _commander),
    Project("bytes", lambda at: _prepare(at, "node-bytes=3.1.2-1"), _bytes),
)
