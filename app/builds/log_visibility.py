"""How much of a log a repository's readers may see. A CI system other than GitHub's may be internal."""

from app.builds.project import Project
from app.integrations.providers.registry import provider_names
from classifiers.models import Excerpt, Finding, Kind

WITHHELD = "Only people with write access may see this log."
OPEN_PROVIDERS = provider_names(lambda provider: provider.is_on_github)


def may_see_all_excerpts(project: Project, is_writer: bool) -> bool:
    return is_writer or project.services.settings.outside_logs != "hidden"


def may_see_excerpts(project: Project, provider: str, is_writer: bool) -> bool:
    return provider in OPEN_PROVIDERS or may_see_all_excerpts(project, is_writer)


def may_see_log(project: Project, provider: str, is_writer: bool) -> bool:
    return is_writer or provider in OPEN_PROVIDERS or project.services.settings.outside_logs == "full"


def withheld(finding: Finding, label: str = "") -> Finding:
    """Built anew from what is harmless, so that a field added later is withheld too.

    A signature would confirm a guess at the text, so `label` takes its place.
    """
    title = "A failure" if finding.kind == Kind.OTHER else f"A {finding.kind} failure"
    excerpt = Excerpt(0, 0, WITHHELD)
    return Finding(0, WITHHELD, finding.verdict, label, excerpt, finding.rule, title, finding.kind, generic=True)
