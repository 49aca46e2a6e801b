"""Takes each build from request to queue item to result, or stops it. Every step may be repeated after a crash."""

import logging
from datetime import timedelta

from app.bot.autotester.rounds import record_round, stop_builds
from app.bot.autotester.tables import Build, BuildState, Round
from app.builds.project import Project
from app.core.errors import RemoteError
from app.integrations.providers.interface import State
from app.integrations.providers.jenkins import payloads
from app.integrations.providers.jenkins.links import job_at
from app.integrations.providers.jenkins.provider import AutoTester
from classifiers.masking import mask_text

# How long a request of unknown fate may take to show in the queue.
UNCLEAR_FOR = timedelta(seconds=15)
# One on each look, until the build ends. The last two are for a pipeline that does not stop.
STOP_REQUESTS = ("stop", "stop", "stop", "term", "kill")
_RESULTS = {State.PASSED: BuildState.PASSED, State.FAILED: BuildState.FAILED, State.CANCELLED: BuildState.STOPPED}

log = logging.getLogger(__name__)


def drive(project: Project, round_: Round, may_send: bool) -> str | None:
    """Return why Jenkins could not be asked, if so."""
    drivers = [_Driver(project, round_, build) for build in round_.builds if not build.state.is_final]
    faults = [driver.look(may_send) for driver in drivers]
    overdue = [driver for driver in drivers if driver.is_overdue]
    for driver in overdue:
        driver.build.stop_as = BuildState.NEVER_STARTED
    if overdue:
        stop_builds(round_)
        for driver in drivers:
            driver.save()
    faults += [driver.stop() for driver in drivers if driver.build.stop_as]
    return next(filter(None, faults), None)


def _is_same_value(sent: str, kept: str) -> bool:
    """Jenkins may trim a value, and for a boolean parameter reads anything but "true" as false."""
    sent, kept = sent.strip().lower(), kept.strip().lower()
    return sent == kept or (kept == "false" and sent != "true")


