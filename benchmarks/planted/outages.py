"""Cases in which a package manager meets a registry that refuses. The registry is our own, on loopback."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from benchmarks.planted.cases import OUTAGE, Case, Fault, matching
from benchmarks.planted.surroundings import PUBLIC_ADDRESS, Machine


def registry_outages(
    tool: str,
    command: str,
    files: Mapping[str, bytes],
    errors: Mapping[str, str],
    setup: Mapping[str, str],
    environment: Mapping[str, str],
) -> Iterator[Case]:
    """`errors` has the pattern of the lines that state each outage."""
    healthy = Machine(files)
    for outage, error in errors.items():
        yield Case(
            tool,
            command,
            Fault(f"{outage} on index", matching(error), verdicts=OUTAGE, surroundings=replace(healthy, outage=outage)),
            setup=setup,
            environment=environment,
            pass_surroundings=healthy,
            rewrites=PUBLIC_ADDRESS,
        )
