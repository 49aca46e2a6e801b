"""A run's artifacts."""

import io
import zipfile

from app.cli.demo.github.routing import REPO, Reply, Request, refusal, route
from app.cli.demo.github.shapes import stamp
from app.cli.demo.github.workflows import Workflow


def upload_artifact(workflow: Workflow, job: str, name: str, content: dict[str, str] | bytes) -> Workflow:
    """What actions/upload-artifact does in a job. Bytes are left as they are, like `archive: false`."""
    hub, data = workflow.hub, content if isinstance(content, bytes) else zipped(content)
    with hub.lock:
        workflow.start(job)
        number, now = hub.next_id(), stamp(hub.tick())
        url = f"{hub.shapes.api}/repos/{workflow.repo.full_name}/actions/artifacts/{number}"
        hub.blobs[f"/artifacts/{number}"] = data
        facts = {"id": number, "node_id": f"N_{number}", "name": name, "size_in_bytes": len(data), "expired": False}
        times = {"created_at": now, "updated_at": now, "expires_at": None}
        workflow.run.artifacts.append({**facts, **times, "url": url, "archive_download_url": f"{url}/zip"})
    return workflow


def zipped(files: dict[str, str]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


@route("GET", f"{REPO}/actions/runs/{{run_id}}/artifacts")
def artifacts(request: Request) -> Reply:
    return request.page(request.find(request.repo.runs, "run_id").artifacts[::-1], dict, "artifacts")


@route("GET", f"{REPO}/actions/artifacts/{{artifact_id}}/{{archive_format}}")
def download(request: Request) -> Reply:
    known = {artifact["id"]: artifact for run in request.repo.runs.values() for artifact in run.artifacts}
    artifact = request.find(known, "artifact_id")
    if artifact["expired"]:
        raise refusal(410, "Artifact has expired")
    return Reply(302, headers={"Location": f"{request.hub.shapes.web}/artifacts/{artifact['id']}?sig=signed-link"})
