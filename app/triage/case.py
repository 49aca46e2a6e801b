"""Everything that is known about one failure, and what is concluded from it."""

from dataclasses import dataclass
from enum import StrEnum

from app.probes.bisections import Breakage
from app.probes.trials import Trial
from app.triage.base_story import BaseRecord
from app.triage.evidence import Evidence
from classifiers.models import Finding, Verdict


class Standing(StrEnum):
    """Weakest first."""

    TENTATIVE = "tentative"
    CHECKING = "checking"
    CONFIRMED = "confirmed"


@dataclass(frozen=True)
class Repeat:
    """A rerun that failed with the same error."""

    url: str
    on_another_machine: bool = False
    # The machine's name, if it was failing unrelated PRs at the time.
    sick_machine: str | None = None


@dataclass(frozen=True)
class Sighting:
    """The same failure on an unrelated PR by another, trusted author."""

    pull_number: int
    url: str
    passed_on_rerun: bool
    # It was at about the same time and, unless it is the network's, on the same machine or on none with a name.
    is_alongside: bool = False
    # It was in the same job, tested with the same commit of the base.
    is_on_same_base: bool = False


@dataclass(frozen=True)
class Inherited:
    """The same failure on the PR that this one is stacked on, at the commit that this one was tested with."""

    pull_number: int
    sha: str
    url: str
    passed_on_rerun: bool = False


@dataclass(frozen=True)
class Outage:
    pulls: int
    is_over: bool
    url: str


@dataclass(frozen=True)
class RuleRecord:
    """How a rule's "flaky" fared when jobs were rerun, outages aside."""

    borne_out: int = 0
    refuted: int = 0


@dataclass(frozen=True)
class Surge:
    """The change's own runs, in which a flaky test fails more often than its rate explains."""

    failures: int
    runs: int


@dataclass(frozen=True)
class Flake:
    """How often the test has flaked on the base in this way, in this environment."""

    branch: str
    failures: int
    runs: int
    url: str
    surge: Surge | None = None


@dataclass(frozen=True)
class Case:
    finding: Finding
    url: str = ""
    # A later attempt of the same run, so of the same code.
    passed_on_rerun: str | None = None
    # A newer run of the workflow, which may have had another base or other inputs.
    passed_in_newer_run: str | None = None
    repeats: tuple[Repeat, ...] = ()
    is_being_rerun: bool = False
    base: BaseRecord | None = None
    # The commit is on its branch already, so there is no base to blame.
    landed: bool = False
    sightings: tuple[Sighting, ...] = ()
    inherited: Inherited | None = None
    # Where the job ran out of something, the base or an unrelated PR did too. The address of such a job.
    ran_out_too: str | None = None
    outage: Outage | None = None
    rule_record: RuleRecord = RuleRecord()
    diff_is_known: bool = True
    diff_url: str = ""
    # Changed files that could have caused it: one that was being built or run, and one that sets the job up.
    changed_source: str | None = None
    changed_set_up: str | None = None
    # The finding's file as the repository names it, and whether the change edits it.
    file: str | None = None
    edits_file: bool = False
    # Whether the diff touches CI or dependency files.
    touches_set_up: bool = False
    trials: tuple[Trial, ...] = ()
    breakage: Breakage | None = None
    flake: Flake | None = None

    @property
    def changed_file(self) -> str | None:
        return self.changed_source or self.changed_set_up


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    standing: Standing
    evidence: tuple[Evidence, ...]
    # It passed on rerun, but has never been seen without this change.
    new_intermittent: bool = False
