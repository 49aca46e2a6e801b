"""Which tests the service has stressed or sanitized, and what people are told."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest

from app.probes.tables import Probe
from app.probes.tests_in_source import changed_tests
from app.probes.tests_in_source import tests_in as find_tests
from examples.gpu_loop import Mirror
from gpu_probes import launch
from gpu_probes.models import ProbeRequest, Side
from gpu_probes.models.sanitize import Fault, Findings, Sanitized
from gpu_probes.models.stress import Stress
from gpu_probes.policy import Policy
from tests.logs import failing_test
from tests.probes.conftest import ScriptedRunner
from tests.web.browsing import PUBLIC_URL, signed_in

OPTIONS = '[probes.replay]\ncommand = "pytest {test}"\njobs = ["cuda*"]\n[probes.stress]\nruns = 50\n'
SAME, OTHER = failing_test(), failing_test(message="ZeroDivisionError: division by zero")
ILLEGAL = failing_test(message="RuntimeError: CUDA error: an illegal memory access was encountered")
SOURCE = b"def test_old():\n    pass\n\n\nclass TestNew:\n    @mark\n    def test_new(self):\n        pass\n"
PATCH = "@@ -2 +2,7 @@\n     pass\n+\n+\n+class TestNew:\n+    @mark\n+    def test_new(self):\n+        pass"
NEW, OLD = "tests/test_a.py::TestNew::test_new", "tests/test_a.py::test_old"


@pytest.fixture
def repo(world):
    return world.repository(config=OPTIONS + '[probes.sanitize]\ntools = ["memcheck"]\nbudget_seconds = 60')


def add_a_test(repo, author="maintainer", job="cuda"):
    pull = repo.open_pull(author, {"tests/test_a.py": PATCH, "src/a.py": PATCH})
    repo.state.sources[pull.sha, "tests/test_a.py"] = SOURCE
    pull.start_run(job).succeed()
    return pull


@pytest.mark.parametrize(
    ("patch", "changed"),
    [
        (PATCH, [NEW]),
        ("@@ -1,3 +1,2 @@\n def test_old():\n-    skip()\n     pass", [OLD]),
        ("@@ -1,2 +1 @@\n-import os\n def test_old():", []),
        ("@@ -6 +6 @@ class TestNew:\n-    @skip\n+    @mark\n\\ No newline at end of file", [NEW]),
    ],
)
@pytest.mark.parametrize("source", [SOURCE, b"\xef\xbb\xbf" + SOURCE.replace(b"\n", b"\r\n")])
def test_the_changed_tests_of_a_python_file(source, patch, changed):
    assert changed_tests(find_tests("tests/test_a.py", source), patch) == changed


def test_the_tests_of_a_cpp_file_and_of_one_that_cannot_be_parsed():
    source = (
        b'TEST(A, B) { f(); }\nnamespace {\n  TEST_F(C, D) {\n    if (x) {\n    }\n  }\n}\nTEST_CASE("e f")\n{\n}\n'
    )
    assert find_tests("a_test.cu", source) == {"A.B": range(1, 2), "C.D": range(3, 7), "e f": range(8, 11)}
    assert find_tests("test_a.py", b"def test_a(:") == {}


def test_a_real_stress_names_the_polluter_of_a_new_test(world, make_runner, tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    old = "seen = []\ndef test_sound(): pass\ndef test_leaves_state(): seen.append(1)\n"
    git("init", "--quiet")
    shas = []
    for source in (old, "def test_new(): assert not seen\n" + old):
        (tmp_path / "test_a.py").write_text(source)
        # As pytest would, but quicker to start.
        script = "import sys, test_a\nfor name in sys.argv[1:]: print(name); getattr(test_a, name.split('::')[1])()"
        (tmp_path / "run.py").write_text(script)
        git("add", "."), git("commit", "--quiet", "-m", "change"), shas.append(git("rev-parse", "HEAD"))
    repo = world.repository(config=OPTIONS.replace("pytest", f"{sys.executable} -S run.py").replace("50", "20"))
    runner, mirror = make_runner(repo), Mirror(repo.hub, repo.state, iter(shas))
    mirror.push()
    pull = mirror.open_pull(
        "maintainer", {"test_a.py": git("diff", *shas, "test_a.py").partition("+++ b/test_a.py\n")[2]}
    )
    repo.state.sources[pull.sha, "test_a.py"] = source.encode()
    pull.start_run("cuda").succeed()
    lease = runner.lease()
    request = ProbeRequest("stress", lease["request"]["params"] | {"clone_url": tmp_path.as_uri()})
    result = launch.run_probe(request, Policy((repo.state.full_name,), ("env",)))
    assert runner.send("PUT", f"/leases/{lease['lease']}/result", json=result.to_json()).status_code == 204
    comment = world.comment(pull)
    assert "### ⚠️ 1 changed test failed under stress" in comment
    assert "After `test_a.py::test_leaves_state`, the test failed 10 of 10 runs" in comment
    assert "AssertionError" in comment
    assert runner.lease() is None


def test_a_clean_stress_makes_a_comment_only_if_someone_asks(world, repo, runner):
    pull = add_a_test(repo)
    params = runner.answer("not_reproduced", "That rules out 5.8%", stress=Stress(Side(50, 0)))["params"]
    assert (params["test"], params["others"], params["runs"]) == (NEW, [OLD], 50)
    assert (runner.lease(), world.own_comments(pull)) == (None, [])
    pull.comment("maintainer", "/ci stress")
    assert "1 under way" in world.comment(pull)
    runner.answer("not_reproduced", "That rules out 5.8%", stress=Stress(Side(50, 0)))
    assert "### ✅ All green" in world.comment(pull) and "That rules out 5.8%" in world.comment(pull)


def test_the_command_that_lists_the_suite_reaches_the_runner(world, make_runner):
    runner = make_runner(repo := world.repository(config=OPTIONS + 'collect = "pytest --collect-only -q"'))
    add_a_test(repo)
    assert runner.lease()["request"]["params"]["collect"] == ["pytest", "--collect-only", "-q"]


def test_an_outsiders_tests_wait_for_approval_and_are_not_repeated_at_their_wish(world, repo, runner):
    pull = add_a_test(repo, "contributor")
    assert runner.lease() is None
    pull.review("maintainer")
    runner.answer(stress=Stress(Side(50, 2, SAME)))
    pull.comment("contributor", "/ci stress")
    assert "needs write access" in world.replies(pull)[0]
    assert runner.lease() is None


def test_nothing_is_stressed_for_another_job_or_beyond_the_budget(world, repo, runner, make_runner):
    add_a_test(repo, job="lint")
    frugal = world.repository(config=OPTIONS + "tests = 0")
    make_runner(frugal, name="gpu-02")
    add_a_test(frugal)
    world.settle()
    assert world.rows(Probe) == []


def test_the_button_starts_a_stress_and_the_page_shows_it(make_world):
    world = make_world(public_url=PUBLIC_URL)
    repo = world.repository(config=OPTIONS + "automatic = false")
    runner, pull, writer = ScriptedRunner(world, repo).register(), add_a_test(repo), signed_in(world, "maintainer")
    assert runner.lease() is None
    page = f"/repos/{repo.state.full_name}/pulls/{pull.number}"
    assert "Stress changed tests" in writer.read(page)
    assert "The stress is requested" in writer.submit(f"{page}/stress")
    runner.answer(summary="The test failed 2 of 50 runs", stress=Stress(Side(50, 2, "<b>boom</b>")))
    world.settle()
    assert "The test failed 2 of 50 runs" in writer.read(page) and "&lt;b&gt;boom" in writer.get(page).text


@pytest.mark.parametrize(
    ("stress", "verdict", "kind"),
    [
        (Stress(Side(200, 7, SAME), Side(200, 0)), "legit confirmed", "replay_introduced"),
        (Stress(Side(200, 7, SAME), Side(200, 6, SAME)), "flaky confirmed", "replay_flaky_on_base"),
        (Stress(Side(200, 7, SAME), Side(200, 6, OTHER)), "legit tentative", "replay_other_error"),
        (Stress(Side(200, 7, SAME)), "legit tentative", "probe_stressed"),
        (Stress(Side(200, 0), Side(200, 6, SAME)), "legit tentative", "probe_stressed"),
    ],
)
def test_a_new_intermittent_failure_is_stressed(world, runner, propose, stress, verdict, kind):
    pull, run = propose(SAME, author="maintainer")
    assert runner.answer("inconclusive")["probe"] == "replay"
    assert runner.lease() is None
    run.rerun("cuda").succeed()
    assert runner.answer(stress=stress)["probe"] == "stress"
    assert (world.verdict(pull), kind in world.evidence(pull)) == (verdict, True)


FOUND = Findings(("memcheck",), (Fault("memcheck", "Invalid __global__ write", "scale", "scale.cu", 9),))
CLEAN = replace(FOUND, faults=())


@pytest.mark.parametrize(
    ("head", "base", "verdict"),
    [
        (FOUND, CLEAN, "legit confirmed"),
        (FOUND, FOUND, "legit tentative"),
        (FOUND, Findings(), "legit tentative"),
        (CLEAN, FOUND, "legit tentative"),
    ],
)
def test_only_a_fault_at_the_head_alone_confirms_and_nothing_excuses(world, runner, propose, head, base, verdict):
    pull, _ = propose(ILLEGAL, author="maintainer")
    runner.answer("inconclusive")
    params = runner.answer(summary="`scale` at `scale.cu:9`", sanitize=Sanitized(head, base))["params"]
    assert (params["tools"], params["budget_seconds"]) == (["memcheck"], 60)
    assert world.verdict(pull) == verdict
    assert "`scale` at `scale.cu:9`" in world.comment(pull).partition("<details>")[0]
    assert ("Run the first failing test under" in world.comment(pull)) == (verdict != "legit confirmed")


def test_another_failure_is_sanitized_on_request(world, runner, propose):
    pull, _ = propose(SAME, author="maintainer")
    runner.answer("inconclusive")
    assert runner.lease() is None
    pull.comment("maintainer", "/ci sanitize cuda")
    assert runner.answer("inconclusive")["probe"] == "sanitize"


def test_the_button_starts_the_sanitizer(make_world):
    world = make_world(public_url=PUBLIC_URL)
    repo = world.repository(config=OPTIONS + "[probes.sanitize]")
    runner, pull = ScriptedRunner(world, repo).register(), repo.open_pull("maintainer")
    pull.start_run("cuda").fail("cuda", SAME)
    runner.answer("inconclusive")
    assert runner.lease() is None
    writer = signed_in(world, "maintainer")
    page = writer.get(f"/repos/{repo.state.full_name}/pulls/{pull.number}").text
    assert "The sanitizer is requested" in writer.submit(re.findall(r'"(/[^"]+/sanitize)"', page)[0])
    assert runner.lease()["request"]["probe"] == "sanitize"
