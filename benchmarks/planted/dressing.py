"""Dresses a command's output as it would arrive from CI."""

import random
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from benchmarks.planted import noise
from benchmarks.planted.ci_marks import CI_SYSTEMS
from benchmarks.planted.job import Job, Line
from benchmarks.planted.prefixes import PREFIXES

# The rest of the cases have CI marks only, or nothing.
_DRESSED_SHARE = 0.5
_CI_WEIGHTS = {"actions": 7, "jenkins": 3, "gitlab": 3, "buildkite": 3, "none": 4}


@dataclass(frozen=True)
class Dress:
    ci: str
    wrapper: str | None = None
    harmless_errors: bool = False
    interleaved: bool = False
    clean_up: bool = False

    def names(self) -> list[str]:
        noises = {"harmless errors": self.harmless_errors, "interleaved": self.interleaved, "clean-up": self.clean_up}
        names = [self.ci, self.wrapper, *(name for name, chosen in noises.items() if chosen)]
        return [name for name in names if name and name != "none"]

    def elsewhere(self, rng: random.Random) -> "Dress":
        """The same job on another CI system. Without one, nothing says where a checkout begins, so it stays so."""
        others = [name for name in _CI_WEIGHTS if name not in (self.ci, "none")]
        return self if self.ci == "none" else replace(self, ci=rng.choice(others))


def choose_dress(wrappers: tuple[str, ...], rng: random.Random) -> Dress:
    ci = rng.choices(list(_CI_WEIGHTS), list(_CI_WEIGHTS.values()))[0]
    if rng.random() >= _DRESSED_SHARE:
        return Dress(ci)
    wrapper = rng.choice(wrappers) if wrappers and rng.random() < 0.6 else None
    return Dress(ci, wrapper, rng.random() < 0.5, rng.random() < 0.2, rng.random() < 0.5)


def dress(job: Job, chosen: Dress, folder: str, rewrites: Mapping[str, str]) -> list[Line]:
    """`folder` is where the command really ran. The log shows the CI system's usual folder instead."""
    system = CI_SYSTEMS[chosen.ci]
    workspace = system.workspace.format(name=job.project, number=job.rng.randint(2, 900))
    for pattern, shown in {re.escape(folder): workspace, **rewrites}.items():
        lines = [Line(re.sub(pattern, shown, line.text), line.role) for line in job.lines]
        job = replace(job, lines=lines, command=re.sub(pattern, shown, job.command))
    if chosen.harmless_errors:
        job = replace(job, lines=noise.harmless_errors(job.rng) + job.lines)
    if chosen.wrapper:
        job = PREFIXES[chosen.wrapper](job)
    if chosen.interleaved:
        job = replace(job, lines=noise.interleaved(job.lines, job.rng))
    return system.mark(job, workspace, noise.clean_up(job.rng) if chosen.clean_up else None)
