"""Workflow runs, their logs and reruns, and check runs."""

from functools import partial

from app.cli.demo.github.routing import REPO, Reply, Request, refusal, route
from app.cli.demo.github.shapes import stamp
from app.cli.demo.github.state import BOT, CheckRun, Job, Run
from app.cli.demo.github.workflows import Workflow

MAX_FILTERED_RUNS = 1000
_BUTTON_LIMITS = {"label": 20, "description": 40, "identifier": 20}


@route("GET", f"{REPO}/actions/runs")
def runs(request: Request) -> Reply:
    query = request.query
    first, _, last = query.get("created", "0..9").partition("..")

    def is_wanted(run: Run) -> bool:
        facts = {"head_sha": run.commit.sha, "branch": run.branch, "event": run.event}
        has_status = query.get("status") in (None, run.status, run.conclusion)
        is_in_range = first <= str(stamp(run.created_at)) <= last
        return has_status and is_in_range and all(query.get(name, value) == value for name, value in facts.items())

    found = [run for run in reversed(request.repo.runs.values()) if is_wanted(run)]
    reply = request.page(found[:MAX_FILTERED_RUNS], partial(request.hub.shapes.run, request.repo), "workflow_runs")
    reply.body["total_count"] = len(found)
    return reply


@route("GET", f"{REPO}/actions/runs/{{run_id}}")
def run(request: Request) -> Reply:
    return Reply(200, request.hub.shapes.run(request.repo, request.find(request.repo.runs, "run_id")))


@route("GET", f"{REPO}/actions/runs/{{run_id}}/jobs")
def jobs(request: Request) -> Reply:
    run = request.find(request.repo.runs, "run_id")
    found = run.jobs if request.query.get("filter") == "all" else run.latest_jobs
    return request.page(found, partial(request.hub.shapes.job, request.repo, run), "jobs")


@route("GET", f"{REPO}/actions/jobs/{{job_id}}/logs")
def log(request: Request) -> Reply:
    """The link is given even when there is no log behind it."""
    _, job = _job(request, "job_id")
    return Reply(302, headers={"Location": f"{request.hub.shapes.web}/blobs/{job.id}?sig=signed-link"})


@route("POST", f"{REPO}/actions/jobs/{{job_id}}/rerun")
def rerun_job(request: Request) -> Reply:
    run, job = _job(request, "job_id")
    if run.status == "completed" and job.attempt != run.attempt:
        raise refusal(403, "Only jobs from the current attempt can be re-run")
    return _rerun(request, run, [job])


@route("POST", f"{REPO}/actions/runs/{{run_id}}/rerun-failed-jobs")
def rerun_failed_jobs(request: Request) -> Reply:
    run = request.find(request.repo.runs, "run_id")
    return _rerun(request, run, [job for job in run.latest_jobs if job.conclusion not in ("success", "skipped")])


@route("GET", f"{REPO}/check-runs/{{check_run_id}}/annotations")
def annotations(request: Request) -> Reply:
    if check := request.repo.check_runs.get(int(request.params["check_run_id"])):
        return request.page(check.annotations, request.hub.shapes.annotation)
    place = {"path": ".github", "start_line": 1, "end_line": 1, "annotation_level": "failure"}
    notes = [{**place, "message": message} for message in _job(request, "check_run_id")[1].annotations]
    return request.page(notes, request.hub.shapes.annotation)


@route("GET", f"{REPO}/check-suites/{{check_suite_id}}/check-runs")
def suite_check_runs(request: Request) -> Reply:
    run = request.find(request.repo.runs, "check_suite_id")
    common = {"head_sha": run.commit.sha, "output": {}}
    checks = [
        CheckRun(
            job.id, job.created_at, {**common, "name": job.name, "status": job.status, "conclusion": job.conclusion}
        )
        for job in run.latest_jobs
    ]
    return _check_page(request, checks)


@route("GET", f"{REPO}/commits/{{ref}}/check-runs")
def commit_check_runs(request: Request) -> Reply:
    on_commit = [
        check for check in request.repo.check_runs.values() if check.fields["head_sha"] == request.params["ref"]
    ]
    return _check_page(request, [c for c in on_commit if request.query.get("check_name") in (None, c.fields["name"])])


@route("POST", f"{REPO}/check-runs")
def create_check_run(request: Request) -> Reply:
    check = CheckRun(request.hub.next_id(), request.hub.tick(), {})
    reply = _update(request, check, 201)
    request.repo.check_runs[check.id] = check
    return reply


@route("PATCH", f"{REPO}/check-runs/{{check_run_id}}")
def update_check_run(request: Request) -> Reply:
    return _update(request, request.find(request.repo.check_runs, "check_run_id"), 200)


def _update(request: Request, check: CheckRun, status: int) -> Reply:
    if request.login != BOT:
        raise refusal(403, "You must authenticate via a GitHub App.")
    output, buttons = request.body["output"], request.body.get("actions", [])
    is_wordy = any(len(button[key]) > limit for button in buttons for key, limit in _BUTTON_LIMITS.items())
    if len(buttons) > 3 or is_wordy or len(output.get("annotations", [])) > 50 or len(output["summary"]) > 65_535:
        raise refusal(422, "Validation Failed")
    check.fields.update(request.body)
    if check.fields.get("conclusion"):
        check.fields["status"] = "completed"
    check.annotations += output.get("annotations", [])
    return Reply(status, request.hub.shapes.check_run(request.repo, check, request.hub.app_owner))


def _check_page(request: Request, checks: list[CheckRun]) -> Reply:
    shape = partial(request.hub.shapes.check_run, request.repo, app_owner=request.hub.app_owner)
    return request.page(checks, shape, "check_runs")


def _job(request: Request, param: str) -> tuple[Run, Job]:
    return request.find({j.id: (r, j) for r in request.repo.runs.values() for j in r.jobs}, param)


def _rerun(request: Request, run: Run, jobs: list[Job]) -> Reply:
    if run.status != "completed":
        raise refusal(403, "This workflow is already running")
    if not jobs:
        raise refusal(403, "This workflow run cannot be retried")
    Workflow(request.hub, request.repo, run).rerun(*(job.name for job in jobs))
    return Reply(201, {})
