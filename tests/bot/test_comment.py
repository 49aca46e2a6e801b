import re
from dataclasses import replace

import pytest

from app.bot.comment import comment_body, summary_of
from app.bot.render_comment import MARKER
from app.bot.summary import Entry
from app.builds.pull_tables import Pull
from app.builds.subjects import pull_subject
from app.cli.targets import project_named
from app.triage.stored_verdicts import assess
from tests.bot.rendered import Rendered
from tests.logs import COMPILE_ERROR, CONDA, CUSPARSE, failing_test


@pytest.fixture
def pull(repo):
    return repo.open_pull()


def test_nothing_is_posted_or_even_asked_while_everything_passes(world, pull):
    pull.start_run("build", "test").succeed()
    world.settle()
    assert pull.state.comments == []
    assert world.requests("GET", "/actions/|/pulls|/compare") == []


def test_the_comment_has_the_answer_counts_and_real_failures_first(world, pull):
    run = pull.start_run("a-docs", "build", "lint", "test").fail("a-docs", CONDA).succeed("lint")
    run.fail("build", CUSPARSE, step="Compile")
    body = world.comment(pull)
    assert Rendered(body).lines[0] == f"❌ 1 failure to fix, 1 flaky · {pull.sha[:7]}"
    assert "1 legit · 1 flaky · 1 passed · 1 still running" in body
    assert body.index("cusparseScsrmm2") < body.index("probably flaky") < body.index("CondaHTTPError")
    assert re.search(rf"`build` \(\[full log\]\(\S+/job/{run.job('build').id}\)\), step `Compile`", body)
    assert "cusparseSpMM" in body


def test_blame_needs_evidence_from_the_diff_or_the_base(world, repo):
    touching = repo.open_pull(files={"src/graph.cpp": "+degree"})
    touching.start_run("build").fail("build", COMPILE_ERROR)
    other = repo.open_pull()
    other.start_run("build").fail("build", COMPILE_ERROR)
    assert f"/blob/{touching.sha}/src/graph.cpp#L12), which this change edits" in world.comment(touching)
    assert "this change" not in world.comment(other) and "passes on" not in world.comment(other)


def test_one_cause_and_one_flake_show_in_15_lines_and_200_jobs_with_10_causes_in_60(world, repo):
    def report(number):
        details = "".join(f"\nE         - row {row}" for row in range(20))
        return failing_test(f"test_{number}", f"{'ABCDEFGHIJ'[number]}Error: bad rows{details}")

    pull = repo.open_pull()
    pull.start_run("build").fail("build", COMPILE_ERROR)
    world.settle()
    names = [f"test {number}" for number in range(10)]
    run = pull.push().start_run("build", "docs", *names).succeed("build").fail("docs", CONDA).fail(names[0], report(0))
    lines = Rendered(world.comment(pull)).lines
    assert len(lines) <= 15 and lines[1].startswith("✅ This push fixed")
    assert lines[3].endswith("AError: bad rows") and lines[-3].startswith("Run it alone: pytest")

    for number, name in list(enumerate(names))[1:]:
        run.fail(name, report(number))
    world.settle()
    project = project_named(world.services, repo.state.full_name)
    summary = summary_of(project, assess(project, pull_subject(world.rows(Pull)[0])))
    sections = {verdict: [Entry(entry.jobs * 20) for entry in each] for verdict, each in summary.sections.items()}
    lines = Rendered(comment_body(project, replace(summary, sections=sections))).lines
    assert len(lines) <= 60 and sum("and 19 more" in line for line in lines) == 11


def test_a_compile_error_in_an_edited_file_is_confirmed_and_says_nothing_of_probes(world, repo):
    repo.start_run("build").succeed()
    pull = repo.open_pull(files={"src/spmm.cu": "+cusparseScsrmm2"})
    pull.start_run("build").fail("build", CUSPARSE)
    body = world.comment(pull)
    _, title, cause, *_, remedy, _ = Rendered(body).lines
    assert title.endswith("at src/spmm.cu:57, which this change edits · build · passes on main · confirmed")
    assert cause == 'src/spmm.cu(57): error: identifier "cusparseScsrmm2" is undefined'
    assert remedy == "Next: CUDA 11.0 removed it; use cusparseSpMM. This job has CUDA 12.4." and "probe" not in body


