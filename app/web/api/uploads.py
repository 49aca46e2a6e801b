"""The route of `citriage upload`."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from app.builds.project import Project
from app.builds.repositories import find_project
from app.core.errors import Postponed, RemoteError
from app.flaky_tests.uploads import Claim, Receipt, find_token, receive
from app.integrations.github.payloads import describe
from app.web.api.access import AppServices

MAX_BODY_BYTES = 500 << 20
MAX_FILES = 100

router = APIRouter()
_bearer = HTTPBearer(auto_error=False, scheme_name="UploadToken", description="From `citriage tests token`")
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


@dataclass(frozen=True)
class Uploader:
    project: Project
    trusted: bool


def uploader(owner: str, repo: str, services: AppServices, given: Bearer) -> Uploader:
    try:
        project = find_project(services, f"{owner}/{repo}")
    except (RemoteError, Postponed):
        raise HTTPException(503, "GitHub could not be asked who owns the App.") from None
    token = find_token(project, given.credentials) if project and given else None
    if project is None or token is None:
        raise HTTPException(401, "This needs the repository's upload token.", {"WWW-Authenticate": "Bearer"})
    return Uploader(project, token.trusted)


@router.post("/uploads", summary="Report a job of any other CI")
async def upload(request: Request, who: Annotated[Uploader, Depends(uploader)]) -> Receipt:
    """A form with the fields `sha`, `job`, `run` and `status` (`passed` or `failed`); optionally `workflow`, `attempt`,
    `branch`, `url` and `seconds`; and the files `log` and `report`, of which there may be several."""
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise HTTPException(411, "The upload did not say how large it is.")
    if int(length) > MAX_BODY_BYTES:
        raise HTTPException(413, f"The upload is larger than the limit of {MAX_BODY_BYTES >> 20} MB.")
    try:
        async with request.form(max_files=MAX_FILES, max_fields=20) as form:
            return await run_in_threadpool(_accept, who, form)
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut off.") from None


def _accept(who: Uploader, form: FormData) -> Receipt:
    files = [(field, value) for field, value in form.multi_items() if isinstance(value, UploadFile)]
    if any(field not in ("log", "report") for field, _ in files) or len(form.getlist("log")) > 1:
        raise HTTPException(422, "Send at most one file as `log`, and the others as `report`.")
    try:
        claim = Claim.model_validate({field: value for field, value in form.items() if isinstance(value, str)})
    except ValidationError as error:
        raise HTTPException(422, describe(error)) from None
    if claim.branch and not who.trusted:
        raise HTTPException(403, "A branch's runs are evidence for every PR, so they need a token made with --trusted.")
    with ExitStack() as stack:
        saved = [(field, _save(stack, file), file.filename or field) for field, file in files]
        log = next((path for field, path, _ in saved if field == "log"), None)
        reports = [(path, name) for field, path, name in saved if field == "report"]
        return receive(who.project, claim, who.trusted, log, reports)


def _save(stack: ExitStack, upload: UploadFile) -> Path:
    """Scanning processes need a path."""
    file = stack.enter_context(NamedTemporaryFile(prefix="citriage-download-"))  # noqa: SIM115
    shutil.copyfileobj(upload.file, file)
    file.flush()
    return Path(file.name)
