"""What reruns showed. For use in a query on Execution."""

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from app.builds.tables import Execution, Run
from app.integrations.providers.interface import State

_later = aliased(Execution)

# Most runs have one attempt, and this says so cheaply.
MAY_BE_RERUN = sa.exists().where(Run.id == Execution.run_id, Run.attempt > Execution.attempt)
# The state of the job's next execution that ran to its end, if there is one.
NEXT_RESULT = (
    sa.select(_later.state)
    .where(_later.run_id == Execution.run_id, _later.job_id == Execution.job_id, _later.attempt > Execution.attempt)
    .where(_later.state.in_((State.PASSED, State.FAILED)))
    # Of jobs that share a name, one that failed again speaks.
    .order_by(_later.attempt, _later.state)
    .limit(1)
    .scalar_subquery()
)
