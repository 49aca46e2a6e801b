"""What people do on the stand-in: push, open pull requests, comment and press buttons."""

import hashlib
from dataclasses import dataclass

from app.cli.demo.github.hub import Hub
from app.cli.demo.github.shapes import Json
from app.cli.demo.github.state import CheckRun, Comment, Commit, Pull, Repository, Run
from app.cli.demo.github.workflows import Workflow

_DEFAULT_FILES = {"src/solver.cpp": "@@ -1 +1 @@\n-int n = 1;\n+int n = 2;"}


def create_repository(hub: Hub, full_name: str, private: bool = False, config: str = "") -> "Repo":
    with hub.lock:
        repo = Repo(hub, Repository(hub.next_id(), full_name, private, roles={"maintainer": "maintain"}))
        hub.repositories.append(repo.state)
        repo.push(message="First commit")
        repo.configure(config)
        return repo


@dataclass(frozen=True)
class Repo:
    hub: Hub
    state: Repository

    def configure(self, config: str) -> None:
        self.state.files = {".github/citriage.toml": config.encode()} if config else {}

    def commit(self, parent: Commit | None, message: str, files: dict[str, str] | None = None) -> Commit:
        sha = hashlib.sha1(str(self.hub.next_id()).encode(), usedforsecurity=False).hexdigest()
        self.state.commits[sha] = Commit(
            sha, parent, message, _DEFAULT_FILES if files is None else files, self.hub.tick()
        )
        return self.state.commits[sha]

    def push(self, branch: str = "main", message: str = "Tidy up") -> Commit:
        branches = self.state.branches
        branches[branch] = self.commit(branches.get(branch) or branches.get("main"), message)
        return branches[branch]

    def start_run(
        self,
        *jobs: str,
        commit: Commit | None = None,
        branch: str = "main",
        event: str = "push",
        workflow: str = "CI",
        name: str | None = None,
    ) -> Workflow:
        commit, now = commit or self.state.branches[branch], self.hub.tick()
        run = Run(self.hub.next_id(), workflow, event, commit, branch, self.state, None, None, now, now, name=name)
        return self.begin(run, jobs)

    def begin(self, run: Run, jobs: tuple[str, ...]) -> Workflow:
        with self.hub.lock:
            self.state.runs[run.id] = run
            return Workflow(self.hub, self.state, run).set_status("queued").queue(*jobs)

    def open_pull(
        self,
        author: str = "contributor",
        files: dict[str, str] | None = None,
        *,
        title: str = "Speed up",
        base: str = "main",
        start: Commit | None = None,
        branch: str | None = None,
        fork: bool = False,
        association: str = "CONTRIBUTOR",
    ) -> "PullRequest":
        with self.hub.lock:
            state, number = self.state, len(self.state.pulls) + 1
            source = Repository(self.hub.next_id(), f"{author}/fork") if fork else state
            head, tip = self.commit(start or state.branches[base], title, files), state.branches[base]
            branch = branch or f"change-{number}"
            source.branches[branch] = head
            state.pulls[number] = Pull(
                number, title, author, association, branch, head, source, base, tip, head.at, head.at
            )
            return PullRequest(self, state.pulls[number]).tell("opened")

    def enqueue(self, pull: "PullRequest") -> tuple[Commit, str]:
        """Put a PR in the merge queue. Return the queue's commit and branch."""
        base = self.state.branches[pull.state.base_branch]
        commit = self.commit(base, pull.state.title, pull.state.head.files)
        branch = f"gh-readonly-queue/{pull.state.base_branch}/pr-{pull.number}-{base.sha}"
        group = {"head_sha": commit.sha, "head_ref": f"refs/heads/{branch}", "base_sha": base.sha}
        more = {
            "base_ref": f"refs/heads/{pull.state.base_branch}",
            "head_commit": self.hub.shapes.simple_commit(commit),
        }
        self.hub.emit(self.state, "merge_group", "checks_requested", merge_group={**group, **more})
        return commit, branch

    def checks(self, sha: str) -> list[CheckRun]:
        """Our own."""
        return [c for c in self.state.check_runs.values() if c.fields["head_sha"] == sha and not c.other_app]

    def set_status(
        self, sha: str, context: str, state: str, url: str | None, description: str | None = None, login: str = "ci"
    ) -> Json:
        hub, fields = self.hub, {"context": context, "state": state, "target_url": url, "description": description}
        with hub.lock:
            status = hub.shapes.status(hub.next_id(), login, hub.tick(), fields)
            self.state.statuses.setdefault(sha, []).append(status)
            hub.emit(self.state, "status", "", login, **hub.shapes.status_event(self.state, sha, status))
            # This event alone has no action.
            del hub.outbox[-1].payload["action"]
            return status

    def set_check(self, number: int, app: str, sha: str, name: str, conclusion: str | None, url: str) -> None:
        """Another App creates or completes a check run. GitHub announces no other change."""
        hub, status = self.hub, "completed" if conclusion else "in_progress"
        fields = {"name": name, "head_sha": sha, "status": status, "conclusion": conclusion, "details_url": url}
        with hub.lock:
            if conclusion or number not in self.state.check_runs:
                check = CheckRun(number, hub.tick(), {**fields, "external_id": "", "output": {}}, other_app=app)
                self.state.check_runs[number] = check
                shape = hub.shapes.check_run(self.state, check, hub.app_owner)
                hub.emit(self.state, "check_run", "completed" if conclusion else "created", check_run=shape)

    def press(self, check: CheckRun, button: str, login: str) -> None:
        shape = self.hub.shapes.check_run(self.state, check, self.hub.app_owner)
        action = {"requested_action": {"identifier": button}}
        self.hub.emit(self.state, "check_run", "requested_action", login, check_run=shape, **action)


