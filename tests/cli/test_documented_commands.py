"""Runs the commands that the README and the docs show, as they are written there, and gives them faults."""

import re
import shlex
import shutil
import socket
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from app.cli.demo.flaky_samples import CONVERGES, pytest_report
from app.cli.main import cli
from app.core.settings import Settings
from tests.logs import COMPILE_ERROR
from tests.web.browsing import Person, served

ROOT = Path(__file__).parents[2]
PAGES = [page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))]
NOT_RUN = {
    r"^make (demo|run)\b|citriage (serve|worker|demo)\b": "never returns; test_demo.py and end_to_end/ start them",
    r"^make (test|lint|install)\b": "is how CI runs these tests",
    r"docker compose|^cp \.env": "needs Docker; .ci/check-compose reads the files",
    r"\bbenchmarks[./]": "takes minutes",
    r"^pip install": "needs the network; .ci/check-installs does it",
    r"^citriage pr --wait|^(claude|codex) mcp add": "needs a checkout or an agent; see test_in_a_checkout.py",
    r"^citriage-gpu |spgemm_repository": "needs a GPU; see tests/gpu_probes/",
    r"^(for run in .*; do )?pytest [^|]*$": "runs the reader's own tests",
}
# No worker runs in this test, and its failed test is not quarantined.
EXITS_1 = ("doctor", "gate")


def documented_commands():
    for kind, block in (found for page in PAGES for found in re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page)):
        prompt = {"sh": "", "bash": "", "console": r"\$ ", "yaml": "- run: "}.get(kind, "(?=citriage )")
        for line in re.findall(rf"(?m)^ *{prompt}(.*)", block.replace("\\\n", "")):
            if command := re.sub(r"(^|\s)#.*", "", line).strip():
                yield command


def test_each_documented_command_works(make_world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "app/cli/demo/logs", "app/cli/demo/logs")
    report, rules = pytest_report({CONVERGES: "assert 1 == 2"}), (ROOT / "docs/rules.md").read_text(encoding="utf-8")
    files = {"job.log": COMPILE_ERROR, ".github/citriage.toml": re.search(r"(?s)```toml\n(.*?)```", rules)[1]}
    for name, text in (files | dict.fromkeys(("report.xml", "runs/1.xml", "reports/a.xml"), report)).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    with served(make_world, app=False) as world:
        pull, address = world.repository("example/solver").open_pull(), world.settings.public_url
        pull.start_run("build").fail("build", COMPILE_ERROR)
        world.settle()
        env = {f"CITRIAGE_{name.upper()}": str(value) for name, value in world.given.items()}
        env["GITHUB_REPOSITORY"] = "example/solver"
        examples = {"OWNER/REPO": "example/solver", "#123": "#1", "$COMMIT": pull.sha, "$BUILD": "7", "$?": "1"}
        examples |= {"https://citriage.example.org": address, " URL ": f" {address} ", "[KEY]...": ""}
        printed = {}
        for command in documented_commands():
            if any(re.search(pattern, command) for pattern in NOT_RUN):
                continue
            settings = re.findall(r"\bCITRIAGE_(\w+)=", command)
            assert {name.lower() for name in settings} <= set(Settings.model_fields), command
            if not (found := re.search(r"(?:^|[ /])citriage ([^>]+)", command)):
                assert settings, f"Run this command, or say in NOT_RUN why it cannot be: {command}"
                continue
            typed = found[1]
            for example, value in examples.items():
                typed = typed.replace(example, value)
            arguments = shlex.split(typed)
            if arguments[0] == "backup":
                Path(arguments[1]).unlink(missing_ok=True)
            elsewhere = {"CITRIAGE_DATA_DIR": "restored"} if arguments[0] == "restore" else {}
            result = CliRunner().invoke(cli, arguments, env=env | elsewhere, catch_exceptions=False)
            assert result.exit_code == (arguments[0] in EXITS_1), f"{command}\n{result.output}"
            printed[arguments[0]] = result.stdout
            if arguments[:2] == ["tests", "token"]:
                env["CITRIAGE_UPLOAD_TOKEN"] = result.stdout
        assert world.verdict(pull, "test").startswith(("legit", "unknown"))
        # An upload without a branch makes no test flaky, and both say what would.
        assert "--branch" in printed["upload"]
        assert "--branch main" in Person(world).read("/repos/example/solver/tests")


def test_each_command_that_a_sentence_names_exists_with_its_options():
    for text in (found for page in PAGES for found in re.findall(r"`citriage ([a-z][^`]*)`", page)):
        command, words = get_command(cli), text.split()
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, text
            command = command.commands[words.pop(0)]
        assert set(re.findall(r"--[\w-]+", text)) <= {name for each in command.params for name in each.opts}, text


UPLOAD = f"upload --job a --sha {'a' * 40} --status failed --repo a/b --server"


@pytest.mark.parametrize(
    ("command", "env", "cause"),
    [
        (f"{UPLOAD} CLOSED", {}, "Cannot reach"),
        (f"{UPLOAD} http://127.0.0.1:65536", {}, "out of range"),
        (f"{UPLOAD} citriage", {}, "missing an 'http://'"),
        (f"{UPLOAD} CLOSED --workflow \udcff", {}, "not valid text"),
        (f"{UPLOAD} CLOSED", {"no_proxy": "", "http_proxy": "ftp://127.0.0.1"}, "must look like http://HOST:PORT"),
        ("pr a/b#1", {"CITRIAGE_GITHUB_TOKEN": "t", "CITRIAGE_GITHUB_API_URL": "CLOSED"}, "GitHub"),
        (f"tests parse {'x' * 300}", {}, "File name too long"),
        ("restore absent.zip", {}, "absent.zip"),
    ],
)
def test_a_fault_is_one_line_and_no_traceback(command, env, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("app.core.clock.Clock.sleep", lambda *_: None)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        env = {name: value.replace("CLOSED", closed) for name, value in env.items()}
        result = CliRunner().invoke(cli, command.replace("CLOSED", closed).split(), env=env, catch_exceptions=False)
    assert (result.exit_code, cause in result.stderr.splitlines()[-1]) == (2, True), result.stderr
