"""Pulls probes from the service and runs them, one at a time, whenever the GPUs are idle."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event, Thread

from gpu_probes import launch
from gpu_probes.client import Client, Lease, RevokedError, ServiceError
from gpu_probes.models import (
    Capabilities,
    InvalidValueError,
    Outcome,
    ProbeRequest,
    ProbeResult,
    Progress,
    one_line,
    quoted,
)
from gpu_probes.offers import Cuda, offered_probes
from gpu_probes.policy import Policy

log = logging.getLogger(__name__)

# Registering is also how the service knows that a busy runner is alive.
REGISTER_SECONDS = 60
INSPECT_SECONDS = 600
_LONGEST_PAUSE_SECONDS = 60
_DELIVERY_ATTEMPTS = 8
_ONCE_IDLE_POLLS = 12


@dataclass
class Agent:
    client: Client
    policy: Policy
    ci_runners: tuple[str, ...] = ()
    expected_gpus: int | None = None
    poll_seconds: float = 5
    _capabilities: Capabilities | None = field(default=None, init=False)
    _use: launch.GpuUse = field(default=launch.GpuUse(), init=False)
    _inspect_at: float = field(default=0, init=False)
    _register_at: float = field(default=0, init=False)
    # Of the running probe.
    _progress: Progress | None = field(default=None, init=False)
    # The request of the last bisection whose lease was lost, and how far that had come.
    _interrupted: tuple[object, Progress] | None = field(default=None, init=False)

    def run_forever(self) -> None:
        """Ends only with RevokedError."""
        failures = 0
        while True:
            try:
                worked, failures = self._ready() and self._work(), 0
            except ServiceError as error:
                log.warning("Will try again: %s", error)
                worked, failures, self._register_at = False, failures + 1, 0
            if not worked:
                self._pause(failures)

    def run_once(self) -> None:
        """At most one probe, and a bounded wait for an idle GPU: the caller is paying for the machine."""
        for _ in range(_ONCE_IDLE_POLLS):
            if self._ready() and self._work():
                return
            if not self._use.is_busy:
                log.info("No probe is waiting")
                return
            self._pause(0)
        log.info("The GPU stayed busy, so no probe was taken")

    def _pause(self, failures: int) -> None:
        time.sleep(min(self.poll_seconds * 2 ** min(failures, 10), max(self.poll_seconds, _LONGEST_PAUSE_SECONDS)))

    def _ready(self) -> bool:
        """Keeps the service's picture of this machine current, and says whether to ask for work."""
        if self._capabilities is None or time.monotonic() >= self._inspect_at:
            self._capabilities, self._register_at = self._inspect(), 0
        if time.monotonic() >= self._register_at:
            self.client.register(self._capabilities)
            self._register_at = time.monotonic() + REGISTER_SECONDS
        if self.policy.launcher:
            return True  # Its scheduler knows which GPUs are free.
        was_busy, self._use = self._use.is_busy, launch.gpu_use(self._capabilities.environment)
        if self._use.is_busy and not was_busy:
            log.info("Waiting until no job uses the GPU")
        return not self._use.is_busy or self._use.held_seconds > 0

    def _inspect(self) -> Capabilities:
        if self.policy.launcher:
            log.info("Waiting for the launcher, to see what machine it gives")
        found = launch.inspect_machine(self.policy)
        # Through a launcher each look costs an allocation, so one that succeeded is not repeated.
        is_final = self.policy.launcher and found.cuda not in (Cuda.BROKEN, Cuda.UNREACHED)
        self._inspect_at = math.inf if is_final else time.monotonic() + INSPECT_SECONDS
        probes = offered_probes(found.cuda, self.policy, bool(self.expected_gpus), found.has_sanitizer)
        repositories = self.policy.replay_repositories if "replay" in probes else ()
        capabilities = Capabilities(found.environment, probes, self.ci_runners, repositories, reads_matrices=True)
        if capabilities != self._capabilities:
            if found.problem:
                log.warning("No probe that needs CUDA can run: %s", found.problem)
            log.info("Offering %s on %s", ", ".join(probes) or "nothing", found.environment.label)
        return capabilities

    def _work(self) -> bool:
        lease = self.client.lease(self._use.held_seconds)
        if lease is None:
            return False
        self._progress = self._saved_progress(lease)
        with self._heartbeats(lease) as lost:
            result = self._answer(lease, lost)
            log.info("%s: %s: %s", result.probe, result.outcome, result.summary)
            if lost.is_set() or not self._deliver(lease, result):
                log.info("The lease had ended, so the result was dropped")
                if self._progress and self._progress.bisect:
                    self._interrupted = lease.request, self._progress
        if not self.policy.launcher and (result.probe == "health" or result.outcome is Outcome.INCONCLUSIVE):
            self._inspect_at = 0  # The machine may have broken, or recovered.
        return True

    def _saved_progress(self, lease: Lease) -> Progress | None:
        """Our own or the service's, whichever has come further."""
        saved = [lease.progress] if lease.progress else []
        if self._interrupted and self._interrupted[0] == lease.request:
            saved, self._interrupted = [self._interrupted[1], *saved], None
        return max(saved, key=lambda progress: progress.bisect.builds if progress.bisect else 0, default=None)

    def _note(self, progress: Progress) -> None:
        self._progress = progress

    def _answer(self, lease: Lease, lost: Event) -> ProbeResult:
        try:
            request = ProbeRequest.from_json(lease.request)
        except InvalidValueError as error:
            probe = lease.request.get("probe") if isinstance(lease.request, dict) else "unknown"
            summary = f"This runner cannot read the request: {quoted(error)}"
            return ProbeResult(one_line(str(probe), 80), Outcome.INCONCLUSIVE, summary)
        if "matrix" in request.params and not request.repository:
            return ProbeResult(
                request.probe, Outcome.INCONCLUSIVE, "A runner reads none of its own files for a service"
            )
        if request.probe == "health":
            known = {"gpus": self.expected_gpus, "leftover_seconds": self._use.held_seconds}
            request = ProbeRequest("health", request.params | {name: value for name, value in known.items() if value})
        return launch.run_probe(request, self.policy, lost, self._note, self._progress)

    def _deliver(self, lease: Lease, result: ProbeResult) -> bool:
        for failures in range(_DELIVERY_ATTEMPTS - 1):
            try:
                return self.client.deliver(lease, result)
            except ServiceError as error:
                log.warning("Will send the result again: %s", error)
                self._pause(failures)
        return self.client.deliver(lease, result)

    @contextmanager
    def _heartbeats(self, lease: Lease) -> Iterator[Event]:
        """Yields an event that is set when the lease is lost."""
        lost, done, revocations = Event(), Event(), []

        def beat() -> None:
            while not lost.is_set() and not done.wait(min(lease.seconds, 3 * REGISTER_SECONDS) / 3):
                try:
                    if not self.client.heartbeat(lease, self._progress):
                        lost.set()
                except RevokedError as error:
                    revocations.append(error)
                    lost.set()
                except ServiceError as error:
                    log.warning("Missed a heartbeat: %s", error)

        Thread(target=beat, daemon=True).start()
        try:
            yield lost
        finally:
            done.set()
        if revocations:
            raise revocations[0]
