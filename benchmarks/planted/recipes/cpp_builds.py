"""C and C++ projects for faults of the build: compilers, linkers, CMake, Make, Meson and clang-format."""

import random
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.planted import cmake_modes as cmake
from benchmarks.planted import cpp_plants as plants
from benchmarks.planted import debian
from benchmarks.planted.cases import Case, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.cmake_modes import CLANG, CLANG_MAKE, GCC, GCC_MAKE
from benchmarks.planted.sites import Mode, Plant, Site, body_of, dealt

_MAKEFILE_ERRORS = (
    Plant("missing source", "xmltest: entities.inc", matching("No rule to make target")),
    Plant("syntax error", "    $(RANLIB) libtinyxml2.a", matching("missing separator")),
)


def _tinyxml2(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        Site("tinyxml2.cpp", body_of("XMLUtil::ToBool"), "*value = false;\nreturn true;"),
        Site("tinyxml2.cpp", body_of("XMLUtil::ToDouble"), "*value = 0;\nreturn true;"),
    )
    checkout.must_run("test -d meson-build || meson setup meson-build -Dtests=true")
    checkout.must_run("test -d meson-asan || meson setup meson-asan -Dtests=true -Db_sanitize=address")
    wrong = plants.wrong_value(matching(r"\[fail\]"))
    configure, test = "meson setup --reconfigure meson-build", "meson test -C meson-build"
    meson_build = [Site("meson.build", r"^project\([^)]*\)", indent="")]
    ended = matching(r"^\d+/\d+ \S+ +(FAIL|TIMEOUT)")
    quiet = [replace(plant, lines=ended) for plant in (plants.SEGFAULT, plants.ASSERTS[0], plants.HANGING)]
    modes = [
        Mode("meson test --print-errorlogs", f"{test} --print-errorlogs", plants.CPP_RUN, 4),
        Mode("meson test -v", f"{test} -v", [wrong, plants.THROWS[0], plants.ASSERTS[1]], 3),
        Mode("meson test", f"{test} --timeout-multiplier 0.1", quiet, 3),
        Mode("meson test, asan", "meson test -C meson-asan --print-errorlogs", plants.ADDRESS, 3),
        Mode("gcc, meson", "meson compile -j 2 -C meson-build", plants.CPP_COMPILE, 4),
        Mode("ld.bfd, meson", "meson compile -j 2 -C meson-build", plants.CPP_LINK),
        Mode("meson setup", configure, plants.MESON_ERRORS, 3, meson_build),
        Mode("make test", "make CXX='ccache g++' test", [wrong, plants.SEGFAULT, plants.THROWS[1]], 3),
        Mode("clang, make", "make CXX=clang++ staticlib", plants.CPP_COMPILE, 4),
        Mode("make", "make CXX='ccache g++'", _MAKEFILE_ERRORS, 2, [Site("Makefile", r"^all:.*", indent="")]),
        CLANG.linking(plants.DUPLICATES, [Site("tinyxml2.h", r"^#define TINYXML2_INCLUDED", indent="")]),
    ]
    return dealt(checkout, rng, sites, modes)


def _prepare_json_c(checkout: Checkout) -> None:
    debian.patched_source(checkout, "json-c=0.16-2")
    # Its one unused variable, which -Werror would stop at.
    checkout.must_run("sed -i '161{/new_obj;/d}' apps/json_parse.c")


