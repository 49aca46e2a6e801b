"""The list of probes, a request for one, and a runner's offer to run some."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gpu_probes.models import bisect, cusparse_symbol, health, ptx_target, replay, sanitize, sparse_kernels, stress
from gpu_probes.models.environment import Environment
from gpu_probes.models.messages import InvalidValueError, Message
from gpu_probes.models.parameters import Probe

_MODULES = (ptx_target, cusparse_symbol, sparse_kernels, health, replay, bisect, stress, sanitize)
BY_NAME: dict[str, Probe] = {module.PROBE.name: module.PROBE for module in _MODULES}
PROBES = tuple(BY_NAME)
PARAMETERS = {name: probe.parameters for name, probe in BY_NAME.items()}


@dataclass(frozen=True)
class ProbeRequest(Message):
    """One question for a GPU. It cannot be made with invalid parameters."""

    probe: str
    params: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.probe not in BY_NAME:
            raise InvalidValueError(f"unknown probe {self.probe[:80]!r}: expected one of {', '.join(PROBES)}")
        object.__setattr__(self, "params", self.kind.validate(self.params))

    @property
    def kind(self) -> Probe:
        return BY_NAME[self.probe]

    @property
    def repository(self) -> str | None:
        """The one whose code it runs, or whose matrix it reads. The operator must allow that."""
        return self.params.get("repository")

    @property
    def key(self) -> str:
        """The same for equal questions, however they were spelled."""
        return hashlib.sha256(json.dumps(self.to_json(), sort_keys=True).encode()).hexdigest()


def request_for_finding(probe: str, facts: Mapping[str, str]) -> ProbeRequest | None:
    """The request that tests a finding with these facts, or None if the probe has no experiment for them."""
    try:
        request = ProbeRequest(probe, {name: facts[name] for name in PARAMETERS.get(probe, ()) if name in facts})
    except InvalidValueError:
        return None
    if probe == "ptx-target":
        # One wording can stand for several instructions: `.bf16` needs sm_80 in some, and sm_90 in others.
        required = f"sm_{ptx_target.FEATURES[request.params['feature']].required_target}"
        return request if facts.get("required_target", required) == required else None
    return request


@dataclass(frozen=True)
class Capabilities(Message):
    environment: Environment
    probes: tuple[str, ...]
    # The names under which CI knows this machine.
    ci_runners: tuple[str, ...] = ()
    replay_repositories: tuple[str, ...] = ()
    # An older agent would refuse the whole request.
    reads_matrices: bool = False

    def offers(self, request: ProbeRequest) -> bool:
        if request.repository and request.repository.lower() not in map(str.lower, self.replay_repositories):
            return False
        return request.probe in self.probes and (self.reads_matrices or "matrix" not in request.params)
