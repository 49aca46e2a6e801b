"""The tools' facts from the service's stored verdicts, with one visitor's rights."""

from dataclasses import dataclass

from app.bot.tables import Command, Origin
from app.builds.project import Project
from app.builds.pulls import fetch_pull
from app.builds.services import Services
from app.builds.snapshot import Snapshot
from app.builds.subjects import Subject
from app.builds.tables import Commit
from app.core.errors import UserError
from app.triage.stored_verdicts import assess
from app.web.agents.outcome import Outcome, Triage
from app.web.agents.source import Target, diagnose_own_log, require_commit
from app.web.api.access import is_writer, readable_project
from app.web.api.commands import give_command, ready_to_act
from app.web.api.rights import Rights
from app.web.api.verdicts import commit_subject, head_subject
from app.web.api.visitors import Visitor
from app.web.concurrency_limits import SCANS
from app.worker.commit_context import context_of
from classifiers.models import Diagnosis


@dataclass(frozen=True)
class FromService:
    services: Services
    visitor: Visitor
    rights: Rights

    def open(self, repository: str) -> tuple[Project, bool]:
        if not repository:
            raise UserError("Give the repository as OWNER/REPO. The service cannot see your checkout.")
        owner, _, name = repository.partition("/")
        project = readable_project(owner, name, self.services, self.visitor, self.rights)
        return project, is_writer(project, self.visitor, self.rights)

    def triage(self, target: Target) -> Triage:
        project, may_write = self.open(target.repository)
        triage = _triage(project, _subject(project, target), may_write)
        # The webhook of a push may be on its way. A stranger cannot spend GitHub's rate limit on asking.
        is_in_doubt = triage.outcome in (Outcome.PASSED, Outcome.EXCUSED) and self.visitor.login
        if is_in_doubt and target.pull and fetch_pull(project, target.pull).head_sha != triage.summary.sha:
            return _triage(project, _subject(project, target), may_write)
        return triage

    def command(self, target: Target, text: str) -> tuple[Command, Triage]:
        project, may_write = ready_to_act(self.open(target.repository)[0], self.visitor, self.rights)
        subject = _subject(project, target)
        command = give_command(project, assess(project, subject), text, Origin.API, self.visitor.login, may_write)
        return command, Triage.of(project, assess(project, subject), may_write)

    def gather_tests(self, project: Project) -> str:
        return ""

    def diagnose(self, path: str, text: str) -> Diagnosis:
        if path:
            raise UserError("The service cannot read your files. Send the log as `text`, or run `citriage classify`.")
        with SCANS.take():
            return diagnose_own_log(text, self.services.settings.max_log_bytes, self.services.processes)


def _subject(project: Project, target: Target) -> Subject:
    if not (target.pull or target.commit):
        raise UserError("Give a pull request's number as `pull`, or a full SHA as `commit`.")
    subject = head_subject(project, target.pull) if target.pull else commit_subject(project, target.commit)
    require_commit(target, subject.sha)
    return subject


def _triage(project: Project, subject: Subject, may_write: bool) -> Triage:
    assessment = assess(project, subject)
    snapshot = assessment.snapshot
    # The worker does not list the CI of a commit that has not failed, so a lost webhook could hide a failure there.
    if snapshot.finished and not _is_listed(project, snapshot, subject.sha):
        context_of(project, subject.sha)
        assessment = assess(project, subject)
    return Triage.of(project, assessment, may_write)


def _is_listed(project: Project, snapshot: Snapshot, sha: str) -> bool:
    with project.read() as session:
        return session.get_one(Commit, (project.id, sha)).is_listed and all(run.is_listed for run in snapshot.runs)
