"""Triages with no service: straight from GitHub, into a database that lasts as long as the command."""

import logging
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from app.bot.command_parsing import parse_request
from app.bot.tables import Command, Origin
from app.builds.project import Project
from app.builds.services import Services, open_services
from app.cli.checkout import NOT_PUSHED_YET, read_checkout
from app.cli.targets import private_copy, project_named, settings_for
from app.core.errors import Postponed, RemoteError, UserError
from app.core.scan_pool import Processes
from app.core.settings import load_settings
from app.triage.judge import derive
from app.web.agents.outcome import Triage
from app.web.agents.source import Target, diagnose_own_log, require_commit
from app.web.api.commands import give_command
from app.worker.triage_now import read_default_branch, send_reruns_now, triage_commit, triage_pull
from classifiers.models import Diagnosis


class Alone(ExitStack):
    """It connects at first use, so that diagnosing a file needs no token."""

    def __init__(self, host: str | None = None, sees_all_logs: bool = True) -> None:
        super().__init__()
        logging.basicConfig(level=logging.WARNING, format="citriage: %(message)s")
        self._host, self._sees_all_logs = host, sees_all_logs
        self._services: Services | None = None
        # An agent may call several tools at once.
        self._lock = threading.RLock()

    def open(self, repository: str) -> tuple[Project, bool]:
        with self._lock:
            if not repository:
                checkout = read_checkout()
                self._host, repository = checkout.host, checkout.repositories[0]
                with suppress(UserError):
                    repository, _ = checkout.find_pull(self.open_pulls)
            return project_named(self._connect(), repository), self._sees_all_logs

    def open_pulls(self, repository: str, head: str) -> list[int]:
        api = self._connect().github.repository(repository, None)
        return [pull.number for pull in api.pulls(head=head, state="open")]

    def triage(self, target: Target) -> Triage:
        with self._lock:
            if target.pull or target.commit:
                return self._triage(target)
            checkout = read_checkout()
            self._host = checkout.host
            if target.repository:
                checkout = replace(checkout, repositories=[target.repository])
            triage = self._triage(Target(*checkout.find_pull(self.open_pulls)))
            if checkout.is_ahead_of(triage.summary.sha):
                raise Postponed(NOT_PUSHED_YET, 5)
            return triage

    def command(self, target: Target, text: str) -> tuple[Command, Triage]:
        """GitHub itself refuses a token that may not rerun jobs."""
        if parse_request(text).verb != "rerun":
            raise UserError("This needs a running citriage service. Connect to its /mcp instead.")
        with self._lock:
            before = self.triage(target)
            project = before.project
            command = give_command(project, before.assessment, text, Origin.API, "citriage mcp", is_writer=True)
            send_reruns_now(project)
            return command, Triage.of(project, derive(project, before.assessment.subject), self._sees_all_logs)

    def gather_tests(self, project: Project) -> str:
        with self._lock:
            runs = read_default_branch(project)
        return f"With no service, this rests on the logs of the default branch's newest runs ({runs})."

    def diagnose(self, path: str, text: str) -> Diagnosis:
        file = Path(path).expanduser()
        # A pipe or a device could be the very input that the requests come from.
        if path and not file.is_file():
            raise UserError(f"{file.absolute()} is not a file.")
        return diagnose_own_log(file if path else text, load_settings().max_log_bytes, Processes())

    def _connect(self) -> Services:
        if self._services is None:
            settings = settings_for(self._host)
            folder = Path(self.enter_context(TemporaryDirectory(prefix="citriage-")))
            self._services = self.enter_context(open_services(private_copy(settings, data_dir=folder)))
        return self._services

    def _triage(self, target: Target) -> Triage:
        project, sees_all_logs = self.open(target.repository)
        try:
            assessment = triage_pull(project, target.pull) if target.pull else triage_commit(project, target.commit)
        except RemoteError as error:
            if error.status == 404 and f"/pulls/{target.pull}" in str(error):
                raise UserError(f"{project.repository.full_name} has no pull request #{target.pull}.") from None
            raise
        require_commit(target, assessment.subject.sha)
        return Triage.of(project, assessment, sees_all_logs)
