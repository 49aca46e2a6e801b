"""Plays a workflow run: its jobs start, end and are rerun, and GitHub's webhooks follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from app.cli.demo.github.hub import Hub
from app.cli.demo.github.state import Job, Repository, Run

PASSING_OUTPUT = "Done."


@dataclass(frozen=True)
class Workflow:
    hub: Hub
    repo: Repository
    run: Run

    def job(self, name: str) -> Job:
        named = [job for job in self.run.latest_jobs if job.name == name]
        return next((job for job in named if job.status != "completed"), named[0])

    def queue(self, *names: str, status: str = "queued") -> "Workflow":
        with self.hub.lock:
            now = self.hub.tick()
            for name in names:
                self.run.jobs.append(job := Job(self.hub.next_id(), name, self.run.attempt, now, status))
                self._tell_job(job)
        return self

    def start(self, name: str, runner: str | None = None) -> Job:
        with self.hub.lock:
            job = self.job(name)
            if job.status != "in_progress":
                job.status, job.started_at = "in_progress", self.hub.tick()
                job.runner = runner or f"GitHub Actions {job.id}"
                self._tell_job(job)
            if self.run.status != "in_progress":
                self.set_status("in_progress")
            return job

    def succeed(self, *names: str, output: str = PASSING_OUTPUT, runner: str | None = None) -> "Workflow":
        for name in names or [job.name for job in self.run.latest_jobs if job.status != "completed"]:
            self.end(name, "success", [("Build", "success")], self.log_of(output), runner=runner)
        return self

    def fail(
        self, name: str, output: str | None, step: str = "Build", skipped: Sequence[str] = (), runner: str | None = None
    ) -> "Workflow":
        """With no output, the job has no log."""
        ending = "##[error]Process completed with exit code 1."
        log = None if output is None else self.log_of(f"{output.rstrip()}\n{ending}")
        steps: list[tuple[str, str | None]] = [(step, "failure"), *((later, "skipped") for later in skipped)]
        return self.end(name, "failure", steps, log, [ending.removeprefix("##[error]")], runner)

    def cancel(self, name: str, why: str = "The operation was canceled.") -> "Workflow":
        log = self.log_of("Running...\n##[error]The operation was canceled.")
        return self.end(name, "cancelled", [("Build", "cancelled")], log, [why])

    def end(
        self,
        name: str,
        conclusion: str,
        steps: Sequence[tuple[str, str | None]] = (),
        log: bytes | None = None,
        annotations: Sequence[str] = (),
        runner: str | None = None,
    ) -> "Workflow":
        with self.hub.lock:
            job = self.start(name, runner)
            job.status, job.conclusion, job.completed_at = "completed", conclusion, self.hub.tick()
            job.steps, job.log, job.annotations = [("Set up job", "success"), *steps], log, list(annotations)
            self._tell_job(job)
            self._end_if_done()
        return self

    def allow_to_fail(self, name: str) -> "Workflow":
        self.job(name).decides_run = False
        return self

    def cancel_unstarted(self, name: str) -> "Workflow":
        with self.hub.lock:
            job = self.job(name)
            job.status, job.conclusion, job.completed_at = "completed", "cancelled", self.hub.tick()
            self._tell_job(job)
            self._end_if_done()
        return self

    def publish_report(self, name: str, conclusion: str) -> "Workflow":
        """A step creates a check run. It is listed among the jobs, but has no event of theirs."""
        with self.hub.lock:
            now, attempt = self.hub.tick(), self.run.attempt
            report = Job(self.hub.next_id(), name, attempt, now, "completed", conclusion, now, now)
            self.run.jobs.append(replace(report, labels=(), decides_run=False))
        return self

    def rerun(self, *names: str, instead_of: str | None = None) -> "Workflow":
        """Every other job is carried into the new attempt under a new id, with its old times.

        `instead_of` is a job whose matrix had not been expanded.
        """
        with self.hub.lock:
            others = [job for job in self.run.latest_jobs if job.name not in (*names, instead_of)]
            now = self.hub.tick()
            self.run.attempt += 1
            self.set_status("queued")
            for job in others:
                self.run.jobs.append(
                    copy := replace(job, id=self.hub.next_id(), attempt=self.run.attempt, created_at=now)
                )
                self._tell_job(copy)
        return self.queue(*names)

    def set_status(self, status: str, conclusion: str | None = None) -> "Workflow":
        with self.hub.lock:
            run = self.run
            run.status, run.conclusion, run.updated_at = status, conclusion, self.hub.tick()
            # GitHub does not announce a rerun until it starts.
            if status != "queued" or run.attempt == 1:
                action = "requested" if status == "queued" else status
                shape = self.hub.shapes.run(self.repo, run)
                self.hub.emit(self.repo, "workflow_run", action, workflow=None, workflow_run=shape)
        return self

    def _end_if_done(self) -> None:
        if all(job.conclusion for job in self.run.latest_jobs):
            conclusions = [job.conclusion for job in self.run.latest_jobs if job.decides_run]
            worst = next((c for c in ("failure", "timed_out", "cancelled") if c in conclusions), "success")
            self.set_status("completed", worst)

    def _tell_job(self, job: Job) -> None:
        self.hub.emit(self.repo, "workflow_job", job.status, workflow_job=self.hub.shapes.job(self.repo, self.run, job))

    def log_of(self, output: str) -> bytes:
        run, base = self.run, self.run.merged_into
        checked_out = f"Merge {run.commit.sha} into {base.sha}" if base else run.commit.message.partition("\n")[0]
        lines = [
            "Current runner version: '2.328.0'",
            "##[group]Run actions/checkout@v4",
            "##[endgroup]",
            f"HEAD is now at {run.commit.sha[:7]} {checked_out}",
            "##[group]Run ./ci/run.sh",
            "\x1b[36;1m./ci/run.sh\x1b[0m",
            "shell: /usr/bin/bash -e {0}",
            "##[endgroup]",
            *output.split("\n"),
            "Post job cleanup.",
            "Cleaning up orphan processes",
        ]
        time = self.hub.clock.now().strftime("%Y-%m-%dT%H:%M:%S.%f0Z")
        return ("\ufeff" + "".join(f"{time} {line}\n" for line in lines)).encode()
