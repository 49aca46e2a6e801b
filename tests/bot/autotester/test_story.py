from app.cli.demo.provider_samples import MISSING_REF
from tests.bot.autotester.bench import RETEST, Bench
from tests.bot.rendered import Rendered
from tests.web.browsing import words


def test_from_a_job_that_never_starts_to_merge_by_hand(on_each_database):
    world = on_each_database
    bench = Bench(world, ["cuda11", "gcc9", "gcc12", "clang17", "rocm5", "intel19"])
    cuda, *others = bench.jobs
    cuda.why = "There are no nodes with the label 'weaver'"
    pull = bench.open(fork=True)
    web = world.hub.shapes.web
    assert cuda.queued[0].parameters == {
        "SOURCE_REPO": f"{web}/maintainer/fork",
        "SOURCE_BRANCH": "change-1",
        "SOURCE_SHA": pull.sha,
        "TARGET": f"{web}/{bench.repo.state.full_name} main",
        "TARGET_SHA": bench.repo.state.branches["main"].sha,
        "PULLREQUESTNUM": "1",
        "LABELS": "",
    }

    siblings = [job.start() for job in others]
    world.wait(minutes=58)
    assert "Running: `PR/gcc9`, [build 1]" in world.comment(pull) and f"SOURCE_SHA = {pull.sha}" in world.comment(pull)
    assert (bench.status(pull), world.jobs(pull)) == ("pending", {})
    page = words(world.client.get(f"/repos/{bench.repo.state.full_name}/pulls/1"))
    assert "AutoTester Round 1 The jobs are running." in page and "PR/cuda11 queued PR/gcc9 running" in page
    world.wait(minutes=5)
    assert (cuda.queued, [build.result for build in siblings]) == ([], ["ABORTED"] * 5)
    assert (bench.status(pull), world.verdict(pull)) == ("error", "infra tentative")
    assert cuda.why in world.comment(pull) and "tried again at" in world.comment(pull)

    pull.label("maintainer", RETEST)
    world.settle()
    assert pull.state.labels == []
    bench.run("".join(f"step {number}\n" for number in range(200)) + MISSING_REF)
    assert world.verdict(pull, "PR/intel19") == "infra tentative"
    comment = world.comment(pull)
    assert comment.count("✅ Passed") == 5 and "None of these failures appear to be your fault" in comment
    folded = comment.partition("The last 100 console lines of <code>PR/intel19</code>")[2]
    assert "not something we can merge" in folded and "step 104\n" in folded and "step 103\n" not in folded
    assert {"details", "pre", "li"} <= Rendered(comment).tags

    pull.label("maintainer", RETEST)
    world.settle()
    bench.run()
    assert bench.status(pull) == "success"
    assert "tested, but not approved" in world.comment(pull)
    pull.review("reviewer")
    assert "tested, and approved by `reviewer`. **It must be merged by hand**" in world.comment(pull)

    world.wait(days=1)
    assert [len(job.builds) for job in bench.jobs] == [3] * 6
    assert (len(pull.state.comments), pull.state.state) == (1, "open")
