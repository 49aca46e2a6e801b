"""Debian 12's packages, fetched with lists of their own, since apt's usually lack sources and non-free."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.planted.checkout import Checkout

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_FIND_MIRROR = "apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | grep -m1 ."


def patched_source(checkout: Checkout, package: str) -> None:
    """A source package, given as NAME=VERSION, with Debian's patches applied."""
    _fetch(checkout, f"source {package}", f"rm -rf ./*/debian ./*/.pc && cp -r ./*/. {checkout.root}")


def upstream_source(checkout: Checkout, package: str) -> None:
    unpack = f"tar -xf ./*.orig.tar.?z -C {checkout.root} --strip-components=1 --no-same-owner"
    _fetch(checkout, f"source --tar-only {package}", unpack)


def installed_source(checkout: Checkout, package: str, *paths: str) -> None:
    """Source files that a binary package installs, as the packages of Rust and Go libraries do."""
    copied = " ".join(f"files/{path}" for path in paths)
    _fetch(checkout, f"download {package}", f"dpkg -x ./*.deb files && cp -rL {copied} {checkout.root}")


def _fetch(checkout: Checkout, request: str, unpack: str) -> None:
    state = checkout.tools / "apt"
    apt = (
        f"apt-get -qq -oDir::Etc::SourceList={state}/sources.list -oDir::Etc::SourceParts=/dev/null"
        f" -oDir::State::Lists={state}/lists -oDir::Cache={state}"
    )
    if not any(state.glob("lists/*Sources*")):
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        archive = f"[signed-by={_KEYRING}] {checkout.must_run(_FIND_MIRROR).strip()} bookworm"
        (state / "sources.list").write_text(f"deb {archive} main contrib non-free\ndeb-src {archive} main\n")
        checkout.must_run(f"{apt} update")
    with TemporaryDirectory() as folder:
        Checkout(Path(folder), checkout.tools).must_run(f"{apt} {request} && {unpack}")
