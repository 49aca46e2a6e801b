"""One message to a Slack-compatible webhook when trouble starts, and one when it ends."""

import html
from datetime import timedelta
from urllib.parse import quote

import httpx
import sqlalchemy as sa

from app.builds.project import Project
from app.builds.services import Services
from app.core.errors import RemoteError
from app.core.http_client import http_client
from app.worker.broken_branch import broken_branch
from app.worker.incidents import Trouble, troubles
from app.worker.metrics import backlog
from app.worker.tables import Alert

BACKLOG_PATIENCE = timedelta(minutes=10)


def alert_on_repository(project: Project, _subject: str) -> None:
    if project.services.settings.alert_webhook_url and not project.shadow:
        _announce(
            project.services, f"{project.id}/", project.repository.full_name, broken_branch(project) + troubles(project)
        )


def alert_on_backlog(services: Services) -> None:
    if services.settings.alert_webhook_url and not services.settings.shadow:
        with services.database.read() as session:
            waiting = backlog(session, services.clock.now())
        message = f"Its own queue is stuck: work has waited {waiting.oldest_seconds / 60:.0f} minutes."
        is_stuck = waiting.oldest_seconds > BACKLOG_PATIENCE.total_seconds()
        _announce(services, "0/", "citriage", [Trouble("backlog", message, "It has caught up.")] if is_stuck else [])


def _announce(services: Services, scope: str, name: str, current: list[Trouble]) -> None:
    with services.database.read() as session:
        raised = {alert.key: alert for alert in session.scalars(sa.select(Alert).where(Alert.key.startswith(scope)))}
    for trouble in current:
        if raised.pop(scope + trouble.key, None) is None:
            alert = Alert(key=scope + trouble.key, recovery=trouble.recovery, raised_at=services.clock.now())
            link = f" <{quote(trouble.url, safe=':/?=#%')}>" if trouble.url.startswith("http") else ""
            _tell(services, alert, True, f"🔴 {_plain(f'{name}: {trouble.message}')}{link}")
    for alert in raised.values():
        if alert.recovery:
            _tell(services, alert, False, f"✅ {_plain(f'{name}: {alert.recovery}')}")
        else:
            _record(services, alert, False)


def _tell(services: Services, alert: Alert, is_raised: bool, text: str) -> None:
    """Such a webhook cannot be asked what it got, so a message is sent again only if it surely did not arrive."""
    url = services.settings.alert_webhook_url
    _record(services, alert, is_raised)
    try:
        with http_client(services.settings.ca_file) as client:
            status = client.post(url.get_secret_value() if url else "", json={"text": text}).status_code
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
        _record(services, alert, not is_raised)
        raise RemoteError(f"Cannot reach CITRIAGE_ALERT_WEBHOOK_URL ({type(error).__name__})") from None
    if status >= 300:
        if status != httpx.codes.GATEWAY_TIMEOUT:
            _record(services, alert, not is_raised)
        raise RemoteError(f"CITRIAGE_ALERT_WEBHOOK_URL answered {status}", status)


def _record(services: Services, alert: Alert, is_raised: bool) -> None:
    with services.database.write() as session:
        session.execute(sa.delete(Alert).filter_by(key=alert.key))
        if is_raised:
            session.add(Alert(key=alert.key, recovery=alert.recovery, raised_at=alert.raised_at))


def _plain(text: str) -> str:
    """Slack reads <...> as a link or a mention; Mattermost and Discord also act on a bare @channel."""
    return html.escape(text[:1500], quote=False).replace("@", "@\u200b")
