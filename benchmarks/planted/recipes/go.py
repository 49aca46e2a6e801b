"""Go libraries under go test, go vet and gotestsum."""

import random
from collections.abc import Iterator, Sequence

from benchmarks.planted import debian, fetching
from benchmarks.planted.cases import Case, LineFinder, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.cpp_plants import HANG
from benchmarks.planted.outages import registry_outages
from benchmarks.planted.sites import Mode, Plant, Site, dealt


def _diagnostic(text: str) -> LineFinder:
    return matching(rf"\.go:\d+:\d+: .*({text})")


_COMPILE = (
    Plant("undeclared name", "pendingBytes++", _diagnostic("pendingBytes")),
    Plant("wrong type", 'var width int = "12"\n_ = width', _diagnostic("cannot use")),
    Plant("unused import", "", _diagnostic("imported and not used"), 'import "os"'),
    Plant("unused variable", "previousSize := 0", _diagnostic("previousSize")),
    Plant("syntax error", "attempts := (2 + 3", _diagnostic("syntax error|expected")),
)
_VET = (
    Plant("vet", 'log.Printf("read %d rows", "many")', _diagnostic("wrong type"), 'import "log"'),
    Plant("vet", "var lock sync.Mutex\ncopied := lock\ncopied.Lock()", _diagnostic("copies lock"), 'import "sync"'),
)
_PANIC = matching("^panic: ", r"^\[signal SIG")
_PANICS = (
    Plant("panic", "widths := make([]int, 3)\nwidths[len(widths)+2] = 1", _PANIC),
    Plant("panic", 'var seen map[string]bool\nseen["a"] = true', _PANIC),
    Plant("nil pointer", "var slot *int\n*slot = 1", _PANIC),
    Plant("panic", 'go panic("worker pool is closed")\ntime.Sleep(time.Second)', _PANIC, 'import "time"'),
)
_EXIT = Plant("exit", 'log.Fatalf("no free slot for request %d", 41)', matching("no free slot"), 'import "log"')
_HANGING = Plant("hang", "time.Sleep(time.Hour)", matching("^panic: test timed out"), 'import "time"', HANG)
_RACE = Plant(
    "data race",
    "hits, done := 0, make(chan bool)\ngo func() { hits++; done <- true }()\nhits++\n<-done",
    matching("WARNING: DATA RACE", "^(Previous )?([Rr]ead|[Ww]rite) at 0x"),
)
_FAILS_ONCE = """package {package}

import (
	"os"
	"testing"
)

func TestHandshake(t *testing.T) {{
	if os.Remove("tried") != nil {{
		os.WriteFile("tried", nil, 0o600)
		t.Fatal("no reply from the fixture server after 500 ms")
	}}
}}
"""


def _function(path: str, name: str, wrong_result: str) -> Site:
    return Site(path, rf"^func {name}\(.*\{{", wrong_result, r"^package \w+\n", "\t")


def _environment(checkout: Checkout) -> dict[str, str]:
    return {
        "PATH": fetching.path_with(checkout, "go/bin"),
        "GOCACHE": str(checkout.tools / "go-cache"),
        "GOPROXY": "off",
        "GOSUMDB": "off",
        "GOTOOLCHAIN": "local",
        "CGO_ENABLED": "1",
        "CC": "gcc",
    }


def _cases(
    checkout: Checkout, rng: random.Random, sites: Sequence[Site], wrong: Plant, environment: dict[str, str]
) -> Iterator[Case]:
    test, retrying = "go test -count=1", "gotestsum --rerun-fails=2 --packages . -- -count=1"
    flaky = {"handshake_test.go": _FAILS_ONCE.format(package=checkout.root.name.removeprefix("go-"))}
    modes = [
        Mode("go test", f"{test} ./...", [wrong, *_PANICS, _EXIT], 4, environment=environment),
        Mode("go test -v", f"{test} -v -timeout 2s ./...", [wrong, _PANICS[2], _HANGING], 3, environment=environment),
        Mode("go test -race", f"{test} -race -cover ./...", [wrong, _RACE], environment=environment),
        Mode("gotestsum", "gotestsum -f testname -- -count=1 ./...", [wrong, *_PANICS], 3, environment=environment),
        # gotestsum retries nothing after a panic.
        Mode("gotestsum --rerun-fails", retrying, [wrong], 1, (), flaky, environment, ("TestHandshake",)),
        Mode("go build", "go build ./...", _COMPILE, 3, environment=environment),
        Mode("go build", f"{test} ./...", _COMPILE, 2, environment=environment),
        Mode("go vet", "go vet .", _VET, environment=environment),
    ]
    return dealt(checkout, rng, sites, modes)


def _humanize(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        _function("ordinals.go", "Ordinal", "x %= 100"),
        _function("comma.go", "Comma", "if v < -1000 {\n\tv = -v\n}"),
    )
    wrong = Plant("wrong value", None, matching(r"_test\.go:\d+: On .*expected"))
    yield from _cases(checkout, rng, sites, wrong, _environment(checkout))
    yield from registry_outages(
        "go mod",
        'GOPROXY="$SERVER" GOMODCACHE="$SCRATCH" go list -m example.org/gridkit@v1.4.0',
        {"/example.org/gridkit/@v/v1.4.0.info": b'{"Version": "v1.4.0"}'},
        {"429": "429 Too Many", "503": "503 Service", "reset": "reset by peer"},
        {},
        _environment(checkout),
    )


def _units(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (_function("util.go", "ToString", "scale = 1000"), _function("util.go", "ParseUnit", 's += "1B"'))
    wrong = Plant("wrong value", None, matching(r"^\s+Error: +\t", then=r"^\s+(expected|actual) *:"))
    # Debian's testify is no module.
    environment = {**_environment(checkout), "GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    # Outside a module, gotestsum cannot find a test again to retry it.
    return (case for case in _cases(checkout, rng, sites, wrong, environment) if not case.retried_tests)


def _prepare(checkout: Checkout, package: str) -> None:
    fetching.conda_tool(checkout, "go", "1.26.3")
    debian.installed_source(checkout, package, "usr/share/gocode/src/*/*/*/.")


def _prepare_humanize(checkout: Checkout) -> None:
    _prepare(checkout, "golang-github-dustin-go-humanize-dev=1.0.0-3")
    (checkout.root / "go.mod").write_text("module github.com/dustin/go-humanize\n\ngo 1.21\n")


PROJECTS = (
    Project("go-humanize", _prepare_humanize, _humanize),
    Project(
        "go-units", lambda at: _prepare(at, "golang-github-alecthomas-units-dev=0.0~git20211218.b94a6e3-1"), _units
    ),
)