@dataclass(frozen=True)
class PullRequest:
    repo: Repo
    state: Pull

    @property
    def number(self) -> int:
        return self.state.number

    @property
    def sha(self) -> str:
        return self.state.head.sha

    def start_run(
        self, *jobs: str, workflow: str = "CI", event: str = "pull_request", name: str | None = None
    ) -> Workflow:
        hub, pull = self.repo.hub, self.state
        base = self.repo.state.branches[pull.base_branch] if event == "pull_request" else None
        now = hub.tick()
        run = Run(hub.next_id(), workflow, event, pull.head, pull.branch, pull.head_repository, pull, base, now, now)
        run.name = name
        return self.repo.begin(run, jobs)

    def push(self, files: dict[str, str] | None = None) -> "PullRequest":
        pull, before = self.state, self.sha
        pull.head = pull.head_repository.branches[pull.branch] = self.repo.commit(pull.head, "Address review", files)
        pull.base = self.repo.state.branches[pull.base_branch]
        return self.tell("synchronize", before=before, after=self.sha)

    def rebase(self) -> "PullRequest":
        pull, before, repo = self.state, self.sha, self.repo
        head = base = repo.state.branches[pull.base_branch]
        for commit in repo.state.compare(pull.base, pull.head)[1]:
            head = repo.commit(head, commit.message, commit.files)
            head.authored_at = commit.authored_at or commit.at
        pull.head_repository.branches[pull.branch], pull.head, pull.base = head, head, base
        return self.tell("synchronize", before=before, after=self.sha)

    def merge(self) -> Commit:
        commit = self.state.merge_commit = self.repo.push(self.state.base_branch, f"Merge pull request #{self.number}")
        self.close()
        return commit

    def close(self) -> "PullRequest":
        self.state.state = "closed"
        return self.tell("closed")

    def label(self, login: str, name: str) -> "PullRequest":
        hub = self.repo.hub
        self.state.labels.append(name)
        self.state.events.append(hub.shapes.label_event(hub.next_id(), login, name, hub.tick()))
        return self.tell("labeled", login, label=self.repo.hub.shapes.label(name))

    def review(self, login: str, state: str = "APPROVED") -> "PullRequest":
        hub = self.repo.hub
        with hub.lock:
            self.state.reviews.append(review := hub.shapes.review(hub.next_id(), login, state, self.sha, hub.tick()))
            content = {
                "review": {**review, "state": state.lower()},
                "pull_request": hub.shapes.pull(self.repo.state, self.state),
            }
            hub.emit(self.repo.state, "pull_request_review", "submitted", login, **content)
        return self

    def comment(self, login: str, body: str) -> Comment:
        hub, repo = self.repo.hub, self.repo.state
        with hub.lock:
            self.state.comments.append(comment := Comment(hub.next_id(), login, body, hub.tick(), [body]))
            content = {
                "issue": hub.shapes.issue(repo, self.state),
                "comment": hub.shapes.comment(repo, self.state, comment),
            }
            hub.emit(repo, "issue_comment", "created", login, **content)
            return comment

    def tell(self, action: str, sender: str | None = None, **content: object) -> "PullRequest":
        hub, pull = self.repo.hub, self.state
        with hub.lock:
            pull.updated_at = hub.tick()
            shape = hub.shapes.pull(self.repo.state, pull)
            hub.emit(
                self.repo.state,
                "pull_request",
                action,
                sender or pull.author,
                number=pull.number,
                pull_request=shape,
                **content,
            )
        return self
