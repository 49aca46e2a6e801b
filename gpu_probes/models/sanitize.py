"""The parameters and the result of `sanitize`."""

from dataclasses import dataclass, replace
from typing import Any

from gpu_probes.models import replay
from gpu_probes.models.messages import InvalidValueError, Message
from gpu_probes.models.parameters import Parameter, items, number

TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")


def _tools(value: Any) -> list[str]:
    chosen = TOOLS if value == "all" else items(value)
    if any(tool not in TOOLS for tool in chosen):
        raise InvalidValueError(f"expected some of {', '.join(TOOLS)}")
    return [tool for tool in TOOLS if tool in chosen]


PROBE = replace(
    replay.PROBE,
    name="sanitize",
    parameters=replay.PROBE.parameters
    | {
        "runs": Parameter(number(1, 50), 1),
        "tools": Parameter(_tools, "all"),
        "budget_seconds": Parameter(number(1, 86_400), 1800),
    },
    needs_gpu=True,
)


@dataclass(frozen=True)
class Fault(Message):
    tool: str
    # In the tool's words, such as "Invalid __global__ write".
    kind: str
    kernel: str | None = None
    # None where the build has no line information.
    file: str | None = None
    line: int | None = None
    # The tool's own report, unmasked.
    report: str = ""


@dataclass(frozen=True)
class Findings(Message):
    """At one commit."""

    # The tools that gave an answer. The others show nothing, either way.
    tools: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()


@dataclass(frozen=True)
class Sanitized(Message):
    head: Findings
    base: Findings

    @property
    def head_only(self) -> tuple[Fault, ...]:
        """Lines move and arguments change between commits, so faults are compared by kind and the kernel's name."""
        old = {_identity(fault) for fault in self.base.faults}
        return tuple(new for new in self.head.faults if new.tool in self.base.tools and _identity(new) not in old)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"head_only": [fault.to_json() for fault in self.head_only]}


def _identity(fault: Fault) -> tuple[str, str]:
    return fault.kind, (fault.kernel or "").partition("(")[0]
