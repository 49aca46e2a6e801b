import csv
import gzip
import html
import io
import re

import pytest
import sqlalchemy as sa

from app.builds.finding_tables import StoredFinding
from app.builds.options import read_options
from app.builds.repositories import find_project
from app.builds.tables import Job
from app.cli.demo.probe_samples import add_sample_runner
from app.web.machines import compare_machines
from app.web.measurements import table_of
from tests.logs import CONDA, CUSPARSE
from tests.web.browsing import PUBLIC_URL, Person, operator, signed_in, words

ROOT = "/repos/example/solver"
UNKNOWN = "meshgen: ERROR: all 8 seats on lic1 are taken"
TABS = ("", "/pulls", "/branches", "/failures", "/rules", "/rules/draft", "/runners", "/activity")


@pytest.fixture
def repo(world):
    return world.repository("example/solver")


def test_the_figures_are_right_on_both_databases(make_world, database_url):
    world = make_world(public_url=PUBLIC_URL, database_url=database_url)
    repo = world.repository("example/solver")
    repo.start_run("build", "docs").succeed()
    culprit = repo.push(message="Use a removed name")
    repo.start_run("build", "docs").fail("build", CUSPARSE).succeed()
    for title, passes in (("Lucky", True), ("Also lucky", True), ("Unlucky", False)):
        world.wait(hours=2)
        run = repo.open_pull(title=title).start_run("docs")
        run.start("docs", "gpu-01")
        world.clock.sleep(600)
        run.fail("docs", CONDA)
        world.settle()
        run.rerun("docs").succeed(runner="gpu-02") if passes else run.rerun("docs").fail("docs", CONDA, runner="gpu-02")
    world.settle()
    person = Person(world)
    overview = person.read(ROOT)
    assert "Failed jobs 3" in overview and "67%2 of 3 reruns passed" in overview
    assert "Unlucky" in overview and "Lucky" not in overview
    assert f"build has failed since {culprit.sha[:7]} Use a removed name" in overview
    assert re.search(r"conda could not .* infra 4 30 min", overview)
    assert "conda/http-transient flaky 4 2 of 3 reruns 67%" in person.read(f"{ROOT}/rules")
    assert "gpu-01 3 100% 33%" in person.read(f"{ROOT}/runners")
    story = person.read(f"{ROOT}/failures/{world.rows(StoredFinding)[-1].signature}")
    assert all(part in story for part in ("Failed jobs 4", "2 of 3 reruns", "gpu-013", "3 in this period"))
    assert "3 open pull requests · 5 failed jobs in 14 days" in person.read("/")
    assert "2 jobs on other commits failed this way too" in person.read(f"{ROOT}/pulls/3")
    for search, numbers in (("LUCKY also", ["2"]), ("#3", ["3"]), ("@Contributor", ["3", "2", "1"]), ("%", [])):
        assert re.findall(r"#(\d) by", person.read(f"{ROOT}/pulls", q=search)) == numbers
    assert re.findall(r'commits/(\w+)">(\w+er)', person.get(f"{ROOT}/commits/{culprit.sha}").text) == [
        (culprit.parent.sha, "Older")
    ]
    assert f'{culprit.sha}">Newer' in person.get(f"{ROOT}/commits/{culprit.parent.sha}").text
    for search, finds in (("CONDAhttp failed", True), ("http-transient", True), ("%", False), ("conda zebra", False)):
        assert ("CondaHTTPError" in person.read(f"{ROOT}/failures", q=search)) == finds


def test_a_repository_without_data_has_every_page(world, repo):
    repo.open_pull()
    world.settle()
    person = Person(world)
    assert "No runs on this branch yet" in person.read(ROOT)
    assert "No failures so far" in person.read(f"{ROOT}/pulls/1")
    assert {person.get(ROOT + tab).status_code for tab in TABS} == {200}


def test_a_link_into_a_private_repository_asks_for_a_sign_in(world):
    world.repository("example/solver", private=True).open_pull()
    world.settle()
    assert "Sign in to see this" in words(Person(world).get(f"{ROOT}/pulls/1"))
    assert "your GitHub account cannot read it" in words(signed_in(world, "visitor").get(f"{ROOT}/pulls/1"))


def test_a_probes_measurements_are_laid_out(world, repo):
    repo.open_pull()
    world.settle()
    add_sample_runner(find_project(world.services, "example/solver"))
    page = Person(world).read(f"{ROOT}/runners")
    assert "ops: spmv, triangular-solve" in page and "Worst epsilons cusparseSpMV 10 0 0 0 1.0" in page
    counters = table_of([{"errors": 0, "pending": False}, {"errors": 2, "retired": [1, 2]}])
    assert counters.rows == {"0": ["0", "no", "\N{EN DASH}"], "1": ["2", "\N{EN DASH}", "1, 2"]}
    assert table_of([{"n": n} for n in range(70)]).left_out == 6
    assert [table_of(value) for value in (1.5, [], {}, [1], {"a": {}, "b": 1})] == [None] * 5


def test_mistakes_in_an_address_get_a_page_that_says_so(world, repo):
    repo.open_pull()
    world.settle()
    for path in ("/pulls/x", f"/jobs/{2**70}", "/failures?days=0", "/pulls?page=-1", "/pulls/1/explode"):
        assert "The address has a mistake" in words(Person(world).get(ROOT + path))


