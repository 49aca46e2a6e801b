"""What failed and whose problem it is, in so few words that an agent can always afford them.

Whatever a pull request can influence, from a job's name to a rule's advice, goes under the key `untrusted`.
"""

from collections import defaultdict
from dataclasses import dataclass

from app.bot.markdown import clip
from app.bot.render_comment import error_text, render
from app.bot.summary import Entry, Summary
from app.triage.assessment import FailedJob, Failure
from app.web.agents.compact_json import Json, estimate_tokens, filled
from app.web.agents.outcome import Outcome, Triage
from classifiers.models import Finding

# Below 2,000, because random letters cost real tokenizers a little more than we estimate.
MAX_TOKENS = 1850
MAX_CAUSES = 5


@dataclass(frozen=True)
class _Detail:
    """How much is said of each cause."""

    width: int
    error_lines: int
    evidence: int
    job_names: int


# The last fits whatever the text is.
_DETAILS = (
    _Detail(300, 6, 3, 3),
    _Detail(200, 4, 2, 2),
    _Detail(160, 3, 1, 1),
    _Detail(120, 2, 1, 1),
    _Detail(120, 1, 0, 1),
    _Detail(60, 1, 0, 1),
    _Detail(30, 1, 0, 0),
    _Detail(0, 1, 0, 0),
)


def first_answer(triage: Triage, offset: int = 0) -> Json:
    summary, causes = triage.summary, causes_of(triage.summary)
    shown, later = causes[offset : offset + MAX_CAUSES], causes[offset + MAX_CAUSES :]
    heading = {
        "repository": triage.project.repository.full_name,
        **filled(pull=summary.pull_number),
        "commit": summary.sha,
        "outcome": triage.outcome,
        "summary": _in_a_line(triage),
        "finished": summary.finished,
        "jobs": _count_jobs(summary),
    }
    left_out = filled(causes=len(later), their_jobs=sum(len(entry.jobs) for entry in later))
    rest = filled(left_out=left_out, next_offset=later and offset + MAX_CAUSES)
    # Each cause has its share, so that one noisy log cannot crowd out the others.
    room = MAX_TOKENS - estimate_tokens({**heading, "causes": [], **rest})
    told = []
    for index, entry in enumerate(shown):
        told.append(_fitted(entry, room // (len(shown) - index)))
        room -= estimate_tokens(told[-1]) + 1
    return {**heading, "causes": told, **rest}


def causes_of(summary: Summary) -> list[Entry]:
    """The comment's entries, and then the failures that do not count."""
    others: dict[object, list[FailedJob]] = defaultdict(list)
    for job in summary.jobs:
        if not job.counts:
            others[job.attempts.superseded, job.ruling.verdict, job.failures[0].finding.signature].append(job)
    return [*summary.entries, *map(Entry, others.values())]


def state_of(jobs: list[FailedJob]) -> Json:
    """Of jobs that have one cause."""
    return {
        "verdict": jobs[0].ruling.verdict,
        "standing": Entry(jobs).standing,
        **filled(
            stale=any(job.is_stale for job in jobs),
            new_intermittent=jobs[0].ruling.new_intermittent,
            passed_on_rerun=all(job.passed_on_rerun for job in jobs),
            being_rerun=any(job.is_red and job.is_being_rerun for job in jobs),
            replaced=jobs[0].attempts.superseded,
            allowed_to_fail=jobs[0].attempts.is_allowed_to_fail,
        ),
    }


def place_of(finding: Finding, file: str | None = None) -> str:
    path = file or finding.path
    return f"{path}:{finding.path_line}" if path and finding.path_line else path or ""


def job_id(job: FailedJob, failure: Failure | None = None) -> int:
    """That of the attempt whose log has the failure."""
    return (failure or job.failures[0]).execution_id


def _in_a_line(triage: Triage) -> str:
    """The comment's first line, unless it would promise too much."""
    summary = triage.summary
    if any(job.is_stale for job in summary.jobs) and triage.outcome == Outcome.PENDING:
        return "Too early to say: some verdicts are out of date"
    line = render("first_line.md.j2", summary=summary).strip()
    if triage.outcome == Outcome.UNTESTED:
        return f"{line}; but jobs were cancelled, or none ran"
    return f"{line}; not final yet" if triage.outcome == Outcome.PENDING and summary.finished else line


def _count_jobs(summary: Summary) -> Json:
    return filled(
        **{verdict.value: count for verdict, count in summary.failed.items()},
        being_read=summary.unread,
        allowed_to_fail=len(summary.allowed),
        replaced=len(summary.replaced),
        passed=summary.passed,
        cancelled=summary.cancelled,
        running=summary.running,
        held_up=len(summary.holds),
    )


def _fitted(entry: Entry, tokens: int) -> Json:
    for detail in _DETAILS:
        if estimate_tokens(cause := _cause(entry, detail)) < tokens:
            break
    return cause


def _cause(entry: Entry, detail: _Detail) -> Json:
    finding = entry.lead.finding

    def short(text: str) -> str:
        return clip(text, detail.width) if detail.width else ""

    def whole(text: str | None) -> str | None:
        """Half a command or a path would mislead."""
        return text if text and len(text) <= 2 * detail.width else None

    untrusted = filled(
        title=short(finding.headline),
        at=whole(place_of(finding, entry.lead.file)),
        error="\n".join(short(line) for line in error_text(entry.lead, detail.error_lines).split("\n")),
        next=short(entry.remedy),
        reproduce=whole(finding.test_command),
        evidence=[short(item.text) for item in entry.evidence[: detail.evidence]],
        job_names=[short(job.name) for job in entry.jobs[: detail.job_names]],
    )
    left_out = filled(
        job_names=len(entry.jobs[detail.job_names :]),
        evidence=len(entry.evidence[detail.evidence :]),
        failures=len(entry.others),
        tests=len(finding.tests[1:]),
    )
    return {
        "job_id": job_id(entry.jobs[0]),
        **state_of(entry.jobs),
        "jobs": len(entry.jobs),
        **filled(line=finding.line, untrusted=untrusted, left_out=left_out),
    }
