"""A pull request adds or changes a test, and its CI passes."""

from app.cli.demo.github.people import PullRequest
from benchmarks.probe_trials.bench import Bench, expect
from benchmarks.probe_trials.samples import GOOGLETEST, Edit, Sample, pytest_suite
from examples.loop import comment_on

ANSWER = "runs at the head"
# The kernel is slower than this in about 3% of runs.
SLEEP_FOR_SYNC = Edit("tests/kernels_test.cpp", "check(cudaStreamSynchronize(stream));", "usleep(100'000);")
SOUND_TEST = """TEST(Kernels, AmplifyOne) {
    float* value = upload({1});
    amplify(value, 1);
    EXPECT_EQ(download(value, 1)[0], 2);
}"""


def race(bench: Bench) -> str:
    sample = Sample(bench.loop, GOOGLETEST, "[probes.stress]")
    pull = sample.propose("Do not block on the stream", SLEEP_FOR_SYNC)
    bench.start_agent(sample)
    sample.check(pull, passes=True)
    answer = expect(bench.line_with(pull, ANSWER), "Kernels.SlowAnswer", "of 200 runs at the head and 0 of 200")
    # The first failure.
    expect(comment_on(pull), "Expected equality")
    return answer


def polluted(bench: Bench) -> str:
    """In the file's own order it runs before its polluter."""
    pull = _add_test(bench, "assert amplified([1, 2]) == [2, 4]", runs=50)
    return expect(bench.line_with(pull, ANSWER), "After `tests/test_cupy.py::test_set_gain`, the test failed")


def sound_cpp(bench: Bench) -> str:
    sample = Sample(bench.loop, GOOGLETEST, "[probes.stress]")
    later = "TEST(Kernels, Transpose)"
    pull = sample.propose("Test one value", Edit("tests/kernels_test.cpp", later, f"{SOUND_TEST}\n\n{later}"))
    bench.start_agent(sample)
    sample.check(pull, passes=True)
    return expect(
        _not_accused(bench, pull), "failed 0 of 200", "did not run at the base", "rules out a failure rate of 1.5%"
    )


def sound_python(bench: Bench) -> str:
    """It runs after the polluter in every shuffle, but does not depend on what that changes."""
    pull = _add_test(bench, "assert len(set(amplified([7] * 3000))) == 1", runs=20)
    return expect(_not_accused(bench, pull), "failed 0 of 20", "0 of 20 shuffled")


def _not_accused(bench: Bench, pull: PullRequest) -> str:
    # A clean result makes a comment only for someone who asks.
    pull.comment("maintainer", "/ci stress")
    answer = bench.line_with(pull, ANSWER)
    expect(comment_on(pull), "All green")
    return answer


def _add_test(bench: Bench, body: str, runs: int) -> PullRequest:
    sample = Sample(bench.loop, pytest_suite("test_cupy.py"), f"[probes.stress]\nruns = {runs}")
    later = "def test_block_sums"
    pull = sample.propose(
        "Test amplify", Edit("tests/test_cupy.py", later, f"def test_new():\n    {body}\n\n\n{later}")
    )
    bench.start_agent(sample)
    sample.check(pull, passes=True)
    return pull
