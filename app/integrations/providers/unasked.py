"""The provider of jobs whose CI system cannot be asked anything: those known by a status, or by an upload."""

from dataclasses import dataclass
from typing import IO

from app.core.errors import RemoteError
from app.integrations.providers.interface import ReportedTest


@dataclass(frozen=True)
class Unasked:
    why_no_log: str

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None:
        raise RemoteError(self.why_no_log, 410)

    def notes(self, notes_id: str) -> list[str]:
        return []

    def tests(self, job_id: str) -> list[ReportedTest]:
        return []

    def is_time_out(self, notes: list[str]) -> bool:
        return False
