"""Findings for what we could not see. Any real failure may hide there, so each is `unknown`."""

import re
from dataclasses import replace

from app.integrations.providers.interface import ReportedTest
from classifiers.masking import mask_text
from classifiers.models import Diagnosis, Excerpt, Finding, Kind, Verdict
from classifiers.signatures import signature

_WORD = re.compile(r"\w+")
_TESTS_NAMED = 10
_STEP_UNEXPLAINED = "The log does not explain every failed step"


def gap(title: str, text: str, step: str | None = None) -> Finding:
    return Finding(
        line=0,
        text=text,
        verdict=Verdict.UNKNOWN,
        signature=signature(text),
        excerpt=Excerpt(0, 0, text),
        title=title,
        message=text,
        generic=True,
        step=step,
        remedy="Open the job to see what happened.",
    )


def is_beside_the_log(finding: Finding) -> bool:
    """A gap that reading the log again would not bring up."""
    return not finding.line and finding.title != _STEP_UNEXPLAINED


def unread(reason: str) -> Diagnosis:
    return Diagnosis(Verdict.UNKNOWN, (gap("The log could not be read", reason),))


def unexplained_cancellation(reason: str) -> Diagnosis:
    return Diagnosis(
        Verdict.UNKNOWN, (gap("The job was cancelled, perhaps for time, and CI would not say why", reason),)
    )


def is_lost_machine(finding: Finding) -> bool:
    return finding.kind == Kind.MACHINE and not finding.generic


def without_log(from_notes: Diagnosis, reason: str) -> Diagnosis:
    """Notes are only a few of a job's lines. They tell the whole story only when the machine itself was lost."""
    if any(map(is_lost_machine, from_notes.findings)):
        return from_notes
    return replace(from_notes, findings=from_notes.findings + unread(reason).findings)


def with_tests(diagnosis: Diagnosis, tests: list[ReportedTest]) -> Diagnosis:
    """Add a gap if the CI system knows of a failed test that the log does not show."""
    logged = "\n".join([*diagnosis.failed_tests, *(test for finding in diagnosis.findings for test in finding.tests)])
    words = set(_WORD.findall(logged))
    # Reports and logs write a test's name differently, but with the same words.
    missing = [t.name for t in tests if t.outcome == "failed" and not words.issuperset(_WORD.findall(t.name) or [""])]
    if not missing:
        return diagnosis
    text = mask_text(f"Failed tests: {', '.join(missing[:_TESTS_NAMED])}")[:1000]
    return replace(diagnosis, findings=(*diagnosis.findings, gap("The log does not show every failed test", text)))


def with_steps(findings: tuple[Finding, ...], failed_steps: list[str]) -> tuple[Finding, ...]:
    """Name each finding's step as CI does, and add a gap if a failed step has no finding."""
    logged_steps = list(dict.fromkeys(finding.step for finding in sorted(findings, key=lambda finding: finding.line)))
    if len(failed_steps) == 1:
        return tuple(replace(finding, step=failed_steps[0]) for finding in findings)
    if len(failed_steps) == len(logged_steps):
        names = dict(zip(logged_steps, failed_steps, strict=True))
        return tuple(replace(finding, step=names[finding.step]) for finding in findings)
    if len(failed_steps) > len(logged_steps):
        text = f"Failed steps: {', '.join(failed_steps)}"
        return (*findings, gap(_STEP_UNEXPLAINED, text))
    return findings
