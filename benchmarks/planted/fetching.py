"""Source packages at pinned versions, fetched with each registry's ordinary client and unpacked into a folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.planted.cases import Project
from benchmarks.planted.checkout import Checkout, RecipeError

OWN_PROJECTS = Path(__file__).parent / "own"


def pypi_source(name: str, version: str, into: Path) -> None:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", name]
    _fetch([*pip, f"{name}=={version}"], "*.tar.gz", into)


def own_source(name: str, into: Path) -> None:
    shutil.copytree(OWN_PROJECTS / name, into, dirs_exist_ok=True)


def conda_tool(checkout: Checkout, name: str, version: str) -> None:
    """Installs a program from conda-forge into $TOOLS/NAME/bin."""
    if not (checkout.tools / name / "bin" / name).exists():
        checkout.must_run(f'micromamba create -y -p "$TOOLS/{name}" -c conda-forge {name}={version}')


def path_with(checkout: Checkout, folder: str) -> str:
    return f"{checkout.tools / folder}:{os.environ['PATH']}"


def prepared_checkout(project: Project, work: Path) -> Checkout:
    home = work / "projects" / project.name
    checkout = Checkout(home / project.name, work / "tools")
    if not (home / "prepared").exists():
        shutil.rmtree(home, ignore_errors=True)
        checkout.root.mkdir(parents=True)
        checkout.tools.mkdir(exist_ok=True)
        project.prepare(checkout)
        (home / "prepared").touch()
    return checkout


def moved_checkout(checkout: Checkout) -> Checkout:
    root = checkout.root.parent / "workspace" / f"{checkout.root.name}_PR-7"
    if not root.exists():
        # Compiled Python files remember the folder that they were made in.
        shutil.copytree(checkout.root, root, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    return Checkout(root, checkout.tools)


def _fetch(command: list[str], archive_pattern: str, into: Path) -> None:
    with TemporaryDirectory() as folder:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        archives = sorted(path for path in Path(folder).glob(archive_pattern) if path.suffix != ".asc")
        if result.returncode or not archives:
            raise RecipeError(f"{' '.join(command)} gave no archive:\n{result.stderr[-3000:]}")
        subprocess.run(["tar", "-xf", archives[0], "-C", into, "--strip-components=1", "--no-same-owner"], check=True)
