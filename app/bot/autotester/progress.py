"""What the comment says about the AutoTester."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot.autotester.rounds import rounds_of
from app.bot.autotester.tables import Build, BuildState, Cause, Inspection, Phase, Round
from app.builds.finding_tables import StoredLog
from app.builds.log_visibility import may_see_excerpts
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.tables import Execution
from app.core.log_blocks import read_lines
from app.integrations.providers.jenkins.provider import AutoTester
from classifiers.cleaning import strip_escapes

CONSOLE_LINES = 100


@dataclass(frozen=True)
class BuildLine:
    job: str
    number: int | None
    url: str
    state: BuildState
    why: str
    console: list[str]


@dataclass(frozen=True)
class Progress:
    phase: Phase
    note: str
    approver: str | None
    retry_at: datetime | None
    retest_label: str
    # Empty unless the repository has turned automerge on.
    automerge_label: str
    # Of the latest round on this commit, if there is one.
    rounds: int = 0
    cause: Cause | None = None
    vouched_by: str = ""
    parameters: tuple[tuple[str, str], ...] = ()
    builds: tuple[BuildLine, ...] = ()

    @property
    def gist(self) -> str:
        """Without what changes every minute, such as Jenkins's reasons."""
        return str(
            [self.phase, self.note, self.retry_at, self.rounds, [(b.state, len(b.console)) for b in self.builds]]
        )


def progress_of(project: Project, pull: Pull, is_writer: bool = False) -> Progress | None:
    options, shows_text = project.options, may_see_excerpts(project, AutoTester.name, is_writer)
    with project.read() as session:
        inspection = session.get(Inspection, (project.id, pull.number))
        if inspection is None or inspection.sha != pull.head_sha or inspection.phase == Phase.OFF:
            return None
        labels = options.reruns.label, options.autotester.automerge_label if options.autotester.automerge else ""
        standing = inspection.phase, inspection.note, inspection.approver, inspection.retry_at, *labels
        if not (
            rounds := [round_ for round_ in rounds_of(project, session, pull.number) if round_.sha == pull.head_sha]
        ):
            return Progress(*standing)
        latest = rounds[-1]
        builds = tuple(_line(project, session, latest, build, shows_text) for build in latest.builds)
    return Progress(*standing, len(rounds), latest.cause, latest.vouched_by, tuple(latest.parameters.items()), builds)


def _line(project: Project, session: Session, round_: Round, build: Build, shows_text: bool) -> BuildLine:
    has_console = shows_text and build.state == BuildState.FAILED and build.number
    console = _console(project, session, round_, build) if has_console else []
    why = build.why if shows_text and build.state != BuildState.STOPPED else ""
    return BuildLine(
        build.job, build.number, project.connect(AutoTester).page(build.job, build.number), build.state, why, console
    )


def _console(project: Project, session: Session, round_: Round, build: Build) -> list[str]:
    """From the stored log, which is masked."""
    query = sa.select(StoredLog).join(Execution).filter_by(repository_id=project.id, head_sha=round_.sha)
    if (stored := session.scalar(query.where(Execution.provider_id == build.execution_id))) is None:
        return []
    log = stored.packed
    try:
        lines = read_lines(project.services.logs, log, max(1, log.lines - CONSOLE_LINES + 1), log.lines)
    except OSError:
        return []
    return [strip_escapes(line).decode(errors="replace").rstrip() for line in lines]
