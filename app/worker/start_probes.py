"""Starts the probes that a commit's findings propose."""

from collections.abc import Callable

from app.builds.project import Project
from app.probes.planning import plan
from app.probes.queueing import ProbeWork, watch_probes
from app.triage.assessment import Assessment
from app.triage.probe_candidates import proposals_of

HANDLERS: dict[str, Callable[[Project, str], None]] = {ProbeWork.WATCH: watch_probes}


def plan_probes(project: Project, assessment: Assessment) -> bool:
    """Return whether anything changed."""
    return plan(project, assessment.subject, proposals_of(project, assessment.subject, assessment.jobs))
