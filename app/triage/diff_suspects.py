"""Whether a diff touches something that could have caused a failure. Pure."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from app.builds.diff import Diff
from classifiers.models import Finding, Kind, Verdict
from classifiers.paths import Checkout, is_library

_CI_FILE = re.compile(
    r"^(?:\.github/(?:actions|scripts)|\.?ci|\.circleci|\.jenkins|\.buildkite|\.?devcontainer|docker)/"
    r"|(?:^|/)(?:Jenkinsfile|\.gitlab-ci|Dockerfile|Containerfile|(?:docker-)?compose\.ya?ml)[^/]*$"
    r"|\.[Dd]ockerfile$|(?:^|/)[^/]*(?:install|setup|bootstrap|deps)[^/]*\.(?:sh|bat|ps1)$"
)
_DEPENDENCY_FILE = re.compile(
    r"(?:^|/)(?:[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in)|requirements/[^/]+|[^/]*(?:environment|conda|env)"
    r"[^/]*\.ya?ml|meta\.yaml|\.condarc|pyproject\.toml|setup\.(?:py|cfg)|tox\.ini|Pipfile|pip\.conf|uv\.toml|pixi\.toml"
    r"|package(?:-lock)?\.json|pnpm-lock\.yaml|\.npmrc|\.yarnrc[^/]*|Cargo\.toml|go\.(?:mod|sum)|pom\.xml|[^/]*\.lock"
    r"|[^/]*\.gradle(?:\.kts)?|gradle[^/]*\.properties|libs\.versions\.toml|Gemfile|composer\.json|(?:Project|Manifest)"
    r"\.toml|conanfile\.\w+|vcpkg\.json|spack\.yaml|WORKSPACE[^/]*|MODULE\.bazel|\.gitmodules|[^/]*\.csproj|nuget\.config"
    r"|\.pre-commit-config\.yaml)$"
)
_CMAKE_FILE = re.compile(r"(?:^|/)CMakeLists\.txt$|\.cmake$")
_BUILD_FILE = re.compile(
    rf"{_CMAKE_FILE.pattern}|(?:^|/)(?:(?:GNU)?[Mm]akefile[^/]*|meson\.build|BUILD(?:\.\w+)?|build\.rs|SCons\w+|setup\.py"
    r"|pom\.xml|tsconfig[^/]*\.json)$|\.(?:mk|ninja|bzl|gni?|gradle(?:\.kts)?|csproj|vcxproj)$"
)
_EXHAUSTION = re.compile(
    r"(?i)no space|disk is full|quota|killed|\boom|(?:out|lack) of memory|shared (?:or locked )?memory|cannot allocate"
    r"|open files|could not write|no room|runner was (?:lost|shut down)|agent was lost|server went away"
)
# These say nothing about how much the job itself had used.
_NOT_USED_UP = re.compile(r"(?i)runner was lost|quota left")
# No rule excuses these in a test, as they do not say whose server it was. A changed dependency may be behind them.
_CONNECTION = re.compile(r"(?i)connection ?(?:reset|refused|aborted|closed|error)|\b(?:HTTP|URL|SSL)Error\b")
_OUTSIDE = re.compile(r"/|\w:|~|_?build/|\.venv/")
_FILE_NAME = re.compile(r"[\w+.-]+")
_SET_UP = (Kind.NETWORK, Kind.DEPENDENCY, Kind.SETUP)
_WORD = re.compile(r"\w+")


def changed_source_behind(finding: Finding, diff: Diff, test_files: Iterable[str] = ()) -> str | None:
    """A changed file that was being built or run when it failed. `test_files` are those that reports give."""
    suspects = [
        changed_path(finding.path, diff.paths),
        _test_file(finding.tests, diff) if finding.tests else None,
        *(changed_path(file, diff.paths) for file in dict.fromkeys(test_files)),
        _file_being_built(finding, diff) if finding.kind == Kind.BUILD or is_exhaustion(finding) else None,
    ]
    return next(filter(None, suspects), None)


def changed_set_up_behind(finding: Finding, diff: Diff, workflow_files: Sequence[str]) -> str | None:
    """A changed file that says how the job is set up or built, if the failure is about that."""
    build_files = filter(_BUILD_FILE.search, diff.paths if finding.kind == Kind.BUILD else ())
    return _set_up_file(finding, diff, workflow_files) or next(build_files, None)


def is_exhaustion(finding: Finding) -> bool:
    """Whether the machine ran out of something, which the job's own code may have used up."""
    return finding.kind == Kind.MACHINE and _EXHAUSTION.search(f"{finding.title} {finding.text}") is not None