def _json_c(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (Site("printbuf.c", body_of("printbuf_extend")), Site("json_pointer.c", body_of("is_valid_index")))
    header = [Site("printbuf.h", r"^#define _json_c_printbuf_h_", indent="")]
    options = "-DDISABLE_WERROR=ON -DBUILD_SHARED_LIBS=OFF -DDISABLE_EXTRA_LIBS=ON"
    gcc, make, clang = (replace(build, options=options, targets="json_parse") for build in (GCC, GCC_MAKE, CLANG))
    modes = [
        gcc.building(plants.C_COMPILE, 3),
        gcc.building(plants.WARNINGS),
        make.building(plants.HEADER_ERRORS, 3, header),
        clang.building(plants.HEADER_ERRORS, 2, header),
        clang.building(plants.C_COMPILE, 3),
        *(build.linking(plants.DUPLICATES, header) for build in (gcc, make)),
        clang.linking(plants.LINK, sites[:1]),
        replace(gcc.configuring(3), sites=[Site("CMakeLists.txt", r"VERSION 0.16\)\nendif\(\)", indent="")]),
    ]
    return dealt(checkout, rng, sites, modes)


def _prepare_snappy(checkout: Checkout) -> None:
    debian.upstream_source(checkout, "snappy=1.1.9-3")
    checkout.must_run("clang-format --style=Google -i snappy-c.cc snappy-sinksource.cc")


def _snappy(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = (
        Site("snappy-c.cc", body_of("snappy_compress"), indent="  "),
        Site("snappy-sinksource.cc", body_of("ByteArraySource::Skip"), indent="  "),
    )
    header = [Site("snappy.h", r"^#define THIRD_PARTY\w+", indent="")]
    options = "-DSNAPPY_BUILD_TESTS=OFF -DSNAPPY_BUILD_BENCHMARKS=OFF"
    gcc, clang = (replace(build, options=options) for build in (GCC, CLANG_MAKE))
    check = "clang-format --style=Google --dry-run -Werror snappy-c.cc snappy-sinksource.cc"
    modes = [
        gcc.building(plants.TEMPLATE_ERRORS, 3),
        clang.building(plants.TEMPLATE_ERRORS, 3),
        gcc.building((*plants.C_COMPILE, *plants.WARNINGS), 4),
        gcc.building(plants.HEADER_ERRORS, 2, header),
        clang.building(plants.HEADER_ERRORS, 2, header),
        Mode("clang-format", check, plants.MISFORMATTED),
        Mode("clang-format", f"{check} -fcolor-diagnostics", plants.MISFORMATTED, 2, sites[:1]),
        clang.configuring(),
    ]
    yield from dealt(checkout, rng, sites, modes)
    for first, second in (plants.C_COMPILE[:2], plants.C_COMPILE[2:4]):
        yield Case(
            "gcc, ninja -k 0",
            f"{gcc.command} -- -k 0",
            sites[0].fault(checkout, first),
            second=sites[1].fault(checkout, second),
            environment=cmake.CCACHE,
        )


def _prepare_mustache(checkout: Checkout) -> None:
    debian.upstream_source(checkout, "libkainjow-mustache=4.1+ds-2")
    # Debian's library has Catch2's main(), which takes longer to compile than the tests.
    checkout.must_run("sed -i /CATCH_CONFIG_MAIN/d tests.cpp")
    # Catch2 now adds the reference itself.
    checkout.must_run("sed -i '/THROWS_AS/s/&)/)/' tests.cpp")


def _mustache(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = [Site("mustache.hpp", body_of("html_escape"), "return s;")]
    build = "ccache clang++ -std=c++14 -I/usr/include/catch2 -c tests.cpp && clang++ tests.o -lCatch2WithMain -o tests"
    run = [plants.wrong_value(plants.CATCH2), plants.THROWS[1], plants.SEGFAULT, plants.THROWS[0]]
    modes = [
        Mode("catch2", f"{build} && ./tests --use-colour yes", run, 4),
        Mode("clang", build, plants.CPP_COMPILE, 2),
    ]
    return dealt(checkout, rng, sites, modes)


PROJECTS = (
    Project("tinyxml2", lambda at: debian.patched_source(at, "tinyxml2=9.0.0+dfsg-3.1"), _tinyxml2),
    Project("json-c", _prepare_json_c, _json_c),
    Project("snappy", _prepare_snappy, _snappy),
    Project("mustache", _prepare_mustache, _mustache),
)
