"""A repository with the AutoTester on, and its Jenkins jobs."""

import json

PARAMETERS = {
    "SOURCE_REPO": "{source_repository}",
    "SOURCE_BRANCH": "{source_branch}",
    "SOURCE_SHA": "{source_sha}",
    "TARGET": "{target_repository} {target_branch}",
    "TARGET_SHA": "{target_sha}",
    "PULLREQUESTNUM": "{pull_number}",
    "LABELS": "{labels}",
}
RETEST, AUTOMERGE = "AT: RETEST", "AT: AUTOMERGE"


class Bench:
    def __init__(self, world, jobs=("gcc",), options="", before="", parameters=PARAMETERS):
        names = [f"PR/{job}" for job in jobs]
        mapped = "".join(f'{name} = "{value}"\n' for name, value in parameters.items())
        config = f"{before}\n[autotester]\njobs = {json.dumps(names)}\n{options}\n[autotester.parameters]\n{mapped}"
        self.world, self.repo = world, world.repository(config=config)
        self.repo.state.roles |= {"reviewer": "write", "triager": "triage"}
        self.jobs = [world.jenkins.job(name, parameter_names=tuple(parameters)) for name in names]
        self.job = self.jobs[0]
        world.change_settings(jenkins_jobs={self.repo.state.full_name: ["PR/*"]})

    def open(self, author="maintainer", **options):
        pull = self.repo.open_pull(author, **options)
        self.world.settle()
        return pull

    def poll(self):
        self.world.wait(minutes=2, seconds=1)

    def run(self, *outputs):
        """Run the queued build of each job. The last ones fail with these outputs."""
        for job, output in zip(reversed(self.jobs), [*outputs, *[None] * len(self.jobs)], strict=False):
            (build,) = job.queued
            build.begin().end("SUCCESS" if output is None else "FAILURE", output or "")
        self.poll()

    def status(self, pull):
        self.world.settle()
        return [s["state"] for s in self.repo.state.statuses[pull.sha] if s["context"] == "citriage/autotester"][-1]
