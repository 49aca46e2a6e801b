"""A tiny C++ project of our own. It needs no network and only g++, CMake and Make, so CI runs it."""

import random
from collections.abc import Iterator

from benchmarks.planted import cpp_plants as plants
from benchmarks.planted.cases import Case, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.cmake_modes import CMAKE_LISTS
from benchmarks.planted.fetching import own_source
from benchmarks.planted.sites import Mode, Site, body_of, dealt


def _prepare(checkout: Checkout) -> None:
    own_source("ruler", checkout.root)
    checkout.must_run("cmake -S . -B build -G 'Unix Makefiles' -DCMAKE_CXX_COMPILER=g++ -DCMAKE_BUILD_TYPE=Debug")


def _cases(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = [Site("ruler.cpp", body_of("inches_to_points"), "inches += 1;")]
    command = "cmake --build build && ctest --test-dir build --output-on-failure"
    wrong = plants.wrong_value(matching("Assertion .*inches_to_points"))
    modes = [
        Mode("gcc, make", command, plants.C_COMPILE, 3),
        Mode("ld.bfd, gcc, make", command, plants.LINK),
        Mode("cmake", command, plants.CMAKE_ERRORS, 2, [CMAKE_LISTS]),
        Mode("ctest --output-on-failure", command, [wrong, plants.SEGFAULT, plants.ASSERTS[0], plants.THROWS[2]], 4),
    ]
    return dealt(checkout, rng, sites, modes)


PROJECTS = (Project("ruler", _prepare, _cases),)
