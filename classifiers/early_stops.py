"""Whether a test run ended before all of its tests had run."""

from classifiers.clues import Clue
from classifiers.folding import taken_down
from classifiers.mentions import running_at
from classifiers.survey import Survey


def stopped_early(survey: Survey, clues: list[Clue]) -> str | None:
    if survey.failed.stop_reason:
        return survey.failed.stop_reason
    crashes = (each for clue in clues for each in taken_down(clue) if each.is_crash)
    return "A crash or a time-out ended the run" if any(_cut_a_run_short(crash, survey) for crash in crashes) else None


def _cut_a_run_short(crash: Clue, survey: Survey) -> bool:
    """A runner that reports the crash as one test's failure goes on, unless the crash took further tests with it."""
    if crash.test and crash.test in survey.failed.tests:
        return crash.report.language == "go" or _was_running_a_test(crash, survey)
    return crash.test is not None or (
        crash.line > survey.tests_end and not survey.failed.tallies and bool(crash.report.language)
    )


def _was_running_a_test(crash: Clue, survey: Survey) -> bool:
    return running_at(survey.log, survey.step.lines, crash.report.lines[-1]) is not None
