"""Installing a library's requirements from an index of our own, and building its bindings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from textwrap import indent

from benchmarks.planted.cases import INFRA, OUTAGE, WRAPPERS, Case, Fault, matching
from benchmarks.planted.python import plants
from benchmarks.planted.python.library import Library
from benchmarks.planted.python.package_index import conda_channel, python_index
from benchmarks.planted.surroundings import PUBLIC_ADDRESS, Machine


@dataclass(frozen=True)
class Installer:
    name: str
    command: str
    # The lines that state each fault.
    missing: str
    conflict: str


_PIP = Installer(
    "pip",
    'pip install --retries 1 --index-url "$SERVER/simple" --target "$SCRATCH/site" -r ci/requirements.txt',
    r"Could not find a version that satisfies|No matching distribution found",
    r"Cannot install .* conflicting dependencies|The user requested|depends on gridkit|ERROR: ResolutionImpossible",
)
_UV_SOLVER = r"No solution found|Because |we can conclude|unsatisfiable"
_UV = Installer(
    "uv",
    'uv pip install --default-index "$SERVER/simple" --target "$SCRATCH/site" -r ci/requirements.txt',
    _UV_SOLVER,
    _UV_SOLVER,
)
_CREATE = 'create -y -p "$SCRATCH/env" --override-channels -c "$SERVER/main" --file ci/requirements.txt'
_MAMBA_SOLVER = r"Could not solve for environment|are incompatible|could not be installed|[├└]─ "
_PIXI_SOLVER = r"Cannot solve the request|No candidates were found|are incompatible|[├└]─ \w"
_CONDA_INSTALLERS = (
    Installer(
        "conda",
        f"conda {_CREATE}",
        r"PackagesNotFound\w*Error|^  - \w+=",
        rf"UnsatisfiableError|^  - package |{_MAMBA_SOLVER}",
    ),
    Installer("mamba", f"mamba {_CREATE}", _MAMBA_SOLVER, _MAMBA_SOLVER),
    Installer("micromamba", f"micromamba {_CREATE}", _MAMBA_SOLVER, _MAMBA_SOLVER),
    Installer(
        "pixi",
        'pixi init -c "$SERVER/main" "$SCRATCH/env" && pixi add -m "$SCRATCH/env" $(cat ci/requirements.txt)',
        _PIXI_SOLVER,
        _PIXI_SOLVER,
    ),
)
# Nothing of the machine's own settings or caches, and few retries.
_SETTINGS = {
    "PIP_CONFIG_FILE": "/dev/null",
    "PIP_FIND_LINKS": "",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_NO_CONFIG": "1",
    "UV_NO_CACHE": "1",
    "UV_HTTP_RETRIES": "1",
    "CONDA_REMOTE_MAX_RETRIES": "1",
    "CONDA_NUMBER_CHANNEL_NOTICES": "0",
    "CONDA_NOTIFY_OUTDATED_CONDA": "false",
    "CONDA_REGISTER_ENVS": "false",
    "MAMBA_REMOTE_MAX_RETRIES": "1",
}
_CACHES = 'export CONDA_PKGS_DIRS="$SCRATCH/pkgs" PIXI_CACHE_DIR="$SCRATCH/cache"'
_OUTAGE_LINES = {
    "429": r"\b429\b(?!\.\d|/)|Too Many Requests",
    "503": r"\b503\b(?!\.\d|/)|Service Unavailable",
    "reset": r"(?i)connection ?reset|reset by peer",
}
# A tool that wraps the cause says in these lines which download failed.
_FAILED_DOWNLOAD = r"(?i)Failed to (fetch|download)|Request failed after|error sending request|Download error"
_SETUP_SCRIPT = """from setuptools import Extension, setup


def extensions():
{}
    return [Extension("speedups", ["speedups.c"])]


