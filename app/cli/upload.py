"""`citriage upload`: sends a job of any other CI to the service."""

import gzip
import hashlib
import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated

import typer

from app.cli.local_reports import report_files, say
from app.cli.remote import Repo, Server, call
from app.cli.rules import complain
from app.core.errors import UserError

_Part = tuple[str, tuple[str, IO[bytes]]]
_WITHOUT_BRANCH = (
    "It counts as a pull request's run. To have tests called flaky or broken, upload the default branch's runs"
    " with --branch NAME and a token from `citriage tests token --trusted`."
)


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


def upload(
    job: Annotated[str, typer.Option(metavar="NAME", help="The job's name, the same on every commit.")],
    sha: Annotated[str, typer.Option(metavar="COMMIT", help="In full. For a pull request, its head commit.")],
    status: Annotated[Status, typer.Option(help="How the job ended.")],
    reports: Annotated[
        list[str] | None, typer.Argument(metavar="[REPORT]...", help="JUnit XML: files, folders, archives or patterns.")
    ] = None,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="The job's log.")] = None,
    run: Annotated[str, typer.Option(metavar="ID", help="The build. By default, a hash of the files.")] = "",
    attempt: Annotated[int, typer.Option(help="Counts the reruns of this job within --run.")] = 1,
    workflow: Annotated[str, typer.Option(metavar="NAME", help="The pipeline's name.")] = "CI",
    branch: Annotated[str, typer.Option(metavar="NAME", help="For a branch's own run. Needs a trusted token.")] = "",
    url: Annotated[str, typer.Option("--url", metavar="URL", help="The job's page.")] = "",
    seconds: Annotated[int, typer.Option(help="How long the job took.")] = 0,
    server: Server = "",
    repo: Repo = "",
) -> None:
    """Send a job's log and test reports, with the token in CITRIAGE_UPLOAD_TOKEN. Exits 2 if a file was not read."""
    faults: list[str] = []
    with ExitStack() as stack:
        parts = _pack_reports(stack, reports or [], faults) + (_pack_log(stack, log, faults) if log else [])
        claim = {"job": job, "sha": sha.strip().lower(), "status": status.value, "run": run or _digest(status, parts)}
        claim |= {"attempt": str(attempt), "workflow": workflow, "url": url, "seconds": str(seconds)}
        for _, (_, file) in parts:
            # httpx asks the file system for each part's length.
            file.flush()
        receipt = call(
            "POST", server, repo, "uploads", 600, data=claim | ({"branch": branch} if branch else {}), files=parts
        )
        if not isinstance(receipt, dict) or not {"duplicate", "faults", "tests", "failed"} <= receipt.keys():
            raise UserError(f"{server} did not answer as citriage would.")
    for fault in (faults := faults + receipt["faults"]):
        complain(fault)
    for skipped in receipt.get("skipped", []):
        complain(f"{log}: skipped {skipped}")
    if receipt["duplicate"]:
        say(f"Attempt {attempt} of this job was uploaded before, so nothing changed.")
    else:
        say(f"Uploaded {job}. Tests: {receipt['tests']}. Failed: {receipt['failed']}.")
        if receipt["tests"] and not branch:
            say(_WITHOUT_BRANCH)
    if faults:
        raise typer.Exit(2)


def _pack_reports(stack: ExitStack, names: list[str], faults: list[str]) -> list[_Part]:
    """One archive, however many files. A file that is missing does not keep the job from being reported."""
    packed = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    parts: list[_Part] = []
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for given, name in dict(report_files(names)).items():
            paths = sorted(given.rglob("*.[xX][mM][lL]")) if given.is_dir() else [given]
            faults += [] if paths else [f"{name}: it holds no JUnit report"]
            for path in paths:
                try:
                    if path.suffix.lower() == ".xml":
                        _add(archive, path)
                    else:
                        with path.open("rb") as file:
                            parts.append(("report", (path.name, _copy(stack, file))))
                except OSError as error:
                    faults.append(f"{path}: {error.strerror}")
    return parts + ([("report", ("reports", packed))] if archive.filelist else [])


def _add(archive: zipfile.ZipFile, path: Path) -> None:
    # Without the file's time, so that the same files give the same archive.
    member = zipfile.ZipInfo(path.as_posix().lstrip("/").encode(errors="replace").decode())
    member.compress_type = zipfile.ZIP_DEFLATED
    with path.open("rb") as file, archive.open(member, "w", force_zip64=True) as copy:
        shutil.copyfileobj(file, copy)


def _pack_log(stack: ExitStack, log: Path, faults: list[str]) -> list[_Part]:
    try:
        file = stack.enter_context(log.open("rb"))
    except OSError as error:
        faults.append(f"{log}: {error.strerror}")
        return []
    if file.peek(2).startswith((b"\x1f\x8b", b"PK")):
        return [("log", ("log", _copy(stack, file)))]
    packed = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with gzip.GzipFile("", "wb", 3, packed, mtime=0) as copy:
        shutil.copyfileobj(file, copy)
    return [("log", ("log", packed))]


def _copy(stack: ExitStack, file: IO[bytes]) -> IO[bytes]:
    """A request states its length first, and a pipe or a file that still grows has none."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


def _digest(status: Status, parts: list[_Part]) -> str:
    digest = hashlib.sha256(status.encode())
    for _, (_, file) in parts:
        file.seek(0)
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
