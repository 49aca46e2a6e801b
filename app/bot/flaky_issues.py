"""Keeps one GitHub issue for each flaky test: opened, closed on recovery, reopened on relapse."""

import logging
from collections import defaultdict
from datetime import timedelta

import sqlalchemy as sa

from app.bot.markdown import block, clip
from app.bot.render_comment import render
from app.builds.project import Project
from app.core.errors import RemoteError
from app.flaky_tests.classification import Health
from app.flaky_tests.overview import Listed, issue_key, list_tests, ways
from app.flaky_tests.quarantine import fetch_code_owners
from app.flaky_tests.tables import FlakeIssue
from app.flaky_tests.tasks import FlakeWork
from app.flaky_tests.visibility import visibility
from app.integrations.github.issues import Issue, create_issue, issues_since, update_issue
from classifiers.reports.identity import without_parameters

DAY = timedelta(days=1)

log = logging.getLogger(__name__)


def keep_issues(project: Project) -> None:
    if not project.options.tests.issues or project.shadow:
        return
    groups: dict[str, list[Listed]] = defaultdict(list)
    # Those that an issue may name, as any reader of the repository sees it.
    shown: dict[str, list[Listed]] = defaultdict(list)
    with project.read() as session:
        is_visible = visibility(project, session, is_writer=False)
        for item in list_tests(project, session):
            groups[issue_key(item.test)].append(item)
            if is_visible(item.test):
                shown[issue_key(item.test)].append(item)
        rows = {row.key: row for row in session.scalars(sa.select(FlakeIssue).filter_by(repository_id=project.id))}
    flaky = [key for key, items in groups.items() if any(r.health == Health.FLAKY for i in items for r in i.records)]
    for key, row in rows.items():
        # One that went from flaky to broken has not recovered.
        is_open = key in flaky or (row.is_open and any(item.health == Health.BROKEN for item in groups[key]))
        if row.number is None:
            _open(project, key, shown[key] if key in flaky else [], row)
        elif is_open != row.is_open:
            _switch(project, row, row.number, shown[key], is_open)
    new = [key for key in flaky if key not in rows and shown[key]]
    room = max(
        0, project.options.tests.issues_per_day - sum(project.now() - r.requested_at < DAY for r in rows.values())
    )
    for key in new[:room]:
        _open(project, key, shown[key], None)
    if new[room:]:
        with project.write() as session:
            project.schedule(session, FlakeWork.KEEP_ISSUES, seconds=DAY.total_seconds() / 4)


def _open(project: Project, key: str, items: list[Listed], unclear: FlakeIssue | None) -> None:
    issue = _look_for(project, unclear) if unclear else None
    if issue is None and items:
        title, body = clip(f"Flaky test: {without_parameters(items[0].test.name)}", 200), _body(project, key, items)
        with project.write() as session:
            session.merge(FlakeIssue(repository_id=project.id, key=key, requested_at=project.now()))
        try:
            issue = create_issue(project.api, title, body, project.options.tests.issue_labels)
        except RemoteError as error:
            if error.is_refusal:
                _forget(project, key)
            raise
    if issue is None:
        _forget(project, key)
        return
    with project.write() as session:
        row = session.get_one(FlakeIssue, (project.id, key))
        row.number, row.url = issue.number, issue.html_url


def _look_for(project: Project, row: FlakeIssue) -> Issue | None:
    """The request may have arrived although its answer did not."""
    login = project.services.github.login()
    recent = issues_since(project.api, login, row.requested_at - DAY)
    return next((i for i in recent if i.user.login == login and i.body.startswith(_marker(row.key))), None)


def _switch(project: Project, row: FlakeIssue, number: int, items: list[Listed], is_open: bool) -> None:
    try:
        update_issue(project.api, number, _body(project, row.key, items, is_open), is_open)
    except RemoteError as error:
        # It was deleted, or moved to another repository.
        if error.status not in (301, 307, 404, 410):
            raise
        log.warning("Cannot update %s: %s", row.url, error)
    with project.write() as session:
        session.get_one(FlakeIssue, (project.id, row.key)).is_open = is_open


def _forget(project: Project, key: str) -> None:
    with project.write() as session:
        session.execute(sa.delete(FlakeIssue).filter_by(repository_id=project.id, key=key))


def _body(project: Project, key: str, items: list[Listed], is_open: bool = True) -> str:
    with project.read() as session:
        messages = [way for way in ways(project, session, items[0], False) if way.is_flaky] if items else []
    owners = fetch_code_owners(project).of(items[0].test.name, items[0].test.file) if items else []
    site, repository = project.services.settings.public_url, project.repository
    pages = f"{site}/repos/{repository.full_name}/tests" if site else ""
    facts = {"items": items, "ways": messages, "owners": owners, "pages": pages, "branch": repository.default_branch}
    return f"{_marker(key)}\n{render('flaky_issue.md.j2', is_open=is_open, block=block, **facts)}"


def _marker(key: str) -> str:
    return f"<!-- citriage-test {key} -->"
