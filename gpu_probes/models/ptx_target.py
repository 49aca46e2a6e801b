"""The parameters of `ptx-target`, and the features of PTX that it knows."""

import re
from dataclasses import dataclass
from typing import Any

from gpu_probes.models.messages import InvalidValueError
from gpu_probes.models.parameters import Parameter, Probe


@dataclass(frozen=True)
class Feature:
    required_target: int
    # The newest target that lacks it.
    older_target: int
    # What ptxas puts between quotes when it refuses the feature.
    wording: str


FEATURES = {
    "half": Feature(53, 52, r"f16 arithe?metic and compare instructions"),
    "double-atomics": Feature(60, 53, r"(atom|red)\.add\.f64(\.\w+)?"),
    "dp4a": Feature(61, 60, r"dp4a"),
    "half-atomics": Feature(70, 62, r"(atom|red)\.add\.f16(\.\w+)?"),
    "match": Feature(70, 62, r"match"),
    "wmma": Feature(70, 62, r"WMMA with floating point types|\.m16n16k16|wmma\.mma"),
    "wmma-int8": Feature(72, 70, r"WMMA with integer types"),
    "mma-m16n8k8": Feature(75, 72, r"\.m16n8k8"),
    "ldmatrix": Feature(75, 72, r"ldmatrix|\.m8n8"),
    "mma-m16n8k16": Feature(80, 75, r"\.m16n8k16"),
    "bf16": Feature(80, 75, r"\.bf16(x2)?"),
    "tf32": Feature(80, 75, r"\.tf32"),
    "cp.async": Feature(80, 75, r"cp\.async(\.(commit_group|wait_group|wait_all))?"),
    "redux": Feature(80, 75, r"redux"),
}


def feature_name(wording: str) -> str | None:
    """The short name of a feature, given either that name or ptxas's words for it."""
    if wording in FEATURES:
        return wording
    return next((name for name, feature in FEATURES.items() if re.fullmatch(feature.wording, wording)), None)


def _feature(value: Any) -> str:
    name = feature_name(value) if isinstance(value, str) else None
    if name is None:
        raise InvalidValueError(f"expected one of {', '.join(FEATURES)}, or ptxas's words for it")
    return name


def _target(value: Any) -> str:
    match = re.fullmatch(r"(?:sm_|compute_)?([2-9]|1[0-9])\.?([0-9])[af]?", str(value))
    if not match:
        raise InvalidValueError("expected a target such as sm_61")
    return f"sm_{match[1]}{match[2]}"


PROBE = Probe("ptx-target", {"feature": Parameter(_feature, required=True), "target": Parameter(_target)})
