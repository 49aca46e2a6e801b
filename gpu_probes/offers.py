"""Which probes a runner offers: only those that it can run."""

from dataclasses import dataclass
from enum import StrEnum

from gpu_probes.models import Environment
from gpu_probes.models.messages import Message
from gpu_probes.models.parameters import Probe
from gpu_probes.models.requests import BY_NAME
from gpu_probes.policy import Policy


class Cuda(StrEnum):
    WORKS = "works"
    NO_PACKAGES = "no-packages"
    NO_GPU = "no-gpu"
    BROKEN = "broken"
    # The launcher started nothing.
    UNREACHED = "unreached"


@dataclass(frozen=True)
class Inspection(Message):
    environment: Environment
    cuda: Cuda
    # Why CUDA does not work.
    problem: str | None = None
    # compute-sanitizer starts inside the operator's wrapper.
    has_sanitizer: bool = False


def offered_probes(cuda: Cuda, policy: Policy, expects_gpus: bool, has_sanitizer: bool = False) -> tuple[str, ...]:
    def can_run(probe: Probe) -> bool:
        if probe.runs_code and not (policy.replay_repositories and policy.replay_wrapper):
            return False
        if probe.name == "sanitize" and not has_sanitizer:
            return False
        if probe.name == "health":
            return cuda is not Cuda.NO_PACKAGES
        if probe.needs_gpu or expects_gpus:
            # On a machine that has lost its GPUs, every GPU test would fail at every commit.
            return cuda is Cuda.WORKS
        return cuda is not Cuda.BROKEN

    return tuple(name for name, probe in BY_NAME.items() if cuda is not Cuda.UNREACHED and can_run(probe))