def is_lost_connection(finding: Finding) -> bool:
    return finding.kind == Kind.NETWORK or _CONNECTION.search(finding.text) is not None


def is_used_up(finding: Finding) -> bool:
    """Whether a rule blames the machine for a full disk or memory, which reads the same if the job filled it."""
    return finding.verdict == Verdict.INFRA and is_exhaustion(finding) and not _NOT_USED_UP.search(finding.title)


def touches_set_up(diff: Diff) -> bool:
    patterns = (_CI_FILE, _DEPENDENCY_FILE)
    return any(path.startswith(".github/workflows/") or any(p.search(path) for p in patterns) for path in diff.paths)


def changed_path(printed: str | None, paths: Iterable[str]) -> str | None:
    """The changed file that a tool's path means. Tools print paths from anywhere, so ends are compared."""
    if not printed:
        return None
    tail = "/" + "/".join(part for part in printed.replace("\\", "/").split("/") if part not in ("", ".", ".."))
    matches = [path for path in paths if tail.endswith(f"/{path}") or f"/{path}".endswith(tail)]
    return max(matches, key=len, default=None)


def repository_path(printed: str | None, changed: Sequence[str]) -> str | None:
    """The repository's own name for a file that a tool printed. None if it may lie elsewhere."""
    printed = (printed or "").replace("\\", "/")
    path = Checkout().relative(printed)
    if is_library(printed) and printed not in changed:
        return None
    if path in changed or (edited := changed_path(printed, changed)):
        return path if path in changed else edited
    # Go and Java print a file's name without its folder, and `..` starts from a folder that we do not know.
    is_vague = printed.startswith("../") or (
        path == printed and "/" not in path and not path.endswith((".py", "CMakeLists.txt"))
    )
    return None if is_vague or _OUTSIDE.match(path) else path


def _file_being_built(finding: Finding, diff: Diff) -> str | None:
    """An error in a header, or a compiler that was killed, names its source or object file on a line nearby."""
    words = _FILE_NAME.findall(finding.excerpt.text)
    named = {word.removesuffix(".o").removesuffix(".obj") for word in words if "." in word}
    objects = {word.rpartition(".")[0] for word in words if word.endswith((".o", ".obj"))}
    files = ((path, PurePosixPath(path)) for path in diff.paths)
    return next((path for path, file in files if file.name in named or file.stem in objects), None)


def _test_file(tests: Sequence[str], diff: Diff) -> str | None:
    files = dict.fromkeys(test.partition("::")[0] for test in tests if "::" in test)
    if path := next(filter(None, (changed_path(file, diff.paths) for file in files if "." in file)), None):
        return path
    names = dict.fromkeys(test.partition("[")[0].strip() for test in tests)
    words = {word for name in names for word in _WORD.findall(name)} - {"test", "tests"}
    for path in diff.paths:
        if re.search(r"(?i)test|spec", path) and PurePosixPath(path).stem in words:
            return path
    # A name that is a sentence says nothing through its last word.
    identifiers = ([word for word in _WORD.findall(name) if not word.isdigit()] for name in names if " " not in name)
    return next(filter(None, (diff.test_names.get(parts[-1]) for parts in identifiers if parts)), None)


def _set_up_file(finding: Finding, diff: Diff, workflow_files: Sequence[str]) -> str | None:
    # That line is the AutoTester's whole account of a job that never left the queue, and so ran none of the change.
    never_started = (finding.rule, finding.line) == ("jenkins/start-timeout", 1)
    is_about_set_up = finding.kind in _SET_UP or finding.verdict.excuses or is_lost_connection(finding)
    if never_started or not is_about_set_up:
        return None
    message = f"{finding.text} {finding.message}".lower()
    for host in re.findall(r"[\w-]+(?:\.[\w-]+)+", message):
        if host in diff.hosts:
            return diff.hosts[host]
    patterns = [_CI_FILE] if finding.kind == Kind.MACHINE else [_CI_FILE, _DEPENDENCY_FILE]
    if finding.kind != Kind.MACHINE and "cmake" in finding.excerpt.text.lower():
        patterns.append(_CMAKE_FILE)
    for path in diff.paths:
        is_workflow = path in workflow_files if workflow_files else path.startswith(".github/workflows/")
        if is_workflow or any(pattern.search(path) for pattern in patterns):
            return path
    return None