setup(name="{}-speedups", version="0.1", py_modules=[], ext_modules=extensions())
"""
_C_SOURCE = "int checksum(int size)\n{{\n    {}\n}}\n"


def python_installs(library: Library) -> Iterator[Case]:
    installer = library.rng.choice([_PIP, _UV])
    yield from _installs(library, installer, python_index(), ".whl")


def conda_installs(library: Library) -> Iterator[Case]:
    yield from _installs(library, library.rng.choice(_CONDA_INSTALLERS), conda_channel(), ".tar.bz2")


def _installs(library: Library, installer: Installer, files: Mapping[str, bytes], ending: str) -> Iterator[Case]:
    healthy, rng, path = Machine(files), library.rng, "ci/requirements.txt"

    def outage(name: str) -> Fault:
        # pip does not say why it could not read an index page, so that log could not be labelled.
        on_index = rng.random() < 0.5 and (installer is not _PIP or name == "reset")
        machine = replace(healthy, outage=name, outage_endings=("",) if on_index else (ending,))
        kind, lines = (
            f"{name} on {'index' if on_index else 'download'}",
            matching(_OUTAGE_LINES[name], _FAILED_DOWNLOAD),
        )
        return Fault(kind, lines, verdicts=OUTAGE, surroundings=machine)

    missing = {path: rng.choice(["gridkit==7.2.0\n", "plotlane==0.9.3\n", "tracefmt==3.0.1\ngridkitt==1.4.0\n"])}
    conflicting = {path: "plotlane==0.9.2\ngridkit==2.1.0\n"}
    unsolvable = [
        Fault("missing version", matching(installer.missing), missing, surroundings=healthy),
        Fault("conflict", matching(installer.conflict), conflicting, surroundings=healthy),
    ]
    full = replace(healthy, disk_kilobytes=200)
    outages = [*map(outage, _OUTAGE_LINES)]
    outages.append(
        Fault(
            "full disk",
            matching(r"No space left|os error 28|Failed to write to |errno: 28"),
            verdicts=INFRA,
            surroundings=full,
        )
    )
    first, second = rng.sample(outages, 2)
    setup = {path: "plotlane==0.9.2\ntracefmt==3.0.1\n"}
    command = installer.command if ending == ".whl" else f"{_CACHES}\n{installer.command}"
    tools = library.checkout.tools
    environment = {
        **_SETTINGS,
        "PYTHONPATH": "",
        "PATH": f"{tools}/venv/bin:{tools}/conda/bin:/usr/local/bin:/usr/bin:/bin",
    }
    for fault in (first, rng.choice(unsolvable), second):
        # Two outages of one server are hardly different faults, so only the first has an `other`.
        case = library.case(
            installer.name, command, fault, None if fault is second else "install", environment=environment
        )
        yield replace(case, setup=setup, pass_surroundings=healthy, rewrites=PUBLIC_ADDRESS, wrappers=WRAPPERS)


def build_scripts(library: Library) -> Iterator[Case]:
    tool, script, source = library.rng.choice(["pip", "uv pip"]), "bindings/setup.py", "bindings/speedups.c"
    command = f'{tool} install --no-index --no-build-isolation --target "$(mktemp -d)" ./bindings'
    setup = {script: _SETUP_SCRIPT.format("", library.name), source: _C_SOURCE.format("return size;")}
    plant = library.rng.choice([plant for plant in plants.RAISES if "NotImplementedError" not in plant.code])
    statement, error = library.rng.choice(
        [("return size * factor;", r"error: .factor. undeclared"), ("#include <zstd_errors_v2.h>", "fatal error: zstd")]
    )
    broken_script = {script: _SETUP_SCRIPT.format(indent(plant.code, "    "), library.name)}
    for fault in (
        Fault("broken build script", matching(plant.error), broken_script),
        Fault("compile error", matching(error), {source: _C_SOURCE.format(statement)}, path=source),
    ):
        # Without the last run's build, which setuptools would take for current.
        fresh = f"rm -rf bindings/build\n{command}"
        yield library.case(
            tool.split()[0], fresh, fault, "bindings", setup=setup, environment=_SETTINGS, wrappers=WRAPPERS
        )
