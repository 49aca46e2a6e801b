"""Where packed logs are kept."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from app.core.errors import UserError
from app.core.log_store_s3 import S3Store
from app.core.settings import Settings


class LogStore(Protocol):
    """Must survive pickling: scanning processes use it too."""

    def put(self, key: str, content: IO[bytes]) -> None: ...

    def get_range(self, key: str, offset: int, size: int) -> bytes:
        """Raises FileNotFoundError for a key that is not there."""

    def delete(self, key: str) -> None: ...


@dataclass(frozen=True)
class FolderStore:
    folder: Path

    def put(self, key: str, content: IO[bytes]) -> None:
        path = self.folder / key
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid4().hex}.partial")
        try:
            with draft.open("wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def get_range(self, key: str, offset: int, size: int) -> bytes:
        with (self.folder / key).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def delete(self, key: str) -> None:
        (self.folder / key).unlink(missing_ok=True)


def open_store(settings: Settings) -> LogStore:
    if settings.log_store_url is None:
        return FolderStore(settings.data_dir.resolve() / "logs")
    url = urlsplit(settings.log_store_url)
    if url.scheme == "file" and not url.netloc:
        return FolderStore(Path(unquote(url.path)))
    if url.scheme != "s3" or not url.netloc or "@" in url.netloc:
        raise UserError("CITRIAGE_LOG_STORE_URL must look like s3://bucket/prefix or file:///folder")
    prefix, ca_file = (url.path.strip("/") + "/").lstrip("/"), settings.ca_file
    store = S3Store(url.netloc, prefix, settings.log_store_endpoint, str(ca_file) if ca_file else None)
    store.check()
    return store
