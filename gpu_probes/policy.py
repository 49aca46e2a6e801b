"""What a machine's operator decides, and the service cannot."""

from dataclasses import dataclass

from gpu_probes.models import ProbeRequest

TOKEN_VARIABLE = "CITRIAGE_RUNNER_TOKEN"
PROBE_SECONDS = 120
REPLAY_SECONDS = 3600
# The service waits this long for a result.
QUEUE_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Policy:
    replay_repositories: tuple[str, ...] = ()
    replay_wrapper: tuple[str, ...] = ()
    # Files through which the runner's token can be read. The wrapper must hide them.
    token_paths: tuple[str, ...] = ()
    time_limit: float | None = None
    # Starts each probe's process where the GPUs are, and may wait up to `queue_limit` for them.
    launcher: tuple[str, ...] = ()
    queue_limit: float = QUEUE_SECONDS

    def seconds_for(self, request: ProbeRequest) -> float:
        return self.time_limit or (REPLAY_SECONDS if request.kind.runs_code else PROBE_SECONDS)

    def refusal(self, request: ProbeRequest) -> str | None:
        if request.repository is None:
            return None
        if request.repository.lower() not in map(str.lower, self.replay_repositories):
            return f"This runner does not allow replay for `{request.repository}` (`--allow-replay`)"
        if not self.replay_wrapper:
            return "This runner has no wrapper to run a repository's code in (`--replay-wrapper`)"
        return None
