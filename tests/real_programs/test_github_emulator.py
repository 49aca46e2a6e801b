"""`citriage serve` as a GitHub App on the npm package `emulate`, which other people wrote.

It has no job logs, statuses or reruns, so the failure here is another CI system's check run. Its comment events do not
say that the issue is a pull request, so commands cannot be tried.
"""

import json
import sys
from base64 import b64encode
from contextlib import ExitStack

import httpx
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from app.integrations.github.registration import EVENTS, PERMISSIONS
from tests.real_programs.programs import free_port, program, running
from tests.world import SECRET, wait_for

REPOSITORY = "/repos/example/solver"


def seed(key, service):
    app = {"app_id": 7, "slug": "citriage", "name": "citriage", "private_key": key, "permissions": PERMISSIONS}
    app |= {"events": EVENTS, "webhook_url": f"{service}/webhooks/github", "webhook_secret": SECRET}
    app["installations"] = [{"installation_id": 8, "account": "example", "repository_selection": "all"}]
    repos = [{"owner": "example", "name": "solver", "auto_init": True}]
    github = {"users": [{"login": "example"}], "repos": repos, "apps": [app]}
    return {"tokens": {"owner": {"login": "example"}}, "github": github}


def open_pull(call):
    def commit(path, text, branch):
        file = {"message": "Change", "content": b64encode(text).decode(), "branch": branch}
        return call("PUT", f"/contents/{path}", file)["commit"]["sha"]

    base = commit(".github/citriage.toml", b'check = "gate"', "main")
    call("POST", "/git/refs", {"ref": "refs/heads/change", "sha": base})
    sha = commit("solver.py", b"n = 2", "change")
    return call("POST", "/pulls", {"title": "Speed up", "head": "change", "base": "main"})["number"], sha


def test_a_failure_gets_one_comment_and_a_check_and_a_pass_changes_both(tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
    ports = free_port(), free_port()
    github, service = (f"http://127.0.0.1:{port}" for port in ports)
    (tmp_path / "app.pem").write_text(pem)
    (tmp_path / "seed.json").write_text(json.dumps(seed(pem, service)))
    settings = {"github_api_url": github, "github_app_id": "7", "github_private_key_file": "app.pem"}
    settings |= {"webhook_secret": SECRET, "allowed_owners": "example", "scan_processes": "1"}
    with ExitStack() as stack:
        options = ["--service", "github", "--host", "127.0.0.1", "--port", str(ports[0]), "--base-url", github]
        stack.enter_context(running([program("emulate"), "start", *options, "--seed", "seed.json"], github, tmp_path))
        serve = [sys.executable, "-m", "citriage", "serve", "--port", str(ports[1])]
        env = {f"CITRIAGE_{name.upper()}": value for name, value in settings.items()}
        stack.enter_context(running(serve, f"{service}/readyz", tmp_path, **env))
        client = httpx.Client(base_url=github + REPOSITORY, headers={"Authorization": "Bearer owner"}, trust_env=False)
        stack.enter_context(client)

        def call(method, path, body=None):
            return client.request(method, path, json=body).raise_for_status().json()

        def comments():
            listed = call("GET", f"/issues/{number}/comments")
            return [comment["body"] for comment in listed if comment["user"]["login"] == "citriage[bot]"]

        def gate():
            checks = call("GET", f"/commits/{sha}/check-runs?check_name=citriage&filter=all")["check_runs"]
            return max(checks, key=lambda check: check["id"])["conclusion"] if checks else None

        number, sha = open_pull(call)
        result = {"status": "completed", "conclusion": "failure", "details_url": "https://ci.example.org/1"}
        call("POST", "/check-runs", {"name": "licence", "head_sha": sha, **result})
        wait_for(lambda: comments() and gate() == "failure")
        assert "1 failure to look at" in comments()[0]
        call("POST", "/check-runs", {"name": "licence", "head_sha": sha, **result, "conclusion": "success"})
        wait_for(lambda: "All green" in comments()[0] and gate() == "success")
        assert len(comments()) == 1
