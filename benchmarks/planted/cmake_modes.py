"""The ways in which CI builds and tests a CMake project."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks.planted import cpp_plants as plants
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.sites import Mode, Plant, Site

# Taking a plant out again would otherwise cost as much as planting it.
CCACHE = {"CMAKE_C_COMPILER_LAUNCHER": "ccache", "CMAKE_CXX_COMPILER_LAUNCHER": "ccache"}
CMAKE_LISTS = Site("CMakeLists.txt", r"(?i)^project\s*\([^)]*\)", indent="")
_FAILS_ONCE = """
file(WRITE ${CMAKE_BINARY_DIR}/handshake.sh "if [ -e tried ]; then rm tried; exit 0; fi; touch tried
echo 'handshake.cpp:41: error: no reply from the fixture server after 500 ms'; exit 1")
add_test(NAME handshake COMMAND sh ${CMAKE_BINARY_DIR}/handshake.sh)
"""


@dataclass(frozen=True)
class Build:
    folder: str
    compiler: str = "gcc"
    generator: str = "Ninja"
    flags: str = ""
    linker: str = "bfd"
    # The project's own.
    options: str = ""
    targets: str = ""

    @property
    def name(self) -> str:
        return f"{self.compiler}, {'ninja' if self.generator == 'Ninja' else 'make'}"

    @property
    def configure(self) -> str:
        compilers = "CC=clang CXX=clang++ " if self.compiler == "clang" else ""
        flags = " ".join(f"-DCMAKE_{name}_FLAGS_DEBUG='{f'-O0 -g1 {self.flags}'.strip()}'" for name in ("C", "CXX"))
        linker = f" -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld={self.linker}" if self.linker != "bfd" else ""
        options = f"-G '{self.generator}' -DCMAKE_BUILD_TYPE=Debug {flags}{linker} {self.options}"
        return f"{compilers}cmake -S . -B {self.folder} {options}".strip()

    @property
    def command(self) -> str:
        targets = f" --target {self.targets}" if self.targets else ""
        return f"{self.configure} && cmake --build {self.folder} -j 2{targets}"

    def building(self, faults: Sequence[Plant], count: int = 2, sites: Sequence[Site] = ()) -> Mode:
        return Mode(self.name, self.command, faults, count, sites, environment=CCACHE)

    def linking(self, faults: Sequence[Plant], sites: Sequence[Site] = ()) -> Mode:
        return replace(self.building(faults, 2, sites), tool=f"ld.{self.linker}, {self.name}")

    def configuring(self, count: int = 2) -> Mode:
        return replace(self.building(plants.CMAKE_ERRORS, count, [CMAKE_LISTS]), tool="cmake")

    def running(self, tool: str, command: str, faults: Sequence[Plant], count: int = 2) -> Mode:
        return Mode(tool, f"{self.command} && {command}", faults, count, environment=CCACHE)

    def ctest(self, framework: str, options: str, faults: Sequence[Plant], count: int = 2) -> Mode:
        tool = f"ctest {options}".partition(" -R ")[0].strip() + f", {framework}"
        return self.running(tool, f"ctest --test-dir {self.folder} {options}".strip(), faults, count)

    def ctest_with_retry(self, checkout: Checkout, framework: str, faults: Sequence[Plant], only: str = "") -> Mode:
        """Beside the fault, a test fails and then passes."""
        mode = self.ctest(framework, f"--repeat until-pass:2 --output-on-failure {only}".strip(), faults)
        setup = {"CMakeLists.txt": checkout.read("CMakeLists.txt") + _FAILS_ONCE}
        return replace(mode, setup=setup, retried_tests=("handshake",))


GCC = Build("build", flags=plants.WERROR_FLAGS)
GCC_MAKE = Build("build-make", generator="Unix Makefiles", linker="gold")
CLANG = Build("build-clang", "clang", flags=f"{plants.WERROR_FLAGS} -fdiagnostics-color", linker="lld")
CLANG_MAKE = Build("build-clang-make", "clang", "Unix Makefiles")
SANITIZED = Build("build-asan", flags="-fsanitize=address")
CLANG_SANITIZED = Build("build-clang-asan", "clang", flags="-fsanitize=address")
UBSAN = Build("build-ubsan", "clang", flags="-fsanitize=undefined -fno-sanitize-recover=all")
GCC_UBSAN = Build("build-gcc-ubsan", flags="-fsanitize=undefined -fno-sanitize-recover=all")
TSAN = Build("build-tsan", flags="-fsanitize=thread")
