"""Where the comment's links into the dashboard lead. Opening one changes nothing: it shows a button."""

from dataclasses import dataclass

from app.bot.summary import Summary
from app.builds.project import Project
from app.triage.assessment import FailedJob


@dataclass(frozen=True)
class Links:
    root: str
    summary: Summary

    @property
    def page(self) -> str:
        number = self.summary.pull_number
        return f"{self.root}/pulls/{number}" if number else f"{self.root}/commits/{self.summary.sha}"

    def diagnosis(self, job: FailedJob) -> str:
        path = f"jobs/{job.failures[0].execution_id}"
        return f"{self.page if self.summary.pull_number else self.root}/{path}"

    def rerun(self, job: FailedJob) -> str | None:
        return f"{self.page}/rerun?job={job.last_failure.id}" if job.can_be_rerun else None

    @property
    def rerun_flaky(self) -> str | None:
        is_useful = any(job.can_be_rerun and job.is_worth_a_rerun for job in self.summary.jobs)
        return f"{self.page}/rerun?commit={self.summary.sha[:12]}" if is_useful else None

    def button(self, path: str) -> str | None:
        """Only a pull request has buttons other than reruns."""
        return f"{self.page}/{path}" if self.summary.pull_number else None


def links_for(project: Project, summary: Summary) -> Links | None:
    address = project.services.settings.public_url
    return Links(f"{address}/repos/{project.repository.full_name}", summary) if address else None
