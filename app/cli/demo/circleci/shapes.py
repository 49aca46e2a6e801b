"""The stand-in's objects as CircleCI's JSON."""

from app.cli.demo.circleci.state import Job, Pipeline, Workflow
from app.cli.demo.github.shapes import Json, stamp

USER_ID = "00000000-0000-4000-8000-000000000001"


def pipeline(pipeline: Pipeline) -> Json:
    web, created_at = pipeline.repo.hub.shapes.web, stamp(pipeline.created_at)
    target = f"{web}/{pipeline.repo.state.full_name}"
    vcs = {
        "provider_name": "GitHub",
        "revision": pipeline.sha,
        "branch": pipeline.branch,
        "origin_repository_url": f"{web}/{pipeline.source}",
        "target_repository_url": target,
    }
    git = {"checkout_sha": pipeline.sha, "branch": pipeline.branch, "repo_url": target, "checkout_url": ""}
    return {
        "id": pipeline.id,
        "number": pipeline.number,
        "project_slug": pipeline.slug,
        "state": "created",
        "errors": [],
        "created_at": created_at,
        "trigger": {"type": "webhook", "received_at": created_at, "actor": {"login": "someone", "avatar_url": None}},
        **({"trigger_parameters": {"git": git}} if pipeline.uses_github_app else {"vcs": vcs}),
    }


def workflow(workflow: Workflow) -> Json:
    pipeline = workflow.pipeline
    times = {"created_at": stamp(workflow.created_at), "stopped_at": stamp(workflow.stopped_at)}
    place = {"pipeline_id": pipeline.id, "pipeline_number": pipeline.number, "project_slug": pipeline.slug}
    return {"id": workflow.id, "name": workflow.name, "status": workflow.status, "started_by": USER_ID} | place | times


def job(workflow: Workflow, job: Job) -> Json:
    times = {"started_at": stamp(job.started_at), "stopped_at": stamp(job.stopped_at)}
    place = {"project_slug": workflow.pipeline.slug, **({"job_number": job.number} if job.number else {})}
    return {"id": job.id, "name": job.name, "status": job.status, "type": "build", "dependencies": [], **place, **times}


def test(classname: str, name: str, result: str) -> Json:
    return {"classname": classname, "name": name, "result": result, "message": "", "source": "", "run_time": "0.1"}


def action(step: int, index: int, failed: bool, output_url: str) -> Json:
    """One step on one parallel node. A flag that is not set is null, never false."""
    flags = {"failed": failed or None, "timedout": None, "infrastructure_fail": None, "truncated": False}
    result = {"status": "failed" if failed else "success", "exit_code": int(failed), **flags}
    return {"step": step, "index": index, **result, "has_output": True, "output_url": output_url}
