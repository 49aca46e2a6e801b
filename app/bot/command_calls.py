"""A command as it is carried out: who gave it, and which jobs it names."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from app.bot.command_parsing import Refusal, quoted
from app.bot.tables import Command
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.triage.assessment import Assessment, FailedJob


@dataclass(frozen=True)
class Call:
    project: Project
    session: Session
    command: Command
    assessment: Assessment
    is_writer: bool

    @property
    def pull(self) -> Pull | None:
        return self.assessment.subject.pull

    def require_writer_or_author(self) -> None:
        if self.is_writer:
            return
        if self.pull is None:
            raise Refusal("Only people with write access can do that.")
        if self.pull.author.lower() != self.command.login.lower():
            raise Refusal("Only the pull request's author and people with write access can do that.")

    def require_current_commit(self) -> None:
        if self.command.sha not in (None, self.assessment.subject.sha):
            raise Refusal("A newer commit has been pushed since, so this was meant for an outdated one.")


def jobs_named(assessment: Assessment, name: str) -> list[FailedJob]:
    """GitHub's page shows a job as "workflow / name", so that is accepted too."""

    def names(job: FailedJob) -> tuple[str, str]:
        return job.name, f"{job.last_failure.run.workflow} / {job.name}"

    exact = [job for job in assessment.jobs if name in names(job)]
    return exact or [job for job in assessment.jobs if name.casefold() in map(str.casefold, names(job))]


def no_such_job(assessment: Assessment, name: str) -> Refusal:
    names = list(dict.fromkeys(quoted(job.name) for job in assessment.jobs if job.is_red))
    failing = f" Failing now: {', '.join(names[:5])}{', and more' if len(names) > 5 else ''}." if names else ""
    return Refusal(f"No job called {quoted(name)} is failing on this commit.{failing}")
