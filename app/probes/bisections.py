"""What bisections have found out about the default branch's breakages."""

from dataclasses import dataclass, replace

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.same_failure import Symptom, is_same_error
from app.probes.tables import Probe, ProbeState
from classifiers.reports.identity import identify


@dataclass(frozen=True)
class Breakage:
    """Where a failure came into the default branch. It is stored with verdicts, so rename no field."""

    # The last commit on which the job passed, and the first on which it failed this way.
    good: str
    bad: str
    culprit: str | None = None
    pull_number: int | None = None
    # Of the culprit's PR, or else of the commit.
    url: str = ""


def bisections_up_to(project: Project, session: Session, bad: str) -> list[Probe]:
    """Newest first."""
    query = sa.select(Probe).filter_by(repository_id=project.id, name="bisect")
    return list(session.scalars(query.where(Probe.params["head"].as_string() == bad).order_by(Probe.id.desc())))


def bisection_of(symptom: Symptom, bisections: list[Probe]) -> Probe | None:
    """Of a breakage's bisections, the newest that ran one of this failure's tests."""
    own = [probe for probe in bisections if identify(probe.params["test"]) in symptom.tests]
    # One that was dropped before any runner took it shows nothing, and may be asked for again.
    return next((probe for probe in own if probe.state != ProbeState.DROPPED or probe.tries), None)


def with_culprit(project: Project, breakage: Breakage, probe: Probe, symptom: Symptom) -> Breakage:
    """A runner matches failures by one line. So the culprit's output must also have the failure's own error."""
    culprit = result.culprit if (result := probe.result) else None
    if culprit is None or not any(is_same_error(symptom, seen) for seen in probe.symptoms_at("head")):
        return breakage
    page = f"pull/{probe.pull_number}" if probe.pull_number else f"commit/{culprit}"
    return replace(breakage, culprit=culprit, pull_number=probe.pull_number, url=f"{project.repository.url}/{page}")
