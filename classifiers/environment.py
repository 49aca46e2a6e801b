"""The versions that a log states, and how they differ from a passing run's."""

import re
from collections.abc import Iterator

from classifiers.cleaning import clean, strip_escapes
from classifiers.log import Block, clip
from classifiers.masking import mask_text
from classifiers.models import Change
from classifiers.scanner import Scanner

MAX_ENTRIES = 2000
_VERSION = r"\d+(?:\.\d+){1,3}"
# The group's name is the key. Listed in the order in which changes are shown.
_TOOLS = [
    r"^Image: (?P<image>\S+)$",
    r"Using Docker executor with image (?P<image>\S+)",
    r"^Starting container (?P<image>\S+)$",
    r"^Status: (?:Downloaded newer image|Image is up to date) for (?P<container>\S+)",
    r"^Image Release: \S+(?:%2F|/)(?P<image_version>\d{8}[\d.]*)",
    rf"Driver Version: (?P<driver>{_VERSION})",
    rf"(?:NVIDIA driver|Nvidia driver version:) (?P<driver>{_VERSION})",
    r"Cuda compilation tools, release (?P<cuda>\d+\.\d+)",
    r"(?:The CUDA compiler identification is NVIDIA|^CUDA runtime|^CUDA toolkit|CUDA detected:) (?P<cuda>\d+\.\d+)",
    r"CUDA Version: (?P<driver_cuda>\d+\.\d+) +\|",
    r"^\| +\d+ +(?P<gpu>(?:NVIDIA|Tesla|Quadro|GeForce) [\w .-]{1,40}?) +(?:On|Off) +\|",
    r"^GPU \d+: (?P<gpu>[\w .-]{1,60}) \(UUID",
    rf"NCCL version (?P<nccl>{_VERSION})",
    rf"compiler identification is GNU (?P<gcc>{_VERSION})",
    rf"^(?:gcc|g\+\+) \([^)]{{1,80}}\) (?P<gcc>{_VERSION})",
    rf"(?:compiler identification is (?:Apple)?Clang|clang version) (?P<clang>{_VERSION})",
    rf"(?:compiler identification is MSVC|Optimizing Compiler Version) (?P<msvc>{_VERSION})",
    rf"^cmake version (?P<cmake>{_VERSION})",
    rf"(?:Successfully set ?up CPython \(|^platform \w+ -- Python |^Using CPython )(?P<python>{_VERSION})",
    r"^ *rustc (?P<rust>1\.\d+\.\d+(?:-\w+)?) \(",
    rf"^go version go(?P<go>{_VERSION})",
    rf"^(?:node: v|Now using node v)(?P<node>{_VERSION})",
    r'^(?:openjdk version "|java version "|Java version: )(?P<java>\d[\d._]*)',
    rf"^Apache Maven (?P<maven>{_VERSION})",
    rf"^Julia Version (?P<julia>{_VERSION})",
]
# A line that lists packages, and how to pick them out of it.
_PACKAGES = {
    r"^ *Successfully installed ": r"(?<= )(\S{1,100})-(\d[^\s-]*)(?= |$)",
    r"^ \+ [\w.-]+==[0-9]": r"([\w.-]+)==(\S+)",
    r"^ +[\w.-]+ +(?:conda-forge/|pkgs/main/|nvidia/)[\w/-]+::": r"::(\S{1,100})-(\d[^\s-]*)-[^\s-]+(?= |$)",
}
_PATTERNS = [re.compile(pattern) for pattern in (*_TOOLS, *_PACKAGES)]
_SCANNER = Scanner([*_TOOLS, *_PACKAGES])
_ORDER = list(dict.fromkeys(name for pattern in _PATTERNS for name in pattern.groupindex))
_MAX_LINE_BYTES = 20_000


class Environment:
    """Collects versions block by block. A later statement replaces an earlier one."""

    def __init__(self) -> None:
        self._versions: dict[str, str] = {}

    def read(self, block: Block) -> None:
        for line, positions in _SCANNER.lines(block.data):
            for name, version in _stated(clean(strip_escapes(line[:_MAX_LINE_BYTES])), positions):
                if name in self._versions or name in _ORDER or len(self._versions) < MAX_ENTRIES:
                    self._versions[name] = version

    def versions(self) -> dict[str, str]:
        return {mask_text(name): mask_text(clip(version)) for name, version in self._versions.items()}


def changes(before: dict[str, str], after: dict[str, str]) -> tuple[Change, ...]:
    """Only what both runs state: a job that stopped early has not lost the rest."""
    names = [name for name in dict.fromkeys([*_ORDER, *sorted(after)]) if name in before and name in after]
    return tuple(Change(name, before[name], after[name]) for name in names if before[name] != after[name])


def _stated(text: str, positions: list[int]) -> Iterator[tuple[str, str]]:
    for position in positions:
        if found := _PATTERNS[position].search(text):
            yield from found.groupdict().items()
            if packages := _PACKAGES.get(found.re.pattern):
                yield from ((f"package {name.lower()}", version) for name, version in re.findall(packages, text))