class _Driver:
    def __init__(self, project: Project, round_: Round, build: Build) -> None:
        self._project, self._jenkins, self._round, self.build = project, project.connect(AutoTester), round_, build
        self._saved, self._is_seen = self._content(), False

    @property
    def is_overdue(self) -> bool:
        limit = timedelta(minutes=self._project.options.autotester.start_minutes)
        is_late = self._project.now() - self._round.began_at >= limit
        return is_late and self.build.state.is_waiting and not self.build.stop_as and self._is_seen

    def look(self, may_send: bool) -> str | None:
        build, fault = self.build, None
        try:
            self._observe()
            if build.state == BuildState.NEW and may_send and not build.stop_as:
                self._send()
                self._observe()
        except RemoteError as error:
            fault = self._note(error)
        # While Jenkins is away, a build that we have sent may have started unseen.
        self._is_seen = fault is None or build.state == BuildState.NEW
        self.save()
        return fault

    def stop(self) -> str | None:
        build, fault = self.build, None
        try:
            if build.state == BuildState.QUEUED and build.queue_id is not None:
                self._jenkins.cancel(build.queue_id)
                self._observe()
            if build.state == BuildState.RUNNING and build.number and build.stop_requests < len(STOP_REQUESTS):
                self._jenkins.stop(build.job, build.number, STOP_REQUESTS[build.stop_requests])
                build.stop_requests += 1
                self._observe()
        except RemoteError as error:
            fault = self._note(error)
        if build.state == BuildState.NEW:
            self._end(build.stop_as or BuildState.STOPPED)
        self.save()
        return fault

    def save(self) -> None:
        if self._content() != self._saved:
            with self._project.write() as session:
                session.merge(self.build)
                record_round(self._project, session, session.get_one(Round, self._round.id))
            self._saved = self._content()

    def _send(self) -> None:
        build, parameters = self.build, self._round.parameters
        job = self._jenkins.job(build.job)
        # Jenkins would drop them without a word, and build something else.
        if missing := sorted(set(parameters) - job.parameter_names):
            self._end(BuildState.FAILED, f"The Jenkins job has no parameter {', '.join(missing)}.")
            return
        build.state, build.sent_at, build.lowest_number = BuildState.SENDING, self._project.now(), job.next_build_number
        self.save()
        try:
            build.queue_id = self._jenkins.start(build.job, parameters)
        except RemoteError as error:
            if not error.is_refusal:
                raise
            self._end(BuildState.FAILED, f"{error} when asked to start the job.")
        if build.queue_id is not None:
            build.state = BuildState.QUEUED

    def _observe(self) -> None:
        if self.build.state == BuildState.SENDING:
            self._find_request()
        if self.build.state == BuildState.QUEUED and self.build.queue_id is not None:
            self._follow_queue_item(self.build.queue_id)
        if self.build.state == BuildState.RUNNING and self.build.number:
            self._follow_build(self._jenkins.build(self.build.job, self.build.number))

    def _find_request(self) -> None:
        """The queue first: what leaves it between the two looks is then among the builds."""
        build = self.build
        if item := next(filter(self._has_our_parameters, self._jenkins.queued(build.job)), None):
            build.state, build.queue_id = BuildState.QUEUED, item.id
            return
        if numbers := [found.number for found in self._newer_builds() if self._has_our_parameters(found)]:
            self._run(min(numbers))
        elif build.sent_at and self._project.now() - build.sent_at >= UNCLEAR_FOR:
            build.state = BuildState.NEW

    def _follow_queue_item(self, queue_id: int) -> None:
        build, item = self.build, self._jenkins.queue_item(queue_id)
        # A Jenkins that has lost its queue gives the same ids out again.
        if item is None or job_at(item.task.url).lower() != build.job.lower() or not self._agrees(item):
            builds = (found for found in self._newer_builds() if found.queue_id == queue_id)
            if own := next(filter(self._agrees, builds), None):
                self._run(own.number)
            else:
                self._start_over()
        elif item.executable:
            self._run(item.executable.number)
        elif item.cancelled:
            self._end(build.stop_as or BuildState.STOPPED, build.why)
        elif item.why:
            build.why = mask_text(" ".join(item.why.split()))[:300]

    def _follow_build(self, found: payloads.Build) -> None:
        if not self._agrees(found):
            self._start_over()
            return
        self.build.machine, self.build.started_at = self._jenkins.machine(self.build.job, found), found.started_at
        if found.state.is_final:
            was_stopped = self.build.stop_requests and found.result == "ABORTED"
            self._end(BuildState.STOPPED if was_stopped else _RESULTS[found.state])

    def _newer_builds(self) -> list[payloads.Build]:
        recent = self._jenkins.recent_builds(self.build.job)
        return [found for found in recent if found.number >= (self.build.lowest_number or 0)]

    def _has_our_parameters(self, item: payloads.WithActions) -> bool:
        """Enough to take it for ours without an id."""
        return self._agrees(item) and any(self._round.sha in item.parameters.get(n, "") for n in self._round.parameters)

    def _agrees(self, item: payloads.WithActions) -> bool:
        """Jenkins does not give a password back."""
        given, ours = item.parameters, self._round.parameters
        known = ours.keys() & given.keys()
        return bool(known) and all(_is_same_value(ours[name], given[name]) for name in known)

    def _start_over(self) -> None:
        build = self.build
        build.state, build.queue_id, build.number, build.stop_requests = BuildState.NEW, None, None, 0

    def _run(self, number: int) -> None:
        self.build.state, self.build.number, self.build.why = BuildState.RUNNING, number, ""

    def _end(self, state: BuildState, why: str | None = None) -> None:
        self.build.state, self.build.ended_at = state, self._project.now()
        self.build.why = self.build.why if why is None else why

    def _note(self, error: RemoteError) -> str | None:
        log.warning("%s: %s", self.build.job, error)
        if error.status == 404:
            self._end(self.build.stop_as or BuildState.FAILED, "Jenkins has no such job or build.")
            return None
        if self.build.state == BuildState.NEW:
            self.build.why = f"{error}."
        return f"{error}."

    def _content(self) -> list[object]:
        return [getattr(self.build, column.key) for column in Build.__table__.columns]
