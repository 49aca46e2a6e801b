"""Which buttons a visitor is shown. This only spares people a refusal: each command checks its own rights."""

from dataclasses import dataclass, field

from app.builds.outdated_runs import why_outdated
from app.builds.subjects import Subject
from app.triage.assessment import FailedJob
from app.triage.probe_candidates import proposals_of
from app.web.access import RepositoryView


@dataclass(frozen=True)
class Offers:
    view: RepositoryView
    subject: Subject
    _obstacles: dict[int, str | None] = field(default_factory=dict)

    @property
    def manage(self) -> bool:
        """Someone who is not signed in may turn out to be the author."""
        login, pull = self.view.visitor.login, self.subject.pull
        return pull is not None and (self.view.is_writer or login is None or login.lower() == pull.author.lower())

    @property
    def act(self) -> bool:
        pull = self.subject.pull
        return self.manage and pull is not None and pull.is_open and pull.head_sha == self.subject.sha

    @property
    def override(self) -> bool:
        return self.act and self.view.is_writer

    def rerun(self, job: FailedJob) -> bool:
        if not job.can_be_rerun or self.view.project.shadow:
            return False
        if self.subject.pull:
            return self.act and (self.view.is_writer or job.is_worth_a_rerun)
        may_be_writer = self.view.is_writer or (self.view.visitor.login is None and job.is_worth_a_rerun)
        return may_be_writer and not self.obstacle(job)

    def long_probes(self, job: FailedJob) -> list[str]:
        """Each has a button of its own."""
        project, may_be_writer = self.view.project, self.view.is_writer or self.view.visitor.login is None
        if self.subject.pull and not self.act:
            return []
        names = dict.fromkeys(proposal.probe_name for proposal in proposals_of(project, self.subject, [job]))
        return [
            name for name in names if project.options.probes.long_probe(name) and (may_be_writer or name != "bisect")
        ]

    def obstacle(self, job: FailedJob) -> str | None:
        """Why nobody can rerun this job of a branch or a merge queue."""
        run, project = job.attempts.latest.run, self.view.project
        if self.subject.pull is None and run.id not in self._obstacles:
            with project.read() as session:
                self._obstacles[run.id] = why_outdated(project, session, run)
        return self._obstacles.get(run.id)
