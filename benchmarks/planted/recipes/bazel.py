"""C++ projects under Debian's Bazel, which downloads nothing."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchmarks.planted import cpp_plants as plants
from benchmarks.planted import debian
from benchmarks.planted.cases import Case, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.fetching import own_source
from benchmarks.planted.recipes.cpp_tests import SAMPLES, prepare_samples
from benchmarks.planted.sites import Mode, Plant, Site, body_of, dealt

_BUILD_ERRORS = (
    Plant("undeclared name", "cc_library(name = 'tables', copts = STRICT_COPTS)", matching("STRICT_COPTS' is not")),
    Plant(
        "missing target",
        "cc_library(name = 'tables', deps = [':table_data'])",
        matching(r"^ERROR: .*BUILD:\d+.*table_data"),
    ),
)
# The marker is outside the test's own folders, which Bazel empties between attempts.
_FAILS_ONCE = {
    "handshake/BUILD": 'sh_test(name = "handshake", srcs = ["handshake.sh"], flaky = True, tags = ["local"])\n',
}
_HANDSHAKE = """#!/bin/sh
if [ -e {marker} ]; then rm {marker}; exit 0; fi
touch {marker}
echo 'handshake.cc:41: error: no reply from the fixture server after 500 ms'
exit 1
"""


def _configure(checkout: Checkout) -> None:
    rules = checkout.tools / "bazel-rules"
    own_source("bazel-rules", rules)
    repositories = {
        "rules_cc": rules,
        "remote_coverage_tools": rules,
        "rules_java": "/usr/share/bazel/rules/java",
        "bazel_skylib": "/usr/share/bazel/tools/skylib",
        "platforms": "/usr/share/bazel/tools/platforms",
    }
    settings = [
        f"startup --output_user_root={checkout.tools}/bazel --max_idle_secs=60",
        "build --experimental_repository_disable_download --jobs=2 --test_timeout=3",
        # Debian's sandbox prints its debugging lines, which no CI log has.
        "build --spawn_strategy=local",
        f"build --disk_cache={checkout.tools}/bazel-cache --nocache_test_results",
        *(f"build --override_repository={name}={path}" for name, path in repositories.items()),
    ]
    (checkout.root / ".bazelrc").write_text("\n".join(settings) + "\n")
    (checkout.root / "WORKSPACE").touch()
    script = checkout.root / "handshake/handshake.sh"
    script.parent.mkdir()
    script.write_text(_HANDSHAKE.format(marker=checkout.root.parent / "tried"))
    script.chmod(0o755)


def _prepare_samples(checkout: Checkout) -> None:
    prepare_samples(checkout)
    _configure(checkout)


def _with_retry(mode: Mode) -> Mode:
    return replace(mode, setup=_FAILS_ONCE, retried_tests=("//handshake:handshake",))


def _test(options: str, faults: Sequence[Plant], count: int, targets: str = "//...") -> Mode:
    return Mode(f"bazel test {options}", f"bazel test {options} {targets}", faults, count)


def _samples(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    wrong = plants.wrong_value(plants.GOOGLETEST)
    hanging = replace(plants.HANGING, lines=matching(r"\bTIMEOUT\b", "Test timed out"))
    modes = [
        _test("--test_output=errors", [wrong, *plants.THROWS[:2], plants.ASSERTS[0], hanging], 5),
        _test("--test_output=all --color=yes", [wrong, plants.ASSERTS[1]], 2),
        _with_retry(_test("--test_output=errors", [wrong, plants.THROWS[2]], 2)),
        Mode("bazel build", "bazel build //...", (*plants.CPP_COMPILE, *plants.CPP_LINK), 4),
    ]
    return dealt(checkout, rng, SAMPLES, modes)


def _prepare_double_conversion(checkout: Checkout) -> None:
    debian.patched_source(checkout, "double-conversion=3.2.1-1")
    _configure(checkout)


def _double_conversion(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = [Site("double-conversion/bignum.cc", body_of("Bignum::AddUInt64"), "if (operand == 0xFFFF) return;")]
    header = [Site("double-conversion/utils.h", r"^#define DOUBLE_CONVERSION_UTILS_H_", indent="")]
    wrong = plants.wrong_value(matching(r"CHECK(_EQ)?\(.*failed", then="^#"))
    # A failed check aborts before its message is flushed.
    flags = "--test_timeout=60 --run_under='stdbuf -oL'"
    modes = [
        _test("--test_output=errors", [wrong, plants.THROWS[0], plants.ASSERTS[1]], 3, f"{flags} //:cctest"),
        _with_retry(_test("--test_output=errors", [wrong, plants.THROWS[1]], 2, f"{flags} //...")),
        Mode("bazel build", "bazel build //:cctest", (*plants.CPP_COMPILE, *plants.LINK), 4),
        Mode("bazel build -k", "bazel build -k //:double-conversion", plants.HEADER_ERRORS, 2, header),
        Mode("bazel build", "bazel build //...", _BUILD_ERRORS, 2, [Site("BUILD", r"^licenses.*", indent="")]),
    ]
    return dealt(checkout, rng, sites, modes)


PROJECTS = (
    Project("bazel-gtest-samples", _prepare_samples, _samples),
    Project("double-conversion", _prepare_double_conversion, _double_conversion),
)
