"""A test that needs a download, disk space and a port, on a machine that lacks one of them."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.planted.cases import INFRA, OUTAGE, Case, Fault, matching
from benchmarks.planted.python.library import Library
from benchmarks.planted.python.pytest_cases import choose_flags, pytest_case, tested_site
from benchmarks.planted.surroundings import PUBLIC_ADDRESS, Machine

_TEST = """import os
import socket
from pathlib import Path
from urllib.request import urlopen


def test_reference_data_is_served():
    with urlopen(os.environ["SERVER"] + "/reference.bin") as response:
        Path(os.environ["SCRATCH"], "reference.bin").write_bytes(response.read())
    with socket.socket() as listener:
        listener.bind(("localhost", int(os.environ["PORT"])))
"""
_HEALTHY = Machine({"/reference.bin": bytes(100_000)})
_OUTAGES = {"429": "HTTPError: HTTP Error 429", "503": "HTTPError: HTTP Error 503", "reset": r"Error: .*reset by peer"}
# The port may be another job's, or one that the tests themselves left open.
_PORT_VERDICTS = ("flaky", "infra", "unknown", "legit")


def machine_faults(library: Library) -> Iterator[Case]:
    if site := tested_site(library):
        flags, outage = choose_flags(library), library.rng.choice(list(_OUTAGES))
        machines = [
            (outage, _OUTAGES[outage], OUTAGE, replace(_HEALTHY, outage=outage)),
            ("full disk", r"OSError: \[Errno 28\]", INFRA, replace(_HEALTHY, disk_kilobytes=64)),
            ("port in use", r"OSError: \[Errno 98\]", _PORT_VERDICTS, replace(_HEALTHY, port_in_use=True)),
        ]
        for kind, error, verdicts, machine in library.rng.sample(machines, 2):
            fault = Fault(kind, matching(error), verdicts=verdicts, surroundings=machine)
            case = pytest_case(library, flags, f"test_reference.py {site.file}", fault, "machine")
            yield replace(case, setup={"test_reference.py": _TEST}, pass_surroundings=_HEALTHY, rewrites=PUBLIC_ADDRESS)
