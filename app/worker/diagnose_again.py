"""Diagnoses again what an earlier release diagnosed, from the log store alone."""

import logging
from dataclasses import replace

import sqlalchemy as sa

from app.builds import unknown_findings
from app.builds.download_log import stored_log
from app.builds.finding_tables import StoredDiagnosis
from app.builds.project import Project
from app.builds.tables import Execution
from app.core.errors import Postponed
from app.core.log_blocks import PackedLog, read_lines
from app.worker.diagnose import diagnose_stored, last_pass_on_base, led_by_notes
from classifiers.models import Diagnosis, Finding
from classifiers.signatures import VERSION

# For a query on StoredDiagnosis.
IS_OUTDATED = sa.func.coalesce(StoredDiagnosis.signature_version, 0) < VERSION

log = logging.getLogger(__name__)


def reread(project: Project, execution: Execution, old: list[Finding]) -> Diagnosis | None:
    """None if its log is gone or cannot be diagnosed. A store that is down raises, so that the task is tried again."""
    if (packed := _kept_log(project, execution)) is None:
        return None
    passing = last_pass_on_base(project, execution)
    baseline = _kept_log(project, passing) if passing else None
    try:
        diagnosis = diagnose_stored(project, packed, baseline)
        if diagnosis.findings[0].generic and (notes := _notes(project, packed, old)):
            diagnosis = led_by_notes(project, diagnosis, notes, packed)
    except Postponed:
        raise
    except Exception:
        log.exception("Could not read the log of %s again", execution.url)
        return None
    # What CI said beside the log cannot be asked for again.
    return replace(diagnosis, findings=(*diagnosis.findings, *filter(unknown_findings.is_beside_the_log, old)))


def _kept_log(project: Project, execution: Execution) -> PackedLog | None:
    if (packed := stored_log(project, execution)) is None or not packed.lines:
        return None
    try:
        project.services.logs.get_range(packed.key, 0, 1)
    except FileNotFoundError:
        return None
    return packed


def _notes(project: Project, packed: PackedLog, old: list[Finding]) -> bytes:
    """The end of the log, from the first finding that was read as a note. Only those have an excerpt of one line."""
    told = [f.line for f in old if f.rule and f.excerpt.first_line == f.excerpt.last_line == f.line]
    lines = read_lines(project.services.logs, packed, min(told), packed.lines) if told else []
    return b"".join(line + b"\n" for line in lines)
