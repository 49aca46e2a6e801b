"""Finds the breakage of the default branch that a failure belongs to, and its bisection."""

from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.same_failure import Symptom
from app.builds.subjects import Subject
from app.probes.bisections import Breakage, bisection_of, bisections_up_to, with_culprit
from app.probes.trials import Trial
from app.triage.case import Case


class Breakages:
    def __init__(self, project: Project, session: Session, subject: Subject, as_of: datetime | None) -> None:
        self._project, self._subject = project, subject
        self._is_on = project.options.probes.bisect is not None and as_of is None
        self._bisections = cache(partial(bisections_up_to, project, session))

    def add_to(self, case: Case) -> Case:
        base = case.base
        if not (self._is_on and base and base.last_good and base.branch == self._project.repository.default_branch):
            return case
        # A landed commit's record has only the commits around it.
        bad = base.broken_since.sha if base.broken_since else self._subject.sha if case.landed else None
        if bad is None or (symptom := Symptom.of(case.finding)).error is None:
            return case
        breakage = Breakage(base.last_good.sha, bad)
        if (probe := bisection_of(symptom, self._bisections(bad))) is None:
            return replace(case, breakage=breakage)
        trials = (*case.trials, Trial(probe.name, probe.state, probe.result))
        return replace(case, breakage=with_culprit(self._project, breakage, probe, symptom), trials=trials)
