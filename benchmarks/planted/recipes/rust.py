"""Rust libraries under cargo test and nextest."""

import json
import random
from collections.abc import Iterator

from benchmarks.planted import debian, fetching
from benchmarks.planted.cases import INFRA, Case, Fault, LineFinder, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.cpp_plants import HANG
from benchmarks.planted.outages import registry_outages
from benchmarks.planted.sites import Mode, Plant, Site, body_of, dealt
from benchmarks.planted.surroundings import Machine


def _diagnostic(text: str) -> LineFinder:
    return matching(rf"^error(\[E\d+\])?: .*({text})", then=r"^ *--> ")


_COMPILE = (
    Plant("undeclared name", "pending_bytes += 1;", _diagnostic("pending_bytes")),
    Plant("wrong type", 'let _width: usize = "12";', _diagnostic("mismatched types")),
    Plant("moved value", "let row = vec![1u8];\ndrop(row);\nlet _ = row.len();", _diagnostic("moved value")),
    Plant("missing trait", "struct Span;\nvec![Span].sort();", _diagnostic("Span: Ord")),
    Plant("missing import", "use crate::tables::WIDTHS;", _diagnostic("unresolved import")),
    Plant("syntax error", "let attempts = 2 +;", _diagnostic("expected expression")),
)
_WARNINGS = (
    Plant("denied warning", "let previous_size = 0;", _diagnostic("previous_size")),
    Plant("denied warning", 'std::fs::metadata(".");', _diagnostic("unused `(std::result::)?Result`")),
)
_LINK = Plant(
    "missing symbol",
    'extern "C" { fn flush_counters(); }\nunsafe { flush_counters() };',
    matching("undefined (reference|symbol).*flush_counters"),
)
# The place, then the message. The retried test's panic is no part of the fault.
_PANIC = matching(r"thread '(?!handshake).* panicked at ", then=r"^(?!\s*(note: run with|stack backtrace))\s*\S")
_WRONG = Plant("wrong value", None, _PANIC)
_PANICS = tuple(
    Plant("panic", statement, _PANIC)
    for statement in (
        'if true { panic!("no free slot for request {}", std::process::id()); }',
        "let widths = vec![0u8; 3];\nlet _width = widths[widths.len() + 2];",
        '"12px".parse::<u32>().unwrap();',
        'std::env::var("TABLE_DIR").expect("TABLE_DIR is set");',
    )
)
_OVERFLOW = Plant(
    "stack overflow",
    "fn descend(n: u64) -> u64 { if n == 0 { 0 } else { descend(n + 1) + 1 } }\ndescend(1);",
    matching("has overflowed its stack", "fatal runtime error: stack overflow"),
)
_HANGING = Plant("hang", "while true { std::thread::park(); }", matching(r"^ *TIMEOUT \["), verdicts=HANG)
_FAILS_ONCE = {
    "tests/handshake.rs": """#[test]
fn handshake() {
    if std::fs::remove_file("target/tried").is_err() {
        std::fs::write("target/tried", "").unwrap();
        panic!("no reply from the fixture server after 500 ms");
    }
}
"""
}
_TIME_LIMIT = {".config/nextest.toml": '[profile.default]\nslow-timeout = { period = "1s", terminate-after = 2 }\n'}


def _environment(checkout: Checkout) -> dict[str, str]:
    return {"PATH": fetching.path_with(checkout, "cargo-nextest/bin"), "CARGO_BUILD_JOBS": "2", "RUST_BACKTRACE": "0"}


def _cases(checkout: Checkout, rng: random.Random, sites: list[Site]) -> Iterator[Case]:
    plain, run = _environment(checkout), (_WRONG, *_PANICS)
    verbose = {**plain, "RUST_BACKTRACE": "1", "CARGO_TERM_COLOR": "always"}
    nextest, retrying = "cargo nextest run", "cargo nextest run --retries 2 --no-fail-fast"
    modes = [
        Mode("cargo test", "cargo test", [_WRONG, *_PANICS[:2], _OVERFLOW], 4, environment=plain),
        Mode("cargo test, backtrace", "cargo test --no-fail-fast --tests", run, 3, environment=verbose),
        Mode("cargo test --doc", "cargo test --doc", _PANICS, environment=plain),
        Mode("nextest", nextest, [_WRONG, _PANICS[2], _HANGING], 3, setup=_TIME_LIMIT, environment=plain),
        Mode("nextest --retries", retrying, run, 3, (), _FAILS_ONCE, verbose, retried_tests=("handshake",)),
        Mode("rustc", "cargo build --verbose", _COMPILE, 3, environment=plain),
        Mode("rustc", "cargo test", _COMPILE, 3, environment=verbose),
        Mode("rustc", "cargo rustc --lib -- -D unused", _WARNINGS, environment=plain),
        Mode("rustc, linker", "cargo test --lib", [_LINK], environment=plain),
    ]
    yield from dealt(checkout, rng, sites, modes)
    full = Fault(
        "full disk", matching("No space left|os error 28"), verdicts=INFRA, surroundings=Machine(disk_kilobytes=64)
    )
    yield Case("cargo", 'cargo build --target-dir "$SCRATCH"', full, environment=plain, pass_surroundings=Machine())


def _outages(checkout: Checkout) -> Iterator[Case]:
    release = {"name": "gridkit", "vers": "2.1.0", "deps": [], "cksum": "0" * 64, "features": {}, "yanked": False}
    files = {"/config.json": b'{"dl": "http://127.0.0.1/crates"}', "/gr/id/gridkit": json.dumps(release).encode()}
    manifest = checkout.read("Cargo.toml") + '\n[dependencies.gridkit]\nversion = "2"\nregistry = "mirror"\n'
    return registry_outages(
        "cargo",
        'CARGO_REGISTRIES_MIRROR_INDEX="sparse+$SERVER/" cargo generate-lockfile',
        files,
        {"429": "got 429", "503": "got 503", "reset": "reset by peer"},
        {"Cargo.toml": manifest},
        {**_environment(checkout), "CARGO_NET_RETRY": "1", "CARGO_HOME": str(checkout.tools / "cargo-home")},
    )


def _strsim(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = [
        Site("src/lib.rs", body_of("fn normalized_levenshtein"), "if a.is_empty() { return 0.5; }"),
        Site("src/lib.rs", body_of("fn osa_distance"), "if a.len() > 20 { return 1; }"),
        Site("src/lib.rs", body_of("fn sorensen_dice"), "if a == b { return 0.0; }"),
    ]
    yield from _cases(checkout, rng, sites)
    yield from _outages(checkout)


def _shell_words(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = [
        Site("src/lib.rs", body_of("fn split"), 'if s.contains("#") { return Ok(Vec::new()); }'),
        Site("src/lib.rs", body_of("fn quote"), "if s.is_empty() { return s.into(); }"),
    ]
    return _cases(checkout, rng, sites)


def _prepare(checkout: Checkout, version: str) -> None:
    fetching.conda_tool(checkout, "cargo-nextest", "0.9.132")
    debian.installed_source(checkout, f"librust-{checkout.root.name}-dev={version}", "usr/share/cargo/registry/*/.")
    # One plant calls a C function, and the benchmarks need a nightly compiler.
    checkout.must_run("sed -i '/forbid(unsafe_code)/d' src/lib.rs && rm -rf benches")


PROJECTS = (
    Project("strsim", lambda at: _prepare(at, "0.10.0-1"), _strsim),
    Project("shell-words", lambda at: _prepare(at, "1.1.0-1"), _shell_words),
)
