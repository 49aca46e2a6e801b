"""Which buttons a visitor is shown. This only spares people a refusal: each command checks its own rights."""

from dataclasses import dataclass

from app.builds.subjects import Subject
from app.triage.assessment import FailedJob
from app.web.access import RepositoryView


@dataclass(frozen=True)
class Offers:
    view: RepositoryView
    subject: Subject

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
        has_right = self.view.is_writer or job.is_worth_a_rerun
        return self.act and has_right and job.can_be_rerun and not self.view.project.shadow