def test_a_push_is_told_what_it_fixed_and_what_is_new(world, pull):
    pull.start_run("build", "cuda", "test").fail("build", COMPILE_ERROR).fail("cuda", CUSPARSE)
    world.settle()
    pull.push().start_run("build", "cuda", "test")
    assert "fixed" not in world.comment(pull)
    run = pull.push().start_run("build", "cuda", "test").succeed("build").fail("cuda", CUSPARSE)
    run.fail("test", failing_test())
    lines = Rendered(world.comment(pull)).lines
    assert lines[1] == "✅ This push fixed graph.cpp: 'degree' was not declared in this scope."
    assert [line.partition(" failed")[0] for line in lines if "New: " in line] == ["❌ New: test_bandwidth"]
    pull.push().start_run("build", "cuda", "test").succeed()
    page = Rendered(world.comment(pull))
    assert page.lines == [f"✅ All green: this push fixed 2 failures · {pull.sha[:7]}"] and "details" not in page.tags


def test_not_your_fault_comes_with_the_jobs_still_running_and_is_withdrawn(world, pull):
    run = pull.start_run("docs", "build", "test").fail("docs", CONDA)
    assert "None of these failures appear to be your fault. 2 jobs still running." in world.comment(pull)
    world.github.misbehave("GET", f"/jobs/{run.job('build').id}/logs", status=429, headers={"Retry-After": "8"})
    run.fail("build", COMPILE_ERROR)
    assert "1 failure to fix" in world.comment(pull)
    assert sum("your fault" in version for version in world.own_comments(pull)[0].versions) == 1


def test_forty_matrix_jobs_with_one_cause_are_one_entry(world, pull):
    names = [f"build (gcc{number})" for number in range(40)]
    run = pull.start_run(*names)
    for number, name in enumerate(names):
        run.fail(name, f"/work/build-{number}/solver/{COMPILE_ERROR}")
    body = world.comment(pull)
    assert (body.count("error: 'degree'"), "40 jobs:" in body, "and 30 more" in body) == (1, True, True)


def test_two_hundred_different_failures_fit(world, pull):
    names = [f"{'長い名前' * 40} {number}" for number in range(200)]
    run = pull.start_run(*names)
    for number, name in enumerate(names):
        run.fail(name, f"{'説明' * 200}\n" * 8 + f"src/a.cpp:1:1: error: 'name{number}{'é' * 300}' was not declared")
    world.take_webhooks()
    run.set_status("completed", "failure")
    body = world.comment(pull)
    assert 10_000 < len(body.encode()) < 65_000
    assert "200 legit" in body and re.search(r"no room here for \d+ more jobs", body)
    assert len(world.check(pull.repo, pull.sha)["output"]["summary"].encode()) < 65_000


def test_a_push_resets_it_a_late_event_leaves_it_and_all_green_says_so(world, pull):
    old = pull.start_run("build", "test").fail("build", COMPILE_ERROR)
    world.settle()
    new = pull.push().start_run("build", "test")
    reset = world.comment(pull)
    assert pull.sha in reset and "No failures so far" in reset and "was not declared" not in reset
    old.fail("test", CUSPARSE)
    assert world.comment(pull) == reset
    new.succeed()
    assert "All green" in world.comment(pull)


def test_an_old_commits_failure_is_not_posted_while_the_pushs_webhook_is_late(world, pull):
    run = pull.start_run("build")
    world.settle()
    pull.push()
    world.take_webhooks()
    run.fail("build", COMPILE_ERROR)
    world.settle()
    assert pull.state.comments == []


def test_job_webhooks_alone_are_enough(world, repo):
    def only_jobs():
        world.deliver(*[webhook for webhook in world.take_webhooks() if webhook.event == "workflow_job"])

    pull = repo.open_pull(fork=True)
    pull.start_run("build").fail("build", COMPILE_ERROR)
    only_jobs()
    assert "1 legit" in world.comment(pull)
    pull.push().start_run("build").succeed()
    only_jobs()
    assert "All green" in world.comment(pull)


