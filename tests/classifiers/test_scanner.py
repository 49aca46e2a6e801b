import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifiers.cache import cached
from classifiers.literals import required_literals
from classifiers.log import Block
from classifiers.scanner import Scanner

ATOMS = st.sampled_from(["a", "b", "ab", r"\.", ".", "[ab]", "[^a]", r"\d", r"\b", "[0-9]"])
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.tuples(inner, inner).map("".join),
        st.tuples(inner, inner).map("|".join),
        st.tuples(inner, st.sampled_from(["", "?", "*", "+", "{0,2}", "{2}", "+?"])).map(lambda p: f"(?:{p[0]}){p[1]}"),
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(PATTERNS, st.lists(st.text("ab.1", max_size=8), min_size=10))
def test_every_match_contains_a_required_literal(pattern, texts):
    literals = required_literals(pattern)
    for found in filter(None, (re.search(pattern, text) for text in texts)):
        assert not literals or any(literal in found[0] for literal in literals)


@pytest.mark.parametrize(
    ("pattern", "literals"),
    [
        (r"^(?P<path>\S+): (?:fatal )?error: ", {": error: ", ": fatal error: "}),
        (r"colou?r \d+", {"color ", "colour "}),
        (r"\Qa.b(c\E\d", {"a.b(c"}),
        (r"[[:alpha:]|)]+ failed\x41", {" failed"}),
        (r"fail|\d+", set()),
    ],
)
def test_literals(pattern, literals):
    assert required_literals(pattern) == literals


def test_lines_are_numbered_and_case_is_folded_only_on_request():
    sightings = Scanner(["error", "(?i)fatal"]).scan(Block(10, b"ERROR\n\nerror error FATAL\nok\nerror\n"))
    assert list(sightings) == [(12, b"error error FATAL", [0, 1]), (14, b"error", [0])]


def test_only_the_patterns_that_match_are_confirmed():
    assert Scanner([r"error \d", "error x", "fatal"]).confirm(b"fatal error 1", [0, 1, 2]) == (0, 2)


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cached(b"key", lambda: b"first") == b"first"
    return tmp_path / "citriage" / "scanners"


def test_the_cache_is_used(cache_folder):
    assert cached(b"key", lambda: b"second") == b"first"


def test_a_damaged_cache_is_rebuilt(cache_folder):
    (file,) = cache_folder.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert cached(b"key", lambda: b"second") == b"second"


def test_a_cache_that_others_can_write_to_is_not_trusted(cache_folder):
    cache_folder.chmod(0o777)
    assert cached(b"key", lambda: b"second") == b"second"


def test_no_cache_is_needed(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert cached(b"key", lambda: b"built") == b"built"
