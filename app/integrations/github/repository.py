"""The endpoints of one repository."""

import base64
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import quote

from app.core.errors import RemoteError
from app.integrations.github import payloads
from app.integrations.github.connection import Connection
from app.integrations.github.payloads import P, parse

# GitHub lists no more files than this, and does not say when it stopped.
MAX_PULL_FILES = 3000
MAX_COMPARED_FILES = 300


class RepositoryApi:
    def __init__(self, connection: Connection, full_name: str) -> None:
        self.connection = connection
        self.path = f"/repos/{quote(full_name)}"

    def details(self) -> payloads.Repository:
        return self._get(payloads.Repository, "")

    def file(self, path: str, sha: str | None = None) -> bytes | None:
        """A file at a commit or on the default branch, or None if there is none."""
        try:
            reply = self.connection.get(f"{self.path}/contents/{quote(path)}", **({"ref": sha} if sha else {}))
        except RemoteError as error:
            if error.status == 404:
                return None
            raise
        if not isinstance(reply, dict) or reply.get("encoding") != "base64":
            raise RemoteError("it is a folder, or a file too large to read", 422)
        return base64.b64decode(reply["content"])

    def can_write(self, login: str) -> bool:
        try:
            reply = self.connection.get(f"{self.path}/collaborators/{quote(login, safe='')}/permission")
        except RemoteError as error:
            if error.status == 404:
                return False
            raise
        return reply.get("permission") in ("admin", "write")

    def pull(self, number: int) -> payloads.PullRequest:
        return self._get(payloads.PullRequest, f"/pulls/{number}")

    def pulls(self, **filters: str) -> Iterator[payloads.PullRequest]:
        return self._each(payloads.PullRequest, "/pulls", **filters)

    def pulls_of_commit(self, sha: str) -> Iterator[payloads.PullRequest]:
        """For a commit of the default branch: the merged one that brought it."""
        return self._each(payloads.PullRequest, f"/commits/{sha}/pulls")

    def pull_files(self, number: int) -> list[payloads.ChangedFile]:
        return list(self._each(payloads.ChangedFile, f"/pulls/{number}/files"))

    def reviews(self, number: int) -> Iterator[payloads.Review]:
        return self._each(payloads.Review, f"/pulls/{number}/reviews")

    def compare(self, base: str, head: str) -> payloads.Comparison:
        # Asked for without paging, it has up to 250 commits.
        return self._get(payloads.Comparison, f"/compare/{quote(base)}...{quote(head)}")

    def remove_label(self, number: int, label: str) -> None:
        self._delete(f"/issues/{number}/labels/{quote(label, safe='')}")

    def run(self, run_id: str) -> payloads.Run:
        return self._get(payloads.Run, f"/actions/runs/{run_id}")

    def runs(self, **filters: str) -> Iterator[payloads.Run]:
        return self._each(payloads.Run, "/actions/runs", "workflow_runs", **filters)

    def jobs(self, run_id: str) -> Iterator[payloads.Job]:
        return self._each(payloads.Job, f"/actions/runs/{run_id}/jobs", "jobs", filter="all")

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None:
        self.connection.download(f"{self.path}/actions/jobs/{job_id}/logs", file, max_bytes)

    def rerun_job(self, job_id: str) -> None:
        self.connection.send("POST", f"{self.path}/actions/jobs/{job_id}/rerun")

    def rerun_failed_jobs(self, run_id: str) -> None:
        self.connection.send("POST", f"{self.path}/actions/runs/{run_id}/rerun-failed-jobs")

    def comments(self, number: int) -> Iterator[payloads.Comment]:
        return self._each(payloads.Comment, f"/issues/{number}/comments")

    def create_comment(self, number: int, body: str) -> payloads.Comment:
        reply = self.connection.send("POST", f"{self.path}/issues/{number}/comments", {"body": body})
        return parse(payloads.Comment, reply)

    def edit_comment(self, comment_id: int, body: str) -> None:
        self.connection.send("PATCH", f"{self.path}/issues/comments/{comment_id}", {"body": body})

    def delete_comment(self, comment_id: int) -> None:
        self._delete(f"/issues/comments/{comment_id}")

    def react(self, comment_id: int, content: str) -> None:
        # GitHub keeps one reaction of a kind per account, so a repeat does no harm.
        path = f"{self.path}/issues/comments/{comment_id}/reactions"
        self.connection.send("POST", path, {"content": content}, repeatable=True)

    def check_runs(self, sha: str, name: str) -> Iterator[payloads.CheckRun]:
        return self._each(payloads.CheckRun, f"/commits/{sha}/check-runs", "check_runs", check_name=name, filter="all")

    def suite_check_runs(self, suite_id: str) -> Iterator[payloads.CheckRun]:
        return self._each(payloads.CheckRun, f"/check-suites/{suite_id}/check-runs", "check_runs")

    def annotations(self, check_run_id: int | str) -> Iterator[payloads.Annotation]:
        return self._each(payloads.Annotation, f"/check-runs/{check_run_id}/annotations")

    def create_check_run(self, body: dict[str, Any]) -> payloads.CheckRun:
        return parse(payloads.CheckRun, self.connection.send("POST", f"{self.path}/check-runs", body))

    def update_check_run(self, check_run_id: int, body: dict[str, Any]) -> None:
        # Annotations are appended, so an update that has some must not be repeated blindly.
        repeatable = not body["output"].get("annotations")
        self.connection.send("PATCH", f"{self.path}/check-runs/{check_run_id}", body, repeatable=repeatable)

    def _get(self, model: type[P], path: str, **params: Any) -> P:
        return parse(model, self.connection.get(self.path + path, **params))

    def _each(self, model: type[P], path: str, wrapper: str | None = None, **params: Any) -> Iterator[P]:
        return (parse(model, item) for item in self.connection.each(self.path + path, wrapper, **params))

    def _delete(self, path: str) -> None:
        try:
            self.connection.send("DELETE", self.path + path)
        except RemoteError as error:
            if error.status != 404:
                raise
