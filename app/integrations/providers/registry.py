"""Every CI system that citriage knows. A new one is a subclass of Provider and a line here."""

from collections.abc import Callable

from app.core.settings import Settings
from app.integrations.providers import actions, buildkite, gitlab, statuses, uploads
from app.integrations.providers.circleci import provider as circleci
from app.integrations.providers.interface import Provider
from app.integrations.providers.jenkins import provider as jenkins

PROVIDERS: list[type[Provider]] = [
    actions.Actions,
    jenkins.Jenkins,
    jenkins.AutoTester,
    circleci.CircleCI,
    buildkite.Buildkite,
    gitlab.GitLab,
    statuses.StatusOnly,
    uploads.Uploads,
]


def provider_named(name: str) -> type[Provider]:
    """An unknown name, as in data that a later version wrote, is a system that cannot be asked anything."""
    return next((provider for provider in PROVIDERS if provider.name == name), Provider)


def provider_of_link(settings: Settings, link: str) -> type[Provider]:
    return next((provider for provider in PROVIDERS if provider.owns(settings, link)), statuses.StatusOnly)


def provider_names(has_capability: Callable[[type[Provider]], bool]) -> list[str]:
    """For a query."""
    return [provider.name for provider in PROVIDERS if has_capability(provider)]
