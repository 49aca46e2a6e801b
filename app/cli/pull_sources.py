"""The two ways in which `pr` gets its answer. Only working alone imports the service's code."""

from contextlib import ExitStack

from app.cli.remote import call
from app.core.errors import UserError
from app.web.agents.compact_json import Include, Json

TOKEN_VARIABLE = "CITRIAGE_TOKEN"


class AskingService:
    def __init__(self, address: str) -> None:
        self._address = address

    def open_pulls(self, repository: str, head: str) -> list[int]:
        numbers = self._get(repository, "pulls", head=head)
        if not isinstance(numbers, list):
            raise UserError(f"{self._address} did not answer with a list of pull requests.")
        return numbers

    def report(self, repository: str, number: int, include: Include) -> Json:
        report = self._get(repository, f"pulls/{number}/brief", include=include)
        if not isinstance(report, dict) or not {"commit", "outcome", "summary", "jobs"} <= report.keys():
            raise UserError(f"{self._address} did not answer with a pull request's verdicts.")
        return report

    def _get(self, repository: str, path: str, **params: str) -> object:
        return call("GET", self._address, repository, path, 60, TOKEN_VARIABLE, params=params)


class WorkingAlone:
    def __init__(self, stack: ExitStack, host: str | None) -> None:
        from app.cli.alone import Alone

        # The comment may be posted, so it hides what a repository's readers may not see.
        self._alone = stack.enter_context(Alone(host, sees_all_logs=False))
        self.open_pulls = self._alone.open_pulls

    def report(self, repository: str, number: int, include: Include) -> Json:
        from app.web.agents.pull_report import pull_report
        from app.web.agents.source import Target

        return pull_report(self._alone.triage(Target(repository, number)), include)

    def post(self, repository: str, number: int, body: str) -> str:
        from app.bot.comment import post_now

        return post_now(self._alone.open(repository)[0], number, body)
