"""What the service and a runner say to each other. Standard library only, so both ends check it alike.

Each probe's parameters and result are in the module of its name.
"""

from gpu_probes.models.environment import Environment, Gpu
from gpu_probes.models.messages import MAX_TEXT, InvalidValueError, one_line, quoted
from gpu_probes.models.progress import Heartbeat, Progress
from gpu_probes.models.ptx_target import FEATURES, feature_name
from gpu_probes.models.replay import Reading, Replay, Side, repository_name
from gpu_probes.models.requests import BY_NAME, PARAMETERS, PROBES, Capabilities, ProbeRequest, request_for_finding
from gpu_probes.models.results import Check, Outcome, ProbeResult
from gpu_probes.models.sparse_kernels import SPARSE_OPS

__all__ = [
    "BY_NAME",
    "FEATURES",
    "MAX_TEXT",
    "PARAMETERS",
    "PROBES",
    "SPARSE_OPS",
    "Capabilities",
    "Check",
    "Environment",
    "Gpu",
    "Heartbeat",
    "InvalidValueError",
    "Outcome",
    "ProbeRequest",
    "ProbeResult",
    "Progress",
    "Reading",
    "Replay",
    "Side",
    "feature_name",
    "one_line",
    "quoted",
    "repository_name",
    "request_for_finding",
]
