"""Two of Julia's standard libraries, renamed so that they load as ordinary packages, under Test and Pkg.test."""

import random
import uuid
from collections.abc import Iterator, Sequence

from benchmarks.planted import fetching
from benchmarks.planted.cases import Case, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.sites import Mode, Plant, Site, dealt

_THROWS = (
    Plant("throw", 'error("no free slot for request $(getpid())")', matching(r"no free slot for request \d")),
    Plant("index out of bounds", "zeros(3)[5]", matching("BoundsError: ")),
    Plant("missing method", 'sqrt("12")', matching("MethodError: no method matching sqrt")),
    Plant("undeclared name", "pending_bytes + 1", matching("UndefVarError: `pending_bytes`")),
    Plant("missing key", 'Dict("width" => 1)["height"]', matching("KeyError: ")),
)
_LOADING = (
    Plant("syntax error", "attempts = 2 +* 3", matching("ParseError:", "^# Error @ ", "── not a unary operator")),
    Plant("missing package", "", matching("does not have Tessellate in its dep"), "using Tessellate"),
)
_SEGFAULT = Plant("segfault", "unsafe_store!(Ptr{Int}(8), 1)", matching(r"signal \(?11.*Segmentation fault"))
_WRONG = Plant("wrong value", None, matching("Test Failed at ", then=r"^ +(Expression|Evaluated|Expected|Thrown):"))


def _cases(checkout: Checkout, rng: random.Random, sites: Sequence[Site]) -> Iterator[Case]:
    environment = {
        "PATH": fetching.path_with(checkout, "julia/bin"),
        # The colon keeps the compiled standard library.
        "JULIA_DEPOT_PATH": f"{checkout.tools}/julia-depot:",
        "JULIA_PKG_OFFLINE": "true",
        "JULIA_PKG_SERVER": "",
    }
    direct, package = (
        "julia -O0 --project test/runtests.jl",
        "julia -O0 --color=yes --project -e 'using Pkg; Pkg.test()'",
    )
    modes = [
        Mode("julia Test", direct, [_WRONG, *_THROWS[:3], _SEGFAULT], 4, environment=environment),
        Mode("julia Pkg.test", package, [_WRONG, *_THROWS[3:], *_LOADING], 5, environment=environment),
    ]
    return dealt(checkout, rng, sites, modes)


def _function(path: str, name: str, wrong_result: str, preamble_after: str = r"\A") -> Site:
    return Site(path, rf"^function {name}\(.*", wrong_result, preamble_after)


def _base64(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        _function("src/decode.jl", "base64decode", "s = first(s, 4)"),
        _function("src/encode.jl", "base64encode", 'return "AAAA"'),
    )
    return _cases(checkout, rng, sites)


def _uuids(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = [_function("src/Identifiers.jl", "uuid5", "name = uppercase(name)", r"^using Random\n")]
    return _cases(checkout, rng, sites)


def _prepare(checkout: Checkout, library: str, name: str) -> None:
    fetching.conda_tool(checkout, "julia", "1.12.5")
    checkout.must_run(
        f'cp -r "$TOOLS"/julia/share/julia/stdlib/v1.12/{library}/. . && mv src/{library}.jl src/{name}.jl'
        f" && sed -i 's/\\b{library}\\b/{name}/g' Project.toml src/* test/*"
        f""" && sed -i 's/^uuid = .*/uuid = "{uuid.uuid5(uuid.NAMESPACE_OID, name)}"/' Project.toml"""
    )
    # Pkg would download the public registry if it had none.
    registry = checkout.tools / "julia-depot/registries/Empty"
    registry.mkdir(parents=True, exist_ok=True)
    (registry / "Registry.toml").write_text(f'name = "Empty"\nuuid = "{uuid.UUID(int=1)}"\n[packages]\n')


PROJECTS = (
    Project("julia-base64", lambda at: _prepare(at, "Base64", "Radix64"), _base64),
    Project("julia-uuids", lambda at: _prepare(at, "UUIDs", "Identifiers"), _uuids),
)
