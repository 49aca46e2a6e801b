"""The stand-in's objects as GitHub's JSON, with every field that its OpenAPI description requires."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from app.cli.demo.github.state import APP_ID, CheckRun, Comment, Commit, Job, Pull, Repository, Run

Json = dict[str, Any]

_LONG_AGO = "2020-01-01T00:00:00Z"
_USER_LINKS = "avatar events followers following gists organizations received_events repos starred subscriptions"
_REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments"
    " downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels"
    " languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags"
    " teams trees clone git ssh svn"
)
_COUNTS = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count"
_FLAGS = "fork archived disabled has_issues has_projects has_wiki has_pages has_downloads has_discussions"


def stamp(time: datetime | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ") if time else None


def _links(base: str, names: str) -> Json:
    return {f"{name}_url": f"{base}/{name}" for name in names.split()}


def _each(names: str, value: Any) -> Json:
    return dict.fromkeys(names.split(), value)


@dataclass(frozen=True)
class Shapes:
    api: str
    web: str

    def _node(self, number: int, api_path: str, web_path: str) -> Json:
        return {"id": number, "node_id": f"N_{number}", "url": self.api + api_path, "html_url": self.web + web_path}

    def user(self, login: str) -> Json:
        path = "/" + login.removesuffix("[bot]")
        return {
            **self._node(zlib.crc32(login.encode()), f"/users{path}", path),
            **_links(f"{self.api}/users{path}", _USER_LINKS),
            "login": login,
            "type": "Bot" if login.endswith("[bot]") else "User",
            "gravatar_id": "",
            "site_admin": False,
        }

    def profile(self, login: str) -> Json:
        return {
            **self.user(login),
            **_each("bio blog company email hireable location name", None),
            "user_view_type": "public",
            **_each("followers following public_gists public_repos", 0),
            **_each("created_at updated_at", _LONG_AGO),
        }

    def app(self, owner: str) -> Json:
        return {
            **self._node(APP_ID, "/app", "/apps/citriage"),
            **_each("created_at updated_at", _LONG_AGO),
            **_each("slug name", "citriage"),
            "owner": self.user(owner),
            "description": None,
            "external_url": self.web,
            "permissions": {"actions": "write", "checks": "write", "contents": "read", "pull_requests": "write"},
            "events": ["workflow_job", "workflow_run", "pull_request", "issue_comment", "check_run", "merge_group"],
        }

    def installation(self, number: int, owner: str) -> Json:
        app = self.app(owner)
        # The description asks for an enterprise's fields on every account.
        account = {**self.profile(owner), **_each("name slug", owner)}
        return {
            **{key: app[key] for key in ("html_url", "permissions", "events", "created_at", "updated_at")},
            **_links(f"{self.api}/app/installations/{number}", "access_tokens repositories"),
            **_each("single_file_name suspended_by suspended_at", None),
            "id": number,
            "app_id": APP_ID,
            "app_slug": app["slug"],
            "account": account,
            "target_id": app["owner"]["id"],
            "target_type": "User",
            "repository_selection": "all",
        }

    def repository(self, repo: Repository) -> Json:
        return {
            **self._node(repo.id, f"/repos/{repo.full_name}", f"/{repo.full_name}"),
            **_links(f"{self.api}/repos/{repo.full_name}", _REPOSITORY_LINKS),
            **_each(f"{_COUNTS} network_count subscribers_count", 0),
            **_each(_FLAGS, False),
            **_each("description homepage language license mirror_url", None),
            **_each("created_at updated_at pushed_at", _LONG_AGO),
            "name": repo.full_name.partition("/")[2],
            "full_name": repo.full_name,
            "owner": self.user(repo.owner),
            "private": repo.private,
            "visibility": "private" if repo.private else "public",
            "default_branch": repo.default_branch,
            "topics": [],
        }

    def label(self, name: str) -> Json:
        node = self._node(zlib.crc32(name.encode()), "/labels", "/labels")
        del node["html_url"]
        return {**node, "name": name, "color": "ededed", "default": False, "description": ""}

    def pull(self, repo: Repository, pull: Pull) -> Json:
        path, number = f"/repos/{repo.full_name}", pull.number
        links = "comments commits statuses html issue review_comments review_comment self"
        return {
            **self._node(repo.id * 10_000 + number, f"{path}/pulls/{number}", f"/{repo.full_name}/pull/{number}"),
            **_links(self.api + path, "comments commits diff issue patch review_comment review_comments statuses"),
            **_each("additions changed_files comments commits deletions review_comments", 0),
            **_each("assignee auto_merge body merged_by mergeable milestone", None),
            **_each("locked draft maintainer_can_modify", False),
            "merged": pull.merged,
            "merge_commit_sha": pull.merge_commit and pull.merge_commit.sha,
            "merged_at": pull.merge_commit and stamp(pull.merge_commit.at),
            **_each("assignees requested_reviewers requested_teams", []),
            "_links": _each(links, {"href": self.api + path}),
            "active_lock_reason": None,
            "number": number,
            "title": pull.title,
            "state": pull.state,
            "mergeable_state": "unknown",
            "user": self.user(pull.author),
            "author_association": pull.association,
            "created_at": stamp(pull.created_at),
            "updated_at": stamp(pull.updated_at),
            "closed_at": stamp(pull.updated_at) if pull.state == "closed" else None,
            "labels": [{**self.label(name), "archived_at": None, "archived_by": None} for name in pull.labels],
            "head": self._branch(pull.head_repository, pull.branch, pull.head),
            "base": self._branch(repo, pull.base_branch, pull.base),
        }

    def issue(self, repo: Repository, pull: Pull) -> Json:
        whole = self.pull(repo, pull)
        kept = "id node_id url html_url number title user state locked labels assignee assignees milestone comments"
        more = "created_at updated_at closed_at author_association active_lock_reason body comments_url"
        return {
            **{key: whole[key] for key in f"{kept} {more}".split()},
            **_links(whole["url"], "repository labels events"),
            "reactions": self._reactions(),
            "pull_request": {"url": whole["url"]},
        }

    def comment(self, repo: Repository, pull: Pull, comment: Comment) -> Json:
        page = f"/{repo.full_name}/pull/{pull.number}#issuecomment-{comment.id}"
        return {
            **self._node(comment.id, f"/repos/{repo.full_name}/issues/comments/{comment.id}", page),
            **_each("created_at updated_at", stamp(comment.at)),
            "issue_url": f"{self.api}/repos/{repo.full_name}/issues/{pull.number}",
            "user": self.user(comment.login),
            "body": comment.body,
            "author_association": "NONE",
            "performed_via_github_app": None,
            "reactions": self._reactions(),
        }

    def review(self, number: int, login: str, state: str, sha: str, at: datetime) -> Json:
        return {
            "id": number,
            "node_id": f"N_{number}",
            "user": self.user(login),
            "state": state,
            "body": "",
            "commit_id": sha,
            "submitted_at": stamp(at),
            "author_association": "NONE",
            **_each("html_url pull_request_url", self.web),
            "_links": _each("html pull_request", {"href": self.web}),
        }

    def simple_commit(self, commit: Commit) -> Json:
        person = {"name": "Sample", "email": "sample@example.org"}
        return {
            **_each("id tree_id", commit.sha),
            **_each("author committer", person),
            "message": commit.message,
            "timestamp": stamp(commit.at),
        }

    def commit(self, repo: Repository, commit: Commit) -> Json:
        url = f"{self.api}/repos/{repo.full_name}/commits/{commit.sha}"
        person = {**self.simple_commit(commit)["author"], "date": stamp(commit.at)}
        details = {"message": commit.message, "comment_count": 0, "url": url, "tree": {"sha": commit.sha, "url": url}}
        return {
            **_each("url html_url comments_url", url),
            **_each("author committer", {}),
            **_each("sha node_id", commit.sha),
            "commit": {
                **details,
                "author": {**person, "date": stamp(commit.authored_at or commit.at)},
                "committer": person,
            },
            "parents": [{"sha": commit.parent.sha, "url": url}] if commit.parent else [],
        }

    def changed_files(self, commits: list[Commit]) -> list[Json]:
        patches = {path: patch for commit in commits for path, patch in commit.files.items()}
        common = {**_links(self.web, "blob raw contents"), **_each("additions deletions changes", 1), "sha": None}
        return [{**common, "filename": path, "status": "modified", "patch": patch} for path, patch in patches.items()]

    def run(self, repo: Repository, run: Run) -> Json:
        path = f"/{repo.full_name}/actions/runs/{run.id}"
        # GitHub lists no PR for a fork's run.
        pulls = [run.pull] if run.pull and run.head_repository is repo else []
        return {
            **self._node(run.id, f"/repos{path}", path),
            **_links(f"{self.api}/repos{path}", "jobs logs check_suite cancel rerun artifacts workflow"),
            **_each("actor triggering_actor", self.user(run.pull.author if run.pull else repo.owner)),
            **_each("run_number check_suite_id", run.id),
            "name": run.name or run.workflow,
            "display_title": run.name or run.commit.message,
            "event": run.event,
            "path": f".github/workflows/{run.workflow.lower()}.yml",
            "workflow_id": zlib.crc32(run.workflow.encode()),
            "status": run.status,
            "conclusion": run.conclusion,
            "run_attempt": run.attempt,
            "head_sha": run.commit.sha,
            "head_branch": run.branch,
            "head_commit": self.simple_commit(run.commit),
            "created_at": stamp(run.created_at),
            **_each("updated_at run_started_at", stamp(run.updated_at)),
            "check_suite_node_id": f"N_{run.id}",
            "previous_attempt_url": None,
            "repository": self.repository(repo),
            "head_repository": self.repository(run.head_repository),
            "pull_requests": [self._short_pull(repo, pull) for pull in pulls],
        }

    def job(self, repo: Repository, run: Run, job: Job) -> Json:
        path = f"/repos/{repo.full_name}"
        times = {"started_at": stamp(job.started_at or job.created_at), "completed_at": stamp(job.completed_at)}
        steps = [
            {
                "name": name,
                "number": number,
                "status": "completed" if end else "in_progress",
                "conclusion": end,
                **times,
            }
            for number, (name, end) in enumerate(job.steps, 1)
        ]
        return {
            **self._node(
                job.id, f"{path}/actions/jobs/{job.id}", f"/{repo.full_name}/actions/runs/{run.id}/job/{job.id}"
            ),
            **_each("runner_id runner_group_id runner_group_name", None),
            "run_id": run.id,
            "run_url": f"{self.api}{path}/actions/runs/{run.id}",
            "run_attempt": job.attempt,
            "name": job.name,
            "workflow_name": run.name or run.workflow,
            "head_sha": run.commit.sha,
            "head_branch": run.branch,
            "status": job.status,
            "conclusion": job.conclusion,
            "created_at": stamp(job.created_at),
            **times,
            "steps": steps,
            "labels": list(job.labels),
            "runner_name": job.runner,
            "check_run_url": f"{self.api}{path}/check-runs/{job.id}",
        }

    def check_run(self, repo: Repository, check: CheckRun, app_owner: str) -> Json:
        fields = check.fields
        node = self._node(
            check.id, f"/repos/{repo.full_name}/check-runs/{check.id}", f"/{repo.full_name}/runs/{check.id}"
        )
        output = {key: fields["output"].get(key) for key in ("title", "summary", "text")}
        return {
            **node,
            **{key: fields.get(key) for key in ("name", "head_sha", "status", "conclusion", "external_id")},
            "details_url": fields.get("details_url", self.web),
            "app": self.app(app_owner) | ({"id": APP_ID + 100, "slug": check.other_app} if check.other_app else {}),
            "pull_requests": [],
            "started_at": stamp(check.at),
            "completed_at": stamp(check.at) if fields.get("conclusion") else None,
            "check_suite": {"id": check.id},
            "output": {**output, "annotations_count": len(check.annotations), "annotations_url": node["url"]},
        }

    def status(self, number: int, login: str, at: datetime, fields: Json) -> Json:
        node = {"id": number, "node_id": f"N_{number}", "url": self.api, "avatar_url": None}
        return {**node, **fields, **_each("created_at updated_at", stamp(at)), "creator": self.user(login)}

    def status_event(self, repo: Repository, sha: str, status: Json) -> Json:
        commit = self.commit(repo, repo.commits[sha]) | _each("author committer", None)
        verification = {"verified": False, "reason": "unsigned", **_each("signature payload verified_at", None)}
        commit["commit"]["verification"] = verification
        commit["parents"] = [{**parent, "html_url": self.web} for parent in commit["parents"]]
        kept = {key: status[key] for key in status.keys() - {"node_id", "url", "creator"}}
        return {**kept, "sha": sha, "name": repo.full_name, "commit": commit, "branches": []}

    def label_event(self, number: int, login: str, name: str, at: datetime) -> Json:
        node = {"id": number, "node_id": f"N_{number}", "url": self.api, "actor": self.user(login)}
        absent = _each("commit_id commit_url performed_via_github_app", None)
        return {
            **node,
            **absent,
            "event": "labeled",
            "created_at": stamp(at),
            "label": {"name": name, "color": "ededed"},
        }

    def annotation(self, fields: Json) -> Json:
        return {**_each("start_column end_column title raw_details", None), "blob_href": self.web, **fields}

    def _branch(self, repo: Repository, name: str, commit: Commit) -> Json:
        owner = {"user": self.user(repo.owner), "repo": self.repository(repo)}
        return {"label": f"{repo.owner}:{name}", "ref": name, "sha": commit.sha, **owner}

    def _short_pull(self, repo: Repository, pull: Pull) -> Json:
        whole = self.pull(repo, pull)
        short = {key: whole["base"]["repo"][key] for key in ("id", "url", "name")}
        sides = {
            side: {"ref": whole[side]["ref"], "sha": whole[side]["sha"], "repo": short} for side in ("head", "base")
        }
        return {"id": whole["id"], "number": pull.number, "url": whole["url"], **sides}

    def _reactions(self) -> Json:
        return {"url": self.api, **_each("total_count +1 -1 laugh confused heart hooray eyes rocket", 0)}
