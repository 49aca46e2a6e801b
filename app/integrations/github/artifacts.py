"""The files that a workflow run uploaded."""

from typing import IO

from app.integrations.github.payloads import Id, Payload, Time, parse
from app.integrations.github.repository import RepositoryApi


class Artifact(Payload):
    """GitHub does not say which job, or which attempt, uploaded it."""

    id: Id
    name: str
    size_in_bytes: int = 0
    expired: bool = False
    created_at: Time | None = None


def list_artifacts(api: RepositoryApi, run_id: str) -> list[Artifact]:
    items = api.connection.each(f"{api.path}/actions/runs/{run_id}/artifacts", "artifacts")
    return [parse(Artifact, item) for item in items]


def download_artifact(api: RepositoryApi, artifact: Artifact, file: IO[bytes], max_bytes: int) -> None:
    """A zip archive, or the bare file if it was uploaded with `archive: false`."""
    api.connection.download(f"{api.path}/actions/artifacts/{artifact.id}/zip", file, max_bytes)
