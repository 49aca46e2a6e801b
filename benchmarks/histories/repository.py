"""Plays a history's steps on the GitHub stand-in, and keeps track of which commit has which fault."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Protocol

from app.cli.demo.github.people import PullRequest, Repo
from app.cli.demo.github.state import Commit
from app.cli.demo.github.workflows import Workflow
from benchmarks.histories.ci import Build, Surroundings, run_jobs
from benchmarks.histories.steps import JOBS, RUNNERS, Action, Fault, History, Step

AUTHORS = 6
# How often someone reruns what failed, the first time and the second.
RERUNS = (0.7, 0.4)
# How often main's run is still going when the next step begins, and a commit moves tests between shards.
SLOW_BASE, REBALANCING = 0.2, 0.15
# An outage or a full disk lasts up to this many steps.
LONGEST_TROUBLE = 4


class Time(Protocol):
    def __call__(self, passing: timedelta) -> None: ...


@dataclass
class Change:
    adds: list[Fault] = field(default_factory=list)
    removes: list[Fault] = field(default_factory=list)
    rebalances: bool = False


@dataclass
class Proposal:
    """A pull request's head, or a merge queue's commit."""

    name: str
    sha: str
    pull: PullRequest | None
    builds: list[Build] = field(default_factory=list)


class Repository:
    def __init__(self, repo: Repo, history: History, pass_time: Time) -> None:
        self._repo, self.history, self._pass_time = repo, history, pass_time
        self._changes: dict[Commit, Change] = defaultdict(Change, {self._main: Change(list(history.flakes))})
        self._pulls: dict[int, PullRequest] = {}
        self._proposals: dict[str, Proposal] = {}
        self._merged: list[Commit] = []
        self._reverted: list[Commit] = []
        self._around, self._outage_ends, self._sickness_ends = Surroundings(), 0, 0
        self._unfinished: list[tuple[Build, random.Random]] = []

    @property
    def on_main(self) -> list[Fault]:
        return self._faults(self._main.ancestry()[::-1])

    @property
    def live_proposals(self) -> list[Proposal]:
        heads = {pull.sha for pull in self._pulls.values()}
        return [proposal for proposal in self._proposals.values() if proposal.pull is None or proposal.sha in heads]

    def play(self) -> Iterator[Proposal | None]:
        """Pauses after each attempt of a run, with the proposal that it was for."""
        for step in self.history.steps:
            rng = random.Random(f"{self.history.seed} {step.id}")
            self._pass_time(timedelta(minutes=rng.choice((2, 5, 10, 30, 120))))
            self._around.is_outage &= step.id <= self._outage_ends
            self._around.sick_runner = self._around.sick_runner if step.id <= self._sickness_ends else None
            earlier, self._unfinished = self._unfinished, []
            yield from self._take(step, rng)
            for build, its_rng in earlier:
                yield from self._run(build, None, its_rng)
        for build, its_rng in self._unfinished:
            yield from self._run(build, None, its_rng)

    def _take(self, step: Step, rng: random.Random) -> Iterator[Proposal | None]:
        pull = self._pulls.get(step.pull) if step.pull is not None else None
        change = Change([step.fault] if step.fault else [], rebalances=rng.random() < REBALANCING)
        match step.action:
            case Action.LAND:
                yield from self._land(f"Change {step.id}", change, rng)
            case Action.FIX if bugs := [fault for fault in self.on_main if fault.rate == 1]:
                yield from self._land(f"Fix {step.id}", Change(removes=bugs[:1]), rng)
            case Action.REVERT if self._merged:
                self._reverted.append(culprit := self._merged.pop())
                yield from self._land(f'Revert "{culprit.message}"', Change(removes=self._changes[culprit].adds), rng)
            case Action.RELAND if self._reverted:
                culprit = self._reverted.pop()
                again = Change(self._changes[culprit].adds)
                yield from self._open(step, again, rng, title=f'Reland "{culprit.message}"')
            case Action.OPEN | Action.RELAND:
                yield from self._open(step, change, rng)
            case Action.OUTAGE:
                self._around.is_outage, self._outage_ends = True, step.id + rng.randint(1, LONGEST_TROUBLE)
            case Action.SICKNESS:
                self._around.sick_runner = rng.choice(RUNNERS)
                self._sickness_ends = step.id + rng.randint(1, LONGEST_TROUBLE)
            case _ if pull:
                yield from self._work_on(pull, step, change, rng)

    def _work_on(self, pull: PullRequest, step: Step, change: Change, rng: random.Random) -> Iterator[Proposal | None]:
        is_lowest = pull.state.base_branch == "main"
        match step.action:
            case Action.STACK:
                yield from self._open(step, change, rng, base=pull.state.branch)
            case Action.BRANCH:
                yield from self._open(step, change, rng, start=pull.state.head)
            case Action.PUSH | Action.MEND:
                change.removes = self._brought(pull) if step.action == Action.MEND else []
                self._changes[pull.push(_files(change)).state.head] = change
                yield from self._test(pull, rng)
            case Action.REBASE:
                _, before = self._repo.state.compare(pull.state.base, pull.state.head)
                copies = zip(self._own_commits(pull.rebase()), before, strict=True)
                self._changes.update({copy: self._changes[original] for copy, original in copies})
                yield from self._test(pull, rng)
            case Action.RUN_AGAIN:
                yield from self._test(pull, rng)
            case Action.ENQUEUE if is_lowest:
                base, (commit, branch) = self._main, self._repo.enqueue(pull)
                self._changes[commit] = Change(self._brought(pull))
                commit.files = _files(self._changes[commit])
                run = self._repo.start_run(*JOBS, commit=commit, branch=branch, event="merge_group")
                proposal = self._proposals[commit.sha] = Proposal(
                    f"the queue's commit of step {step.id}", commit.sha, None
                )
                yield from self._run(self._build(run, base, [commit]), proposal, rng)
            case Action.MERGE if is_lowest and step.pull is not None and not self._has_stack(pull):
                change = Change(self._brought(pull))
                self._pulls.pop(step.pull).close()
                yield from self._land(f"{pull.state.title} (#{pull.number})", change, rng)
                self._merged += [self._main] if change.adds else []

    def _land(self, message: str, change: Change, rng: random.Random) -> Iterator[Proposal | None]:
        self._changes[self._repo.push(message=message)] = change
        build = self._build(self._repo.start_run(*JOBS), self._main, [])
        if rng.random() < SLOW_BASE:
            self._unfinished.append((build, rng))
        else:
            yield from self._run(build, None, rng)

    def _open(
        self,
        step: Step,
        change: Change,
        rng: random.Random,
        title: str = "",
        base: str = "main",
        start: Commit | None = None,
    ) -> Iterator[Proposal | None]:
        author, title = f"author-{rng.randrange(AUTHORS)}", title or f"Carry out the work of step {step.id:03}"
        pull = self._pulls[step.id] = self._repo.open_pull(author, _files(change), title=title, base=base, start=start)
        self._changes[pull.state.head] = change
        yield from self._test(pull, rng)

    def _test(self, pull: PullRequest, rng: random.Random) -> Iterator[Proposal | None]:
        opened_in = next(step for step, other in self._pulls.items() if other.number == pull.number)
        proposal = self._proposals.setdefault(
            pull.sha, Proposal(f"the pull request of step {opened_in}", pull.sha, pull)
        )
        base = self._repo.state.branches[pull.state.base_branch]
        yield from self._run(self._build(pull.start_run(*JOBS), base, self._own_commits(pull)), proposal, rng)

    def _run(self, build: Build, proposal: Proposal | None, rng: random.Random) -> Iterator[Proposal | None]:
        if proposal:
            proposal.builds.append(build)
        run_jobs(build, list(JOBS), self.history, self._around, rng)
        yield proposal
        for chance in RERUNS:
            if not (jobs := build.red_jobs) or rng.random() >= chance:
                return
            self._pass_time(timedelta(minutes=rng.choice((2, 10))))
            build.workflow.rerun(*jobs)
            run_jobs(build, jobs, self.history, self._around, rng)
            yield proposal

    def _build(self, run: Workflow, base: Commit, own_commits: list[Commit]) -> Build:
        """A pull request's run tests its commits merged into its base."""
        below = base.ancestry()[::-1]
        on_base, faults = self._faults(below), self._faults(below + own_commits)
        on_main = set(self._main.ancestry())
        stacked = set(on_base) - set(self._faults([commit for commit in below if commit in on_main]))
        layout = 1 + sum(self._changes[commit].rebalances for commit in below + own_commits)
        return Build(run, faults, set(faults) - set(on_base), stacked, layout)

    def _faults(self, commits: list[Commit]) -> list[Fault]:
        faults: list[Fault] = []
        for change in (self._changes[commit] for commit in commits):
            faults = [fault for fault in dict.fromkeys(faults + change.adds) if fault not in change.removes]
        return faults

    def _own_commits(self, pull: PullRequest) -> list[Commit]:
        return self._repo.state.compare(self._repo.state.branches[pull.state.base_branch], pull.state.head)[1]

    def _brought(self, pull: PullRequest) -> list[Fault]:
        return self._faults(self._own_commits(pull))

    def _has_stack(self, pull: PullRequest) -> bool:
        return any(other.state.base_branch == pull.state.branch for other in self._pulls.values())

    @property
    def _main(self) -> Commit:
        return self._repo.state.branches["main"]


def _files(change: Change) -> dict[str, str]:
    return {fault.file: "+changed" for fault in change.adds} or {"src/change.txt": "+changed"}