def test_a_pull_requests_text_stays_text(world, repo):
    markup = '<img src=x onerror="alert(1)">'
    pull = repo.open_pull(title=markup, branch=markup)
    formula = "=SUM(A1) src/sheet.c:3:1: error: unknown type name 'cell'"
    run = pull.start_run(markup, "sheet").fail(markup, f"FAILED t.py::test[{markup}] - \x1b[31m{markup}", runner=markup)
    run.fail("sheet", formula)
    world.settle()
    repo.push(message=markup)
    repo.start_run(markup).fail(markup, markup)
    world.settle()
    person, finding = operator(world), world.rows(StoredFinding)[0]
    details = (f"/jobs/{finding.execution_id}?q=img", f"/failures/{finding.signature}", "/pulls/1", "/pulls/1/rerun")
    pages = [person.get(ROOT + path).text for path in (*details, *TABS)]
    assert all("&lt;img" in page for page in pages[:8]) and not any("<img src=x" in page for page in pages)
    rows = csv.DictReader(io.StringIO(person.get(f"{ROOT}/failures.csv").content.decode("utf-8-sig")))
    assert f"'{formula}" in [row["text"] for row in rows]


@pytest.mark.parametrize(
    ("setting", "excerpts", "log"), [("hidden", False, False), ("excerpts", True, False), ("full", True, True)]
)
def test_an_outside_log_is_shown_as_the_setting_says(make_world, setting, excerpts, log):
    world = make_world(public_url=PUBLIC_URL, outside_logs=setting)
    text = "\n".join(["FarFromTheCause", *["..."] * 40, CUSPARSE])
    repo = world.repository("example/solver")
    repo.start_run("build").fail("build", text)
    repo.open_pull().start_run("build").fail("build", text)
    world.settle()
    with world.database.write() as session:
        session.execute(sa.update(Job).values(provider="jenkins"))
    add_sample_runner(find_project(world.services, "example/solver"))
    finding = world.rows(StoredFinding)[-1]
    job = f"/jobs/{finding.execution_id}"
    with_excerpts = (
        "",
        "/branches",
        "/pulls/1",
        job,
        f"/pulls/1{job}",
        "/failures?q=csrmm",
        "/failures.csv",
        f"/failures/{finding.signature}",
        "/runners",
    )
    for person, is_writer in ((signed_in(world, "contributor"), False), (signed_in(world, "maintainer"), True)):
        assert {"cusparseScsrmm2" in person.get(ROOT + path).text for path in with_excerpts} == {excerpts or is_writer}
        with_log = (job, f"{job}?q=farfrom", f"/pulls/1{job}?q=farfrom", f"{job}/log.txt")
        whole = [words(person.get(ROOT + path)) for path in with_log]
        whole.append(person.post(f"{ROOT}/rules/draft", id="a/b", verdict="legit", pattern="FarFrom").text)
        assert {"FarFromTheCause" in page for page in whole} == {log or is_writer}


def test_a_draft_rule_is_tried_and_its_toml_works(world, repo):
    repo.open_pull().start_run("a", "b").fail("a", UNKNOWN).fail("b", CUSPARSE)
    world.settle()
    person = operator(world)
    assert UNKNOWN in person.read(f"{ROOT}/rules")
    assert r"all \d+ seats" in person.read(f"{ROOT}/rules/draft", line=UNKNOWN)
    draft = {"id": "team/seats", "title": 'It\'s "full"', "verdict": "infra", "pattern": r"all \d+ seats"}
    response = person.post(f"{ROOT}/rules/draft", **draft)
    assert "matches 1 of 2 recent logs" in words(response) and "would excuse 1 job" in words(response)
    toml = html.unescape(re.search(r'<pre id="toml"[^>]*>(.*?)</pre>', response.text, re.DOTALL)[1])
    assert read_options(toml.encode()).rule == [{**draft, "match": [UNKNOWN]}]
    assert "not valid RE2" in person.submit(f"{ROOT}/rules/draft", **draft | {"pattern": "seats(?=x)"})


def test_a_log_can_be_tried_before_github_is_connected(make_fresh):
    world = make_fresh(api_token="api-token")
    person, token = operator(world), "ghp_" + "a1B2" * 9
    pasted = person.submit("/try", text=f"using {token}\n{CUSPARSE}".replace("\n", "\r\n"))
    assert "spmm.cu: identifier" in pasted and token not in pasted
    assert "conda could not download" in person.submit("/try", files={"file": ("a.gz", gzip.compress(CONDA.encode()))})
    assert "the log is empty" in person.submit("/try", text=" ")
    assert "cannot be read" in person.submit("/try", files={"file": ("a.gz", gzip.compress(CONDA.encode())[:40])})
    assert not (world.settings.data_dir / "logs").exists()


def test_a_machine_stands_out_only_against_peers_on_the_same_jobs():
    bad, good = compare_machines([("bad", 1, 20, 12), ("good", 1, 40, 2), ("alone", 2, 50, 50)])
    assert (bad.name, bad.expected, bad.stands_out, good.stands_out) == ("bad", 1, True, False)
    assert not any(machine.stands_out for machine in compare_machines([("a", 1, 2, 2), ("b", 1, 2, 0)]))


def test_the_api_is_described_without_outside_files(world):
    page = Person(world).get("/docs")
    assert "/api/v1/repos/{owner}/{repo}/pulls/{number}" in words(page) and "head_sha" in page.text
    assert not re.search(r'(?:src|href)="(?:https?:)?//', page.text)
