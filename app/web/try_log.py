"""Try a log: a diagnosis of something pasted or uploaded, of which nothing is kept."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import UploadFile

from app.builds.scan_log import diagnose_log, store_log
from app.core.log_store import FolderStore
from app.web.access import MAX_UPLOAD_BYTES, UPLOAD_PATH, Anyone, Fields, SignedIn
from app.web.concurrency_limits import SCANS
from app.web.log_windows import window_around
from classifiers.models import LogError

router = APIRouter(prefix=UPLOAD_PATH)


async def _upload(request: Request, _checked: Fields) -> IO[bytes] | None:
    file = (await request.form()).get("file")
    return file.file if isinstance(file, UploadFile) and file.filename else None


@router.get("")
def form(view: Anyone) -> Response:
    return view.page("try.html", limit=MAX_UPLOAD_BYTES >> 20)


@router.post("")
def try_log(view: SignedIn, fields: Fields, upload: Annotated[IO[bytes] | None, Depends(_upload)]) -> Response:
    services = view.services
    with SCANS.take(), TemporaryDirectory(prefix="citriage-try-") as folder:
        store, path = FolderStore(Path(folder)), Path(folder, "given")
        with path.open("wb") as file:
            if upload:
                shutil.copyfileobj(upload, file)
            else:
                file.write(fields.get("text", "").encode(errors="replace"))
        try:
            log, skipped = services.processes.run(store_log, store, "packed", path, services.settings.max_log_bytes)
            diagnosis = services.processes.run(diagnose_log, store, log, {})
        except LogError as error:
            fault = f"That cannot be read: {error}."
            return view.page("try.html", 400, here=UPLOAD_PATH, limit=MAX_UPLOAD_BYTES >> 20, fault=fault)
        window = window_around(store, log, diagnosis.findings[0].line)
    return view.page("tried.html", here=UPLOAD_PATH, diagnosis=diagnosis, window=window, skipped=skipped)
