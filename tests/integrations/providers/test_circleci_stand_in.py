"""Holds the stand-in's replies to the schemas with which CircleCI's own client checks the real ones."""

import json
import subprocess

import httpx

from tests.integrations.github.openapi import npm_package
from tests.logs import CONDA

CHECK = """
import { readFileSync } from "node:fs";
import * as schemas from "./client/dist/clients/schemas.js";
for (const [name, reply] of JSON.parse(readFileSync(0, "utf8")))
  for (const issue of schemas[name].safeParse(reply).error?.issues ?? []) console.log(name, issue.path.join("."));
"""


def test_replies_follow_circlecis_schemas(world, pull, tmp_path):
    for folder, pattern in (("client", "circleci-mcp-server-circleci-*.tgz"), ("node_modules/zod", "zod-*.tgz")):
        (tmp_path / folder).mkdir(parents=True)
        subprocess.run(["tar", "xzf", npm_package(pattern), "--strip-components=1"], cwd=tmp_path / folder, check=True)
    workflow = world.circleci.start(pull, "test", blocked=("deploy",)).fail("test", None, CONDA)
    workflow.job("test").tests = [("a", "one", "failure")]
    project, number = f"project/{workflow.pipeline.slug}", workflow.job("test").number
    token = {"Circle-Token": world.circleci.settings["circleci_token"]}
    with httpx.Client(base_url=f"{world.circleci.origin}/api", headers=token) as api:
        replies = [
            ("Pipeline", api.get(f"/v2/pipeline/{workflow.pipeline.id}").json()),
            ("PaginatedPipelineResponseSchema", api.get(f"/v2/{project}/pipeline").json()),
            ("Workflow", api.get(f"/v2/workflow/{workflow.id}").json()),
            *(("Job", job) for job in api.get(f"/v2/workflow/{workflow.id}/job").json()["items"]),
            ("JobDetails", api.get(f"/v1.1/{project}/{number}").json()),
            ("PaginatedTestResponse", api.get(f"/v2/{project}/{number}/tests").json()),
            ("RerunWorkflow", api.post(f"/v2/workflow/{workflow.id}/rerun", json={"from_failed": True}).json()),
            ("Job", {"id": "planted", "job_number": "1"}),
        ]
    command = ["node", "--input-type=module", "--eval", CHECK]
    faults = subprocess.check_output(command, input=json.dumps(replies), cwd=tmp_path, text=True)
    assert faults == "Job job_number\n"
