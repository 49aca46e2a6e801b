"""Which files are the project's own, and their paths within its repository."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from classifiers.cleaning import clean, strip_escapes
from classifiers.log import Block
from classifiers.readers.report import Frame
from classifiers.scanner import Scanner

_NAME = r"[\w.@~+%-]{1,100}"
_PATH_START = r"(?<![\w./:@~+-])(?:file://)?(?:[A-Za-z]:)?"
# Where CI systems put a checkout unless they are told otherwise.
_USUAL_CHECKOUT = re.compile(
    rf"{_PATH_START}(?:(?:/{_NAME}){{0,6}}?/(?:work|_work|__w|a|w)/(?P<name>{_NAME})/(?P=name)"  # GitHub Actions
    rf"|(?:/{_NAME}){{1,6}}?/workspace/{_NAME}"  # Jenkins
    rf"|(?:/{_NAME}){{0,4}}?/buildkite(?:-agent)?/builds(?:/{_NAME}){{3}}"
    rf"|(?:/{_NAME}){{0,4}}?/builds(?:/[\w-]{{8,9}}/\d+)?(?:/{_NAME}){{2}}"  # GitLab
    rf"|/(?:home|Users)/travis/build(?:/{_NAME}){{2}}"
    r"|/(?:home/circleci|root)/project|/github/workspace|/workspace|(?:/\w+){0,3}/(?:_work|work|a|__w)/\d+/s)/"
)
# Anywhere else, a folder near the top that is named for one run, as in `/scratch/job-4711/`.
_RUN_FOLDER = re.compile(
    rf"{_PATH_START}(?:/{_NAME}){{0,3}}?/(?:(?:build|job|run|work|agent|runner|slurm|pr)[-_.]?\d+|\d{{3,}})/",
    re.IGNORECASE,
)
_STATED = [
    r"^Working directory is '(.+)'",
    r"^Initialized empty Git repository in (.+)/\.git/",
    r"^Running on \S+ in (\S+)$",
    r"^Building .*in workspace (\S+)$",
    r"^(?:rootdir|Source dir): ([^\s,]+)",
    r"^(?:-- Build files have been written to:|Test project) (\S+?)[/\\](?:out[/\\])?[_.]?build[^/\\\s]*$",
]
_SCANNER = Scanner(_STATED)
_PACKAGES = r"(?:site-packages|dist-packages)"
_LIBRARY = re.compile(
    rf"(?:^|/)(?:{_PACKAGES}|node_modules|_deps|\.cargo|rustc|pkg/mod|\.julia|gems|libsanitizer|compiler-rt|sysdeps|csu"
    r"|nptl|libstdc\+\+-v3|lib/python[\d.]+|Lib|include/c\+\+|share/cmake[\d.-]*|stdlib/v[\d.]+|googletest|go[\d.-]*/src)/"
    r"|^/(?:usr/(?!src/app|local/src)|lib|opt/(?:rocm|nvidia|intel|hostedtoolcache|homebrew|conda)|Library|Applications)"
    r"|Program Files|^(?:<|node:|internal/)|\.so[.\d]*$|^vg_replace|^_testmain\.go|^(?:\./)?[a-z_]+\.jl$|^$"
)
_JVM_LIBRARY = re.compile(
    r"(?:javax?|jdk|sun|kotlin|scala|junit|com\.sun|org\.(?:junit|opentest4j|assertj|hamcrest|testng|mockito|gradle"
    r"|apache\.maven|springframework))\."
)
# An installed package is the same wherever its environment lies.
_INSTALLED = re.compile(
    rf"{_PATH_START}/?(?:{_NAME}/){{0,20}}(?:{_PACKAGES}|node_modules|lib/python[\d.]+|share/cmake[\d.-]*|registry/src/{_NAME})/"
)
_MAX_CHECKOUTS = 8


def is_library(path: str) -> bool:
    return bool(_LIBRARY.search(path.replace("\\", "/")))


@dataclass
class Checkout:
    """Learns from the log, block by block, where the repository lies."""

    roots: list[str] = field(default_factory=list)

    def read(self, block: Block) -> None:
        for line, positions in _SCANNER.lines(block.data):
            text = clean(strip_escapes(line[:2000]))
            for found in filter(None, (re.search(_STATED[position], text) for position in positions)):
                root = re.sub(r"\\+", "/", found[1]).rstrip("/") + "/"
                # pytest's root may be one package of several.
                is_inside = root.startswith(tuple(self.roots)) or (_usual_root(root) or root) != root
                if len(root) > 1 and not is_inside and len(self.roots) < _MAX_CHECKOUTS:
                    self.roots.append(root)

    def relative(self, text: str) -> str:
        """The text with each path as it is within the repository, or within an installed package."""
        text = _INSTALLED.sub("", re.sub(r"\\+(?=[\w.])", "/", text))
        while (shorter := re.sub(r"(?<=/)\w[\w.+-]{0,100}/\.\./", "", text)) != text:
            text = shorter
        for root in sorted(self.roots, key=len, reverse=True):
            text = re.sub(rf"{_PATH_START}{re.escape(root)}", "", text)
        return re.sub(r"(?<![\w./])(?:\.{1,2}/)+", "", _RUN_FOLDER.sub("/", _USUAL_CHECKOUT.sub("", text)))

    def own_frame(self, frames: Iterable[Frame]) -> Frame | None:
        """The deepest in the project's code, which tests may have imported from an installed copy."""
        frames = list(frames)
        roots = [*self.roots, *filter(None, (_usual_root(frame.path) for frame in frames))]
        names = {root.rstrip("/").rpartition("/")[2].lower().replace("-", "_") for root in roots}
        own = [frame for frame in frames if _is_installed_copy(frame, names) or not _in_library(frame)]
        # A library's binaries name the sources that it was built from, on another machine.
        inside = (frame for frame in own if not self.relative(frame.path).startswith("/"))
        return next(inside, own[0] if own else None)


def _is_installed_copy(frame: Frame, project_names: set[str]) -> bool:
    package = re.search(rf"{_PACKAGES}[/\\](\w+)", frame.path)
    return package is not None and not project_names.isdisjoint([package[1].lower(), f"py{package[1].lower()}"])


def _in_library(frame: Frame) -> bool:
    """pytest prints `???` for a compiled module's source that it cannot find."""
    return is_library(frame.path) or frame.statement == "???" or bool(_JVM_LIBRARY.match(frame.function or ""))


def _usual_root(path: str) -> str | None:
    found = _USUAL_CHECKOUT.match(path.replace("\\", "/"))
    return found and found[0]
