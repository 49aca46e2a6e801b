"""Is the service fit to work? For the status page and `citriage doctor`. It names no repository."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from app.builds.services import Services
from app.core.errors import Postponed, RemoteError
from app.core.heartbeats import alive
from app.core.settings import Settings
from app.core.tables import OpenTask
from app.explanations.answer import Dropped
from app.explanations.asking import asked_in_last_day
from app.explanations.endpoint import Endpoint
from app.explanations.question import SAMPLE
from app.integrations.github import oauth, registration
from app.integrations.providers import registry
from app.worker.tables import Delivery

_LEVELS = {"read": 1, "write": 2, "admin": 3}
_DELIVERY_ADVICE = {
    401: "Make the App's webhook secret equal to `CITRIAGE_WEBHOOK_SECRET`, then redeliver.",
    404: f"Make the webhook's URL end in `{registration.WEBHOOK_PATH}`, and the proxy pass it on.",
}


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    BROKEN = "broken"


@dataclass(frozen=True)
class Check:
    name: str
    health: Health
    # Both are plain text, with `backticks` around code.
    found: str
    fix: str = ""
    url: str = ""


def check_up(services: Services) -> list[Check]:
    settings = services.settings
    if not settings.is_connected:
        fix = "Open the set-up link that `citriage serve` prints, or see docs/connect.md."
        return [Check("Credentials", Health.BROKEN, "GitHub is not connected.", fix)]
    groups = [_app if services.github.is_app else _token, _secret, _providers, _received, _work, _explanations, _links]
    return [check for group in groups for check in _asking_github(group, services)]


def _asking_github(group: Callable[[Services], Iterator[Check]], services: Services) -> Iterator[Check]:
    try:
        yield from group(services)
    except RemoteError as error:
        fix = "Check the App's id and private key, or the token." if error.status == 401 else ""
        yield Check("GitHub", Health.BROKEN, f"{error}.", fix or "Check `CITRIAGE_GITHUB_API_URL` and the network.")
    except Postponed as error:
        yield Check("GitHub", Health.WARNING, f"{error}.", f"Look again in {error.seconds:.0f} s.")


def _token(services: Services) -> Iterator[Check]:
    yield Check("Credentials", Health.OK, f"Comments appear as `{services.github.login()}`.")
    found = "GitHub does not list a token's permissions or its webhooks' events, so they were not checked."
    yield Check("Permissions", Health.WARNING, found, "Compare them with docs/connect.md.")
    if services.github.is_fine_grained:
        found = (
            "A fine-grained token cannot use the Checks API. So citriage cannot tell why a job was cancelled or has no "
            "log, does not see CI that reports only by check runs, and never merges."
        )
        yield Check("Checks", Health.WARNING, found, "Use a GitHub App, or a classic token, if you need those.")


def _app(services: Services) -> Iterator[Check]:
    app = registration.registration(services.github.own)
    owner = f"/organizations/{app.owner.login}" if app.owner.type == "Organization" else ""
    page = f"{services.settings.github_web_url}{owner}/settings/apps/{app.slug}"
    yield Check(
        "Credentials", Health.OK, f"GitHub accepts the key of the App `{app.slug}`, owned by `{app.owner.login}`."
    )
    yield from _installations(services, app)
    if lacking := _lacking(app):
        fix = "Grant them under Permissions & events."
        yield Check("Permissions", Health.BROKEN, f"The App lacks {lacking}.", fix, f"{page}/permissions")
    else:
        yield Check("Permissions", Health.OK, f"The App has all {len(registration.PERMISSIONS)}.")
    if unheard := ", ".join(f"`{event}`" for event in registration.EVENTS if event not in app.events):
        fix = "Subscribe to them under Permissions & events."
        yield Check("Events", Health.BROKEN, f"The App does not get {unheard}.", fix, f"{page}/permissions")
    else:
        yield Check("Events", Health.OK, f"The App gets all {len(registration.EVENTS)}.")
    yield from _webhook(services, page)


def _lacking(grants: registration.Grants) -> str:
    return ", ".join(
        f"`{name}: {level}`"
        for name, level in registration.PERMISSIONS.items()
        if _LEVELS.get(grants.permissions.get(name, ""), 0) < _LEVELS[level]
    )


def _installations(services: Services, app: registration.Registration) -> Iterator[Check]:
    served = [owner.lower() for owner in services.settings.allowed_owners or [app.owner.login]]
    ours = [one for one in registration.installations(services.github.own) if one.account.login.lower() in served]
    if not ours:
        found, fix = "The App is not installed on any account that citriage serves.", "Install it on your repositories."
        yield Check("Installation", Health.BROKEN, found, fix, f"{app.html_url}/installations/new")
    for one in ours:
        account = f"`{one.account.login}`"
        if one.suspended_at:
            yield Check("Installation", Health.BROKEN, f"Suspended on {account}.", "Unsuspend it.", one.html_url)
        elif _lacking(one) and not _lacking(app):
            found = f"{account} has not accepted {_lacking(one)}."
            yield Check("Installation", Health.BROKEN, found, "Accept the new permissions.", one.html_url)
        else:
            yield Check("Installation", Health.OK, f"Installed on {account}.")


def _webhook(services: Services, page: str) -> Iterator[Check]:
    url, public_url = registration.hook(services.github.own).url, services.settings.public_url
    expected = (public_url or "") + registration.WEBHOOK_PATH
    if not url.endswith(expected):
        found = f"It points to `{url.partition('?')[0]}`." if url else "It has no URL."
        health = Health.WARNING if url else Health.BROKEN
        yield Check("Webhook", health, found, f"Unless that leads here, make it end in `{expected}`.", page)
    if (last := registration.last_delivery(services.github.own)) is None:
        return
    what = f"GitHub's last delivery (`{last.event}`, {last.delivered_at:%Y-%m-%d %H:%M} UTC)"
    if 200 <= last.status_code < 300:
        yield Check("Webhook", Health.OK, f"{what} was accepted.")
    elif last.event == "ping" and last.status_code == 503:
        yield Check("Webhook", Health.OK, f"{what} came here before the set-up had ended, as is usual.")
    else:
        fix = _DELIVERY_ADVICE.get(last.status_code, f"Make sure that GitHub can reach `{expected}`, then redeliver.")
        yield Check("Webhook", Health.BROKEN, f"{what} failed: {last.status}.", fix, f"{page}/advanced")


def _secret(services: Services) -> Iterator[Check]:
    if services.settings.webhook_secret is None and not services.settings.poll:
        fix = "Set `CITRIAGE_WEBHOOK_SECRET` to the webhook's secret."
        yield Check("Webhook secret", Health.BROKEN, "None is set, so every delivery is refused.", fix)


def _providers(services: Services) -> Iterator[Check]:
    for provider in registry.PROVIDERS:
        try:
            if provider.ping(services.settings):
                yield Check(provider.title, Health.OK, "It answers.")
        except RemoteError as error:
            yield Check(
                provider.title, Health.BROKEN, f"{error}.", "Check its address and token; see docs/providers.md."
            )
        except Postponed as error:
            yield Check(provider.title, Health.WARNING, f"{error}.", f"Look again in {error.seconds:.0f} s.")


def _received(services: Services) -> Iterator[Check]:
    with services.database.read() as session:
        query = sa.select(Delivery.event, Delivery.received_at, Delivery.note).order_by(Delivery.id.desc())
        last = session.execute(query.limit(1)).first()
    if last is None:
        fix = "Push a commit or open a pull request, and look again."
        yield Check("Last delivery", Health.WARNING, "None has arrived yet.", fix)
        return
    found, note = f"`{last.event}`, at {last.received_at:%Y-%m-%d %H:%M} UTC", last.note or ""
    if "not served" in note:
        fix = "If it should be, add it to `CITRIAGE_ALLOWED_OWNERS`."
        yield Check("Last delivery", Health.WARNING, f"{found}, was ignored: {note}.", fix)
    elif note.startswith(("malformed", "failed")):
        yield Check("Last delivery", Health.WARNING, f"{found}, could not be read.", "citriage's own log says why.")
    else:
        yield Check("Last delivery", Health.OK, f"{found}.")


def _work(services: Services) -> Iterator[Check]:
    with services.database.read() as session:
        failed = session.scalar(sa.select(sa.func.count()).where(OpenTask.failures > 0))
    if workers := alive(services.database):
        yield Check("Workers", Health.OK, f"{workers} running.")
    else:
        yield Check("Workers", Health.BROKEN, "None is running on this database.", "Start `citriage serve`.")
    if failed:
        yield Check(
            "Tasks", Health.WARNING, f"{failed} failed when last tried.", "`GET /api/v1/tasks/failed` says why."
        )
    if services.settings.shadow:
        fix = "Unset `CITRIAGE_SHADOW` when you trust the verdicts."
        yield Check("Shadow mode", Health.WARNING, "Nothing is posted and nothing is rerun.", fix)


def _explanations(services: Services) -> Iterator[Check]:
    """It asks the model nothing, as that may cost money. `citriage doctor` does."""
    if services.settings.explain_url:
        (asked, kept), budget = asked_in_last_day(services), services.settings.explain_per_day
        found = f"In the last 24 hours, {asked} of {budget} requests were sent, and {kept} gave an explanation."
        if asked >= budget:
            yield Check("Explanations", Health.WARNING, found, "Raise `CITRIAGE_EXPLAIN_PER_DAY` to get more.")
        elif asked and not kept:
            yield Check("Explanations", Health.WARNING, found, "citriage's own log says why.")
        else:
            yield Check("Explanations", Health.OK, found)


def check_model(settings: Settings) -> Iterator[Check]:
    """With a real question: a server may list its models without looking at the key or supporting structured output."""
    if not settings.explain_url:
        return
    endpoint = Endpoint(settings)
    try:
        endpoint.explain(SAMPLE)
    except RemoteError as error:
        yield Check("Model", Health.BROKEN, f"{error}.", "Check `CITRIAGE_EXPLAIN_*`; see docs/explanations.md.")
    except Dropped as error:
        found = f"`{endpoint.model}` answers, but its answer to a sample was dropped: {error}."
        yield Check("Model", Health.WARNING, found, "Measure it with `citriage evaluate --explain`.")
    else:
        yield Check("Model", Health.OK, f"`{endpoint.model}` answers.")


def _links(services: Services) -> Iterator[Check]:
    settings = services.settings
    if settings.public_url is None:
        yield Check("Dashboard", Health.WARNING, "Comments do not link to it.", "Set `CITRIAGE_PUBLIC_URL`.")
    elif oauth.is_available(settings):
        yield Check("Dashboard", Health.OK, f"People sign in with GitHub at `{settings.public_url}`.")
    elif services.github.is_app:
        fix = "Set `CITRIAGE_GITHUB_CLIENT_ID` and `CITRIAGE_GITHUB_CLIENT_SECRET`; see docs/dashboard.md."
        yield Check("Dashboard", Health.WARNING, "Nobody can sign in with GitHub.", fix)
    elif settings.api_token is None:
        yield Check("Dashboard", Health.WARNING, "Nobody can sign in.", "Set `CITRIAGE_API_TOKEN`.")
