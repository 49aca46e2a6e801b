"""Whether a test that fails in another job on the base has only moved to this one."""

from collections.abc import Collection
from datetime import datetime
from functools import cached_property

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredFinding
from app.builds.job_families import are_called_shards, are_numbered_like_shards
from app.builds.same_failure import Symptom, is_same_error
from app.builds.tables import Execution, Job
from app.integrations.providers.interface import State


class Shards:
    """The jobs of one family in the run that is being judged."""

    def __init__(self, session: Session, execution: Execution, as_of: datetime | None) -> None:
        self._session, self._execution, self._as_of = session, execution, as_of
        self.were_read = False

    def has_moved(self, symptom: Symptom, source: Job, names_on_base: Collection[str]) -> bool:
        """A test runs in one shard only, so it must have left `source`. Unless the names say so, that must be seen."""
        self.were_read = True
        found = self._symptoms.get(source.name)
        if any(is_same_error(symptom, other) for other in found or ()):
            return False
        # Any other failure may have stopped it before its tests.
        has_left = found is not None and all(other.tests for other in found)
        if are_called_shards(names_on_base):
            # A crash names no test, and could be in both.
            return has_left or bool(symptom.tests)
        return has_left and bool(symptom.tests) and are_numbered_like_shards(names_on_base)

    @cached_property
    def _symptoms(self) -> dict[str, list[Symptom]]:
        """By the name of each job that has a result. A failure that is still unread could be anything."""
        query = sa.select(Job.name, Execution.state, StoredFinding.symptom).select_from(Execution).join(Job)
        query = query.outerjoin(StoredFinding).where(
            Execution.run_id == self._execution.run_id,
            Job.family == self._execution.job.family,
            Execution.state.in_((State.PASSED, State.FAILED)),
            Execution.completed_at <= self._as_of if self._as_of else sa.true(),
        )
        found: dict[str, list[Symptom]] = {}
        for name, state, stored in self._session.execute(query):
            found.setdefault(name, []).extend([Symptom.from_json(stored)] if state == State.FAILED else [])
        return found
