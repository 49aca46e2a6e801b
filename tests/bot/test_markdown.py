import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.bot.markdown import block, code, html_prose, link, prose
from app.triage.diff_suspects import repository_path
from tests.bot.rendered import Rendered

PIECES = [*"`*_~\\[]()<>!#&|: \n\r\t.a", "```", "@octocat", "https://example.org", "www.example.org", "<b>", "&#64;"]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(texts)
def test_no_text_becomes_markup_a_mention_or_a_link(text):
    page = Rendered(
        f"Start {code(text)} and {prose(text)} end\n\n{block(text)}\n\n<div>{html_prose(text)}</div>\n\nLast"
    )
    assert page.tags <= {"p", "pre", "code", "div"}
    assert "@" not in page.prose and "#" not in page.prose
    assert page.prose.rstrip().endswith("Last")


def test_prose_keeps_its_own_code_and_punctuation():
    assert (
        prose("Use `a_b` (see https://example.org/x), not a_b.")
        == r"Use `a_b` (see `https://example.org/x`), not a\_b."
    )


def test_a_link_cannot_leave_its_brackets():
    assert Rendered(link("log", "https://example.org/a) [x](y")).links == ["https://example.org/a%29%20%5Bx%5D%28y"]
    assert link("log", "javascript:alert(1)") == "log"


@pytest.mark.parametrize(
    ("printed", "path"),
    [
        ("/home/runner/work/solver/solver/src/a.cu", "src/a.cu"),
        ("D:\\a\\solver\\solver\\src\\a.cu", "src/a.cu"),
        ("./tests/test_a.py", "tests/test_a.py"),
        ("../../lib/changed.cpp", "lib/changed.cpp"),
        ("/build/workspace/lib/changed.cpp", "lib/changed.cpp"),
        ("/home/circleci/project/src/a.cu", "src/a.cu"),
        ("/usr/include/stdio.h", None),
        ("/usr/lib/changed.cpp", None),
        ("cart_test.go", None),
        ("../src/a.cu", None),
        ("build/generated.cpp", None),
        (".venv/lib/site-packages/numpy/core.py", None),
    ],
)
def test_a_link_or_an_annotation_names_a_path_in_the_repository(printed, path):
    assert repository_path(printed, ["lib/changed.cpp"]) == path