@pytest.mark.parametrize("app", [True, False])
def test_someone_elses_marker_does_not_make_their_comment_ours(make_world, app):
    world = make_world(app=app)
    pull = world.repository().open_pull()
    forged = pull.comment("stranger", f"{MARKER}\nAll green")
    pull.start_run("build").fail("build", COMPILE_ERROR)
    assert "1 legit" in world.comment(pull)
    assert len(forged.versions) == 1


@pytest.mark.parametrize("takes_effect", [True, False])
def test_an_unclear_answer_to_the_post_still_gives_one_comment(world, pull, takes_effect):
    world.tasks_must_succeed = False
    for number in range(120):
        pull.comment("reviewer", f"Remark {number}")
    world.github.misbehave("POST", "/comments$", takes_effect=takes_effect)
    pull.start_run("build").fail("build", COMPILE_ERROR)
    assert "1 legit" in world.comment(pull)
    assert len(world.requests("POST", "/comments$")) == (1 if takes_effect else 2)


def test_a_first_post_that_lands_after_the_second_is_removed(world, pull):
    world.tasks_must_succeed = False
    world.github.misbehave("POST", "/comments$", status=504)
    pull.start_run("build").fail("build", COMPILE_ERROR)
    pull.comment("citriage[bot]", world.comment(pull))
    world.wait(minutes=2)
    assert len(world.own_comments(pull)) == 1


def test_a_deleted_comment_comes_back_with_the_next_news(world, pull):
    run = pull.start_run("build", "docs").fail("build", COMPILE_ERROR)
    world.settle()
    pull.state.comments.clear()
    run.fail("docs", CONDA)
    assert "1 legit · 1 flaky" in world.comment(pull)


def test_names_and_log_text_stay_text(world, pull):
    hostile = "``` `@octocat` </details> [x](https://example.org/a) <img src=x> #1 www.example.org **b** ````\n# big"
    run = pull.start_run(hostile, "docs")
    run.fail(hostile, f"{hostile}\n~~~\n{COMPILE_ERROR} {hostile}", step=hostile)
    run.fail("docs", CONDA.replace("linux-64", "`[x](https://example.org/b)@octocat"))
    page = Rendered(world.comment(pull))
    assert "@octocat" in page.code
    assert not re.search(r"@|#\d|example\.org|big", page.prose)
    assert all(link.startswith(world.hub.shapes.web) for link in page.links)
    assert page.tags <= {"h3", "p", "strong", "ul", "li", "pre", "code", "a", "details", "summary"}


def test_it_names_what_waits_for_a_person_or_a_runner(world, pull):
    pull.start_run("build", "gpu-test").queue("deploy", status="waiting").fail("build", COMPILE_ERROR)
    pull.start_run(workflow="Benchmarks").set_status("completed", "action_required")
    body = world.comment(pull)
    assert re.search(r"`Benchmarks` .* awaits approval. Anyone with write access", body)
    assert re.search(r"`deploy` .* awaits approval. A required reviewer", body)
    assert "gpu-test" not in body
    world.wait(minutes=31)
    assert re.search(r"`gpu-test` .* queued for over 30 minutes. Whoever runs CI .* `linux, gpu`", world.comment(pull))


@pytest.mark.parametrize("where", ["repository", "service"])
def test_shadow_mode_judges_but_posts_and_reruns_nothing(make_world, where):
    world = make_world(shadow=where == "service")
    config = f"shadow = {str(where == 'repository').lower()}\n[reruns]\nautomatic = true"
    pull = world.repository(config=config).open_pull()
    pull.start_run("docs").fail("docs", CONDA)
    pull.label("maintainer", "AT: RETEST").comment("maintainer", "/ci rerun")
    assert world.verdict(pull) == "flaky tentative"
    assert [e.path for e in world.github.exchanges if e.method != "GET" and "access_tokens" not in e.path] == []
