"""What a trial is given, and how it reads citriage's answer: from the pull request's comment."""

from dataclasses import dataclass

from app.cli.demo.github.people import PullRequest
from benchmarks.probe_trials.samples import Sample, TrialError
from examples.loop import Loop, comment_on


@dataclass(frozen=True)
class Bench:
    loop: Loop
    wrapper: str
    launcher: str = ""

    def start_agent(self, *samples: Sample) -> None:
        self.loop.start_agent([sample.name for sample in samples], self.wrapper, self.launcher)

    def line_with(self, pull: PullRequest, *words: str) -> str:
        """Waits for a line of the comment that has any of them."""

        def line() -> str:
            return next((line for line in comment_on(pull).splitlines() if any(word in line for word in words)), "")

        self.loop.wait_until(line)
        return line().strip("- ")

    def verdict(self, pull: PullRequest) -> str:
        """Once no probe is under way."""
        self.loop.wait_until(lambda: self.loop.job(pull).get("standing", "checking") != "checking")
        return "{verdict} {standing}".format(**self.loop.job(pull))


def expect(answer: str, *words: str) -> str:
    if missing := [word for word in words if word not in answer]:
        raise TrialError(f"Expected {missing[0]!r} in: {answer}")
    return answer
