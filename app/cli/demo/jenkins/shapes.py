"""The stand-in's objects as Jenkins's JSON."""

import re
from collections.abc import Iterator
from typing import Any

from app.cli.demo.github.shapes import Json
from app.cli.demo.jenkins.state import Build, Job

# The Java classes of each kind of job, and of its builds.
_CLASSES = {
    "freestyle": ("hudson.model.FreeStyleProject", "hudson.model.FreeStyleBuild"),
    "pipeline": ("org.jenkinsci.plugins.workflow.job.WorkflowJob", "org.jenkinsci.plugins.workflow.job.WorkflowRun"),
    "matrix": ("hudson.matrix.MatrixProject", "hudson.matrix.MatrixBuild"),
    "maven": ("hudson.maven.MavenModuleSet", "hudson.maven.MavenModuleSetBuild"),
}
_NODE_STEP = "org.jenkinsci.plugins.workflow.support.steps.ExecutorStepExecution$PlaceholderTask"


def job(job: Job) -> Json:
    builds = [build(each) for each in reversed(job.started)]
    definitions = [{"name": name} for name in job.parameter_names]
    return {
        "_class": _CLASSES[job.kind][0],
        "url": job.url,
        "nextBuildNumber": len(builds) + 1,
        # As with the Pipeline plugin before late 2023.
        "inQueue": bool(job.queued) and job.kind != "pipeline",
        "builds": builds[:100],
        "allBuilds": builds,
        "lastBuild": builds[0] if builds else None,
        "actions": [{}, *([{"objectUrl": job.page}] if job.page else [])],
        "property": [{"parameterDefinitions": definitions}] if definitions else [],
    }


def build(build: Build) -> Json:
    began = build.left_queue_at.timestamp() if build.left_queue_at else 0
    return {
        "_class": _CLASSES[build.job.kind][1],
        "number": build.number,
        "url": build.url,
        "queueId": build.queue_id,
        "result": build.result,
        "building": build.result is None,
        "inProgress": build.result is None,
        "timestamp": int(began * 1000),
        "duration": int((build.ended_at.timestamp() - began) * 1000) if build.ended_at else 0,
        **({} if build.job.kind == "pipeline" else {"builtOn": build.node}),
        "actions": [{}, _parameters(build), *build.actions],
    }


def queue_item(build: Build) -> Json:
    task = {"_class": _CLASSES[build.job.kind][0], "url": build.job.url}
    item = {"id": build.queue_id, "task": task, "actions": [_parameters(build)]}
    if build.left_queue_at is None:
        return {**item, "why": build.job.why}
    executable = {"number": build.number, "url": build.url} if build.number else None
    return {**item, "why": None, "cancelled": executable is None, "executable": executable}


def node_step(build: Build) -> Json:
    """Its address is the build's, and unlike a job's it is relative."""
    task = {"_class": _NODE_STEP, "url": build.url.removeprefix(f"{build.job.root}/")}
    return {"id": build.queue_id + 1, "task": task, "actions": [], "why": build.job.why}


def test_report(build: Build) -> Json:
    cases = [
        {"className": suite, "name": name, "status": status, "duration": 0.1, "errorDetails": None}
        for suite, name, status in build.tests
    ]
    if build.job.kind not in ("matrix", "maven"):
        return {"_class": "hudson.tasks.junit.TestResult", "suites": [{"cases": cases}]}
    # Each case has a configuration or a module to itself. One whose build is gone has no result.
    results = [*({"suites": [{"cases": [case]}]} for case in cases), None]
    return {"totalCount": len(cases), "childReports": [{"result": result} for result in results]}


def pruned(value: Any, tree: str) -> Any:
    """Only the fields that a `tree` parameter names."""
    return _prune(value, _fields(iter(re.findall(r"\w+|[\[\]]", tree))))


def _fields(tokens: Iterator[str]) -> Json:
    fields: Json = {}
    for token in tokens:
        if token == "]":
            break
        fields[next(reversed(fields)) if token == "[" else token] = _fields(tokens) if token == "[" else {}
    return fields


def _prune(value: Any, fields: Json) -> Any:
    if isinstance(value, list):
        return [_prune(item, fields) for item in value]
    if isinstance(value, dict):
        return {key: _prune(item, fields.get(key, {})) for key, item in value.items() if key in (*fields, "_class")}
    return value


def _parameters(build: Build) -> Json:
    given = [
        {"name": name, **(value if isinstance(value, dict) else {"value": value})}
        for name, value in build.parameters.items()
    ]
    return {"_class": "hudson.model.ParametersAction", "parameters": given} if given else {}
