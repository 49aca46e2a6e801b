"""C and C++ projects whose tests run under GoogleTest, Catch2, doctest and Unity."""

import random
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.planted import cmake_modes as cmake
from benchmarks.planted import cpp_plants as plants
from benchmarks.planted import debian
from benchmarks.planted.cases import Case, Project
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.cmake_modes import CLANG, CLANG_MAKE, GCC, GCC_MAKE
from benchmarks.planted.fetching import own_source
from benchmarks.planted.sites import Mode, Site, body_of, dealt

INCLUDE_GUARD = r"^#define \w+_H_?$"
SHOWN = "--output-on-failure"
SAMPLES = (
    Site("sample1.cc", body_of("Factorial"), "if (n > 2) return n;"),
    Site("sample4.cc", body_of("Counter::Increment"), "counter_ += 2;"),
    Site("sample1.cc", body_of("IsPrime"), "if (n == 23) return false;"),
)


def prepare_samples(checkout: Checkout) -> None:
    debian.installed_source(checkout, "googletest=1.12.1-0.2", "usr/src/googletest/googletest/samples/sample[124][._]*")
    own_source("googletest-samples", checkout.root)


def _samples(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    wrong = plants.wrong_value(plants.GOOGLETEST)
    run = (wrong, *plants.CPP_RUN)
    meson = "meson setup --reconfigure build-meson && meson test -C build-meson"
    checkout.must_run("test -d build-meson || meson setup build-meson")
    modes = [
        GCC.ctest("gtest", SHOWN, [wrong, *plants.THROWS], 4),
        GCC.ctest("gtest", f"-j 4 {SHOWN}", run, 4),
        GCC.ctest("gtest", "-V", [wrong, plants.SEGFAULT, plants.THROWS[0]], 3),
        GCC.ctest("gtest", "", plants.results_only(wrong, plants.SEGFAULT, plants.ASSERTS[0]), 3),
        GCC.ctest("gtest", f"-j 4 --timeout 2 {SHOWN}", [plants.HANGING, wrong]),
        GCC.ctest_with_retry(checkout, "gtest", [wrong, plants.THROWS[0]]),
        GCC.running("gtest", "build/samples_test", run, 4),
        GCC.running("gtest", "build/samples_test --gtest_color=yes --gtest_shuffle", [wrong, plants.THROWS[1]]),
        GCC.running("gtest --gtest_brief", "build/samples_test --gtest_brief=1", [wrong, plants.THROWS[2]]),
        Mode("meson test, gtest", f"{meson} --print-errorlogs", [wrong, plants.HANGING, *plants.THROWS[:2]], 4),
        cmake.SANITIZED.ctest("gtest, asan", SHOWN, plants.ADDRESS, 5),
        cmake.UBSAN.running("gtest, ubsan", "build-ubsan/samples_test", plants.UNDEFINED, 3),
        cmake.TSAN.ctest("gtest, tsan", SHOWN, plants.THREADS),
        GCC.building(plants.CPP_COMPILE, 4),
        CLANG_MAKE.building(plants.CPP_COMPILE, 4),
        GCC.linking(plants.CPP_LINK),
        GCC.configuring(),
    ]
    yield from dealt(checkout, rng, SAMPLES, modes)
    for mode in (modes[0], modes[6]):
        for first, second in ((wrong, plants.THROWS[0]), (plants.THROWS[2], wrong)):
            yield Case(
                mode.tool,
                mode.command,
                SAMPLES[0].fault(checkout, first),
                second=SAMPLES[1].fault(checkout, second),
                environment=mode.environment,
            )


def _prepare_leveldb(checkout: Checkout) -> None:
    debian.upstream_source(checkout, "leveldb=1.23-4")
    own_source("leveldb", checkout.root)


def _leveldb(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        Site("util/coding.cc", body_of("int VarintLength"), "if (v > 1000) return 2;", indent="  "),
        Site(
            "util/coding.cc",
            body_of("bool GetLengthPrefixedSlice"),
            "if (input->size() < 205) return false;",
            indent="  ",
        ),
    )
    other_file = Site("util/logging.cc", body_of("string NumberToString"), "num %= 100;", indent="  ")
    wrong = plants.wrong_value(plants.GOOGLETEST)
    modes = [
        GCC.ctest("gtest", SHOWN, [wrong, *plants.THROWS[:2], plants.SEGFAULT], 4),
        GCC.ctest("gtest", f"-j 4 --timeout 2 {SHOWN}", [wrong, plants.HANGING, plants.ASSERTS[0]], 3),
        GCC.ctest("gtest", "-V", [wrong, plants.THROWS[2], plants.DIVISION], 3),
        GCC.ctest_with_retry(checkout, "gtest", [wrong, plants.THROWS[0]]),
        GCC.running("gtest", "build/coding_test", [wrong, plants.THROWS[0], plants.SEGFAULT, plants.ASSERTS[1]], 4),
        GCC.running("gtest", "build/coding_test --gtest_color=yes --gtest_brief=1", [wrong, plants.THROWS[1]]),
        *(
            replace(build, targets="coding_test").running(f"gtest, {name}", f"{build.folder}/coding_test", faults, 3)
            for build, name, faults in (
                (cmake.CLANG_SANITIZED, "asan", plants.ADDRESS),
                (cmake.UBSAN, "ubsan", plants.UNDEFINED),
                (cmake.TSAN, "tsan", plants.THREADS),
            )
        ),
    ]
    yield from dealt(checkout, rng, sites, modes)
    for first, second in ((wrong, plants.THROWS[0]), (plants.THROWS[2], wrong)):
        yield Case(
            modes[0].tool,
            modes[0].command,
            sites[0].fault(checkout, first),
            second=other_file.fault(checkout, second),
            environment=cmake.CCACHE,
        )


def _assembly_stats(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        Site("fasta.cpp", body_of("Fasta::nCount"), "return 1;"),
        Site("fasta.cpp", body_of("Fasta::name"), 'return id_ + "/1";'),
        Site("fasta.cpp", body_of("Fasta::length"), "return seq_.size() + 1;"),
    )
    header = [Site("fasta.h", INCLUDE_GUARD, indent="")]
    wrong = plants.wrong_value(plants.GOOGLETEST)
    run = (wrong, *plants.CPP_RUN)
    modes = [
        GCC_MAKE.ctest("gtest", SHOWN, run, 4),
        GCC_MAKE.ctest("gtest", "-V", [wrong, plants.THROWS[1]]),
        GCC_MAKE.running("gtest", "cd build-make && ./runUnitTests", [wrong, plants.THROWS[0], plants.SEGFAULT], 3),
        GCC_MAKE.ctest_with_retry(checkout, "gtest", run),
        GCC_MAKE.building(plants.CPP_COMPILE, 4),
        GCC_MAKE.linking(plants.CPP_LINK),
        GCC_MAKE.building(plants.HEADER_ERRORS, 2, header),
        cmake.CLANG_SANITIZED.ctest("gtest, asan", SHOWN, plants.ADDRESS, 4),
        GCC_MAKE.configuring(),
    ]
    return dealt(checkout, rng, sites, modes)


def _prepare_pystring(checkout: Checkout) -> None:
    debian.upstream_source(checkout, "pystring=1.1.4-1")
    own_source("pystring", checkout.root)


def _pystring(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        Site("pystring.cpp", body_of("endswith"), "if (suffix.empty()) return false;"),
        Site("pystring.cpp", body_of("normpath_posix"), "return p;"),
    )
    wrong = plants.wrong_value(plants.CATCH2)
    modes = [
        GCC.ctest("catch2", SHOWN, [wrong, *plants.THROWS[:2], plants.SEGFAULT], 4),
        GCC.running("catch2", "build/pystring_test", [wrong, plants.THROWS[2], plants.DIVISION, plants.ASSERTS[1]], 4),
        GCC.ctest("catch2", "-V --timeout 2", [wrong, plants.HANGING, plants.ASSERTS[0]], 3),
        GCC.ctest_with_retry(checkout, "catch2", [wrong, plants.THROWS[0]]),
        GCC.building(plants.CPP_COMPILE, 3),
        GCC.linking(plants.CPP_LINK),
    ]
    return dealt(checkout, rng, sites, modes)


def _argh(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = [Site("argh.h", body_of("parser::is_number"), "return false;")]
    build = replace(CLANG_MAKE, targets="argh_tests")
    run = [plants.wrong_value(plants.DOCTEST), *plants.THROWS[:2], plants.SEGFAULT, plants.ASSERTS[0]]
    modes = [
        build.running("doctest", f"{build.folder}/argh_tests", run, 5),
        replace(CLANG, targets="argh_example").building((*plants.TEMPLATE_ERRORS, *plants.WARNINGS), 4),
        build.configuring(),
    ]
    return dealt(checkout, rng, sites, modes)


def _cjson(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        Site("cJSON.c", body_of("parse_hex4"), "if (input[0] == 'f') return 0;"),
        Site("cJSON.c", body_of("parse_number"), "input_buffer->offset++;"),
    )
    # Each test compiles the whole library again, so only three are built.
    gcc, make, clang, asan, ubsan = (
        replace(build, options="-DENABLE_CUSTOM_COMPILER_FLAGS=OFF", targets="parse_hex4 parse_number parse_value")
        for build in (GCC, GCC_MAKE, CLANG, cmake.SANITIZED, cmake.GCC_UBSAN)
    )
    only = "-R 'parse_(hex4|number|value)|handshake'"
    wrong = plants.wrong_value(plants.UNITY)
    modes = [
        make.ctest("unity", f"{SHOWN} {only}", [wrong, *plants.C_RUN], 4),
        gcc.ctest("unity", f"-V -j 3 --timeout 2 {only}", [wrong, plants.HANGING, plants.ASSERTS[1]], 3),
        gcc.ctest("unity", only, plants.results_only(wrong, plants.DIVISION, plants.ASSERTS[0]), 3),
        gcc.ctest_with_retry(checkout, "unity", [wrong, plants.SEGFAULT], only),
        asan.ctest("unity, asan", f"{SHOWN} {only}", plants.ADDRESS, 3),
        ubsan.ctest("unity, ubsan", f"{SHOWN} {only}", plants.UNDEFINED),
        make.building(plants.C_COMPILE, 3),
        clang.building((*plants.C_COMPILE, *plants.WARNINGS), 4),
        clang.linking(plants.LINK),
        make.linking(plants.LINK),
        make.configuring(),
    ]
    return dealt(checkout, rng, sites, modes)


PROJECTS = (
    Project("googletest-samples", prepare_samples, _samples),
    Project("leveldb", _prepare_leveldb, _leveldb),
    Project("assembly-stats", lambda at: debian.patched_source(at, "assembly-stats=1.0.1+ds-6"), _assembly_stats),
    Project("pystring", _prepare_pystring, _pystring),
    Project("argh", lambda at: debian.patched_source(at, "argh=1.3.2+ds-2"), _argh),
    Project("cjson", lambda at: debian.patched_source(at, "cjson=1.7.15-1+deb12u4"), _cjson),
)
