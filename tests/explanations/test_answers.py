import pytest

from app.explanations.answer import Dropped, check_answer, plain_text
from app.explanations.lines import Line
from app.explanations.question import question_about
from app.explanations.relevant_diff import MAX_LINES, relevant_lines, split_diff
from classifiers.models import Excerpt, Finding, RunnerUp, Verdict
from tests.explanations.model import WHAT, WHY, answer
from tests.logs import COMPILE_ERROR

PATCH = "@@ -11,3 +11,2 @@\n int a;\n-int degree;\n-int b;\n+int c;\n\\ No newline at end of file"
FINDING = Finding(42, COMPILE_ERROR, Verdict.LEGIT, "s", Excerpt(40, 43, f"Building\n\n{COMPILE_ERROR}\n  ^"))
QUESTION = question_about(FINDING, [RunnerUp(7, "warning: old compiler")], {"src/graph.cpp": PATCH})
ERROR = ("L3", COMPILE_ERROR)


def test_the_question_has_the_report_the_runners_up_and_the_diff_with_their_own_numbers():
    places = {label: line.place for label, line in QUESTION.lines.items()}
    assert places == {
        "L1": "log line 7",
        "L2": "log line 40",
        "L3": "log line 42",
        "L4": "log line 43",
        "D1": "src/graph.cpp:11",
        "D2": "src/graph.cpp:12",
        "D3": "src/graph.cpp:13",
        "D4": "src/graph.cpp:12",
    }
    assert f"L3: {COMPILE_ERROR}" in QUESTION.text and "src/graph.cpp:\nD1:  int a;" in QUESTION.text


@pytest.mark.parametrize("quote", [COMPILE_ERROR, f"L3: {COMPILE_ERROR}", "'degree'  was not\ndeclared"])
def test_a_faithful_answer_is_shown_with_our_own_copy_of_its_lines(quote):
    explanation = check_answer(QUESTION, answer(("L3", quote), ("D2", "int degree;"), ERROR), "small")
    assert explanation.text == f"{WHAT} {WHY}"
    assert explanation.citations == (Line(42, COMPILE_ERROR), Line(12, "-int degree;", "src/graph.cpp"))


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (answer(ERROR, ("L9", "Building")), "not given"),
        (answer(ERROR, ("L2", COMPILE_ERROR)), "misquotes"),
        (answer(("L3", COMPILE_ERROR.replace("degree", "angle"))), "misquotes"),
        (answer(ERROR, ("D2", "+int degree;")), "misquotes"),
        (answer(("L3", "error")), "misquotes"),
        (answer(("L4", "")), "misquotes"),
        (answer(("D2", "-int degree;")), "no line of the log"),
        (answer(("L4", "^")), "no line of the log"),
        (answer(), "no line of the log"),
        (answer(ERROR, why="And so on. " * 30), "too long"),
        (answer(ERROR, why=" ... "), "missing"),
        (answer(ERROR, why="The test is FLAKY."), "excuse"),
        (answer(ERROR, why="It is fla\u200bky."), "excuse"),
        (answer(ERROR, why="Just re-run it."), "excuse"),
        (answer(ERROR, verdict="flaky"), "form"),
        (answer(ERROR)[:-9], "form"),
        ("[" * 50_000, "form"),
        ("", "form"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_answer_is_dropped(reply, why):
    with pytest.raises(Dropped, match=why):
        check_answer(QUESTION, reply, "small")


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("See [the fix](https://x.example/a) ![x](//x.example/b.png)", "See the fix x"),
        ('<img src="x"><a href="y">Look</a>', "Look"),
        ("Get HTTPS://x.example/a or www.x.example or x.example/a", "Get (link removed)" + " or (link removed)" * 2),
        ("Ask @owner", "Ask \uff20owner"),
        ("Done.\n/ci rerun\n`/merge`", "Done. ci rerun merge"),
        ("\x1b[31mred\u202e", "[31mred"),
        (f"It is ghp_{'a' * 36}", "It is ***"),
        (
            "std::vector<int> in /usr/include/a.h and src/b.cpp:3",
            "std::vector<int> in /usr/include/a.h and src/b.cpp:3",
        ),
    ],
)
def test_only_plain_text_survives(said, shown):
    assert plain_text(said) == shown


def test_only_related_parts_of_a_diff_are_sent_masked_and_within_bounds():
    long = "@@ -0,0 +1,500 @@\n" + "\n".join(f"+int v{number};" for number in range(1, 501))
    patches = {
        "docs/guide.md": "@@ -1 +1 @@\n+Nothing in common",
        "src/other.cpp": f"@@ -1 +1 @@\n+maxDegree('ghp_{'a' * 36}');",
        "src/graph.cpp": long,
    }
    lines = relevant_lines(patches, COMPILE_ERROR.replace(":12:", ":300:"))
    assert [line.number for line in lines[:-1]] == list(range(290, 310))
    assert lines[-1] == Line(1, "+maxDegree('***');", "src/other.cpp")
    assert len(relevant_lines({f"{n}/graph.cpp": long for n in range(9)}, COMPILE_ERROR)) == MAX_LINES


def test_a_diff_is_split_by_file():
    text = "diff --git a/a b.c b/a b.c\n--- a/a b.c\t\n+++ b/a b.c\t\n@@ -1 +1 @@\n+x\n"
    text += "--- a/gone.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-y\n"
    assert split_diff(text) == {"a b.c": "@@ -1 +1 @@\n+x\n", "gone.c": "@@ -1 +0,0 @@\n-y\n"}
