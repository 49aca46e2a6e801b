import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from tests.explanations.model import WHY, answer, faithful
from tests.logs import COMPILE_ERROR, CONDA

DIFF = "--- a/src/graph.cpp\r\n+++ b/src/graph.cpp\r\n@@ -12 +12 @@\r\n-int degree;\r\n+int renamed;\r\n"
REFUSAL = 401, [b'{"error": {"message": "Invalid API Key", "type": "authentication_error", "code": 401}}']


@pytest.fixture
def run(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"build.log": f"Building\n{COMPILE_ERROR}", "conda.log": CONDA, "change.diff": DIFF}.items():
        Path(name).write_text(text, encoding="utf-8")
    env = {f"CITRIAGE_{name.upper()}": value for name, value in model.settings.items()}
    return lambda command, **more: CliRunner().invoke(cli, command.split(), env=env | more, catch_exceptions=False)


def test_classify_adds_an_explanation_and_changes_nothing_else(run, model):
    plain = run("classify build.log").stdout
    assert not model.requests
    added = run("classify --explain --diff change.diff build.log").stdout.removeprefix(plain)
    assert added.startswith("The language model small on line 2") and "src/graph.cpp:12 | +int renamed;" in added
    build, conda = map(json.loads, run("classify --explain --json build.log conda.log").stdout.splitlines())
    (explanation,) = build.pop("explanations")
    assert explanation["citations"] == [{"number": 2, "text": COMPILE_ERROR, "path": None}]
    assert (build, conda["explanations"]) == (json.loads(run("classify --json build.log").stdout), [])


@pytest.mark.parametrize(("reply", "cause"), [(REFUSAL, "401: Invalid API Key"), (answer(("L1", "No")), "misquotes")])
def test_classify_without_a_good_answer_still_diagnoses(run, model, reply, cause):
    model.respond = lambda _: reply
    result = run("classify --explain build.log")
    assert (result.exit_code, result.stdout, cause in result.stderr) == (0, run("classify build.log").stdout, True)
    assert cause in json.loads(run("classify --explain --json build.log").stdout)["explanations"][0]["error"]


@pytest.mark.parametrize(
    ("command", "env", "cause"),
    [
        ("--explain", {"CITRIAGE_EXPLAIN_URL": "", "CITRIAGE_EXPLAIN_MODEL": ""}, "Set CITRIAGE_EXPLAIN_URL"),
        ("--explain", {"CITRIAGE_EXPLAIN_MODEL": ""}, "together"),
        ("--explain", {"CITRIAGE_EXPLAIN_PARAMETERS": "temperature=0"}, "must be JSON"),
        ("--explain --diff absent", {}, "No such file"),
        ("--explain --diff conda.log", {}, "git diff"),
        ("--diff change.diff", {}, "only for --explain"),
    ],
)
def test_a_mistake_is_named(run, command, env, cause):
    result = run(f"classify {command} build.log", **env)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_evaluate_counts_the_first_cited_line_and_a_dropped_answer_as_a_miss(run, model):
    Path("odd.log").write_text("Starting the odd job\nSomething went wrong: error 5\n")
    labels = [("odd.log", 2), ("odd.log", 1), ("odd.log", 2), ("build.log", 1), ("conda.log", 1)]
    Path("labels.jsonl").write_text("\n".join(json.dumps({"file": f, "lines": [[n, n]]}) for f, n in labels))
    both = answer(("L2", "Something went wrong"), ("L1", "Starting the odd job"))
    replies = iter([both, both, answer(("L2", "Something else went wrong")), REFUSAL])
    model.respond = lambda _: next(replies, REFUSAL)
    figures = json.loads(run("evaluate --explain --json .").stdout)["figures"]
    assert {name: tuple(figures[name].values()) for name in ("offered", "answered", "kept", "cited")} == {
        "offered": (3, 4),
        "answered": (3, 4),
        "kept": (2, 4),
        "cited": (1, 4),
    }
    result = run("evaluate --explain .")
    assert (result.exit_code, "never answered" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("respond", "mark", "said"),
    [(faithful, "ok", "`small` answers."), (lambda _: WHY, "note", "dropped"), (lambda _: REFUSAL, "FIX", "API Key")],
)
def test_doctor_says_whether_the_model_answers(run, model, respond, mark, said):
    model.respond = respond
    (line,) = (line for line in run("doctor").stdout.splitlines() if " Model " in line)
    assert line.startswith(mark) and said in line
