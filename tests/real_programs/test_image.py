"""The Dockerfile's steps in a clean Debian root, then docker-compose.yml's commands and health checks, with no Docker.

conda-forge's Python and PostgreSQL stand in for those of the official images. The services share one private network,
and so run one after the other.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pathspec
import pytest
import yaml

from tests.real_programs.programs import program
from tests.world import wait_for

ROOT = Path(__file__).parents[2]
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
PASSWORD = "example"


@dataclass
class Image:
    root: Path
    user: str = "0"
    folder: str = "/"
    env: dict = field(default_factory=lambda: {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"})
    cmd: list = field(default_factory=list)
    check: list = field(default_factory=list)

    @classmethod
    def named(cls, name, debian, root):
        package, version = re.match(r"(\w+):([\d.]+)", name).groups()
        subprocess.run(["cp", "-a", debian, root], check=True)
        shutil.rmtree(root / "usr/local")
        packages = {"python": [f"python={version}", "pip"], "postgres": [f"postgresql={version}"]}[package]
        create = [
            program("micromamba"),
            "create",
            "-qy",
            "-c",
            "conda-forge",
            "--always-copy",
            "-p",
            root / "usr/local",
        ]
        subprocess.run([*create, "--relocate-prefix", "/usr/local", *packages], check=True)
        return cls(root)

    def at(self, path):
        return self.root / os.path.normpath(Path(self.folder, path)).lstrip("/")

    def command(self, words, **env):
        """With mounts of its own, which end with it."""
        mounts = 'mount --rbind /dev "$1/dev" && mount -t proc proc "$1/proc" && exec chroot "$@"'
        user = ["setpriv", f"--reuid={self.user}", f"--regid={self.user}", "--clear-groups"]
        variables = [f"{name}={value}" for name, value in (self.env | env).items()]
        return [
            "unshare",
            "-m",
            "sh",
            "-c",
            mounts,
            "sh",
            self.root,
            *user,
            "env",
            "-iC",
            self.folder,
            *variables,
            *words,
        ]

    def expand(self, text):
        return re.sub(r"\$(\w+)", lambda name: self.env[name[1]], text)


def copy_context(target):
    ignored = pathspec.GitIgnoreSpec.from_lines((ROOT / ".dockerignore").read_text().splitlines())
    # Docker's `*` matches only at the top, and takes a folder with all that is in it.
    for entry in [entry for entry in ROOT.iterdir() if not ignored.match_file(entry.name)]:
        subprocess.run(["cp", "-a", entry, target], check=True)


def build(debian, folder):
    stages, image = {}, None
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    for verb, rest in re.findall(r"(?m)^([A-Z]+) (.*)", text):
        words = shlex.split(rest)
        if verb == "FROM":
            image = stages[words[-1]] = Image.named(words[0], debian, folder / f"stage-{len(stages)}")
        elif verb == "RUN":
            subprocess.run(
                image.command(["sh", "-c", rest], SSL_CERT_FILE=CERTIFICATES, PIP_CERT=CERTIFICATES), check=True
            )
        elif verb == "COPY" and words[0].startswith("--from="):
            source = stages[words[0].removeprefix("--from=")]
            subprocess.run(["cp", "-a", source.at(words[1]), image.at(words[2])], check=True)
        elif verb == "COPY":
            copy_context(image.at(words[1]))
        else:
            configure(image, verb, rest)
    return image


def configure(image, verb, rest):
    if verb in ("ENV", "ARG"):
        image.env |= dict(image.expand(word).split("=", 1) for word in shlex.split(rest))
    elif verb == "WORKDIR":
        image.folder = rest
        image.at(rest).mkdir(exist_ok=True)
    elif verb == "USER":
        image.user = rest
    elif verb == "CMD":
        image.cmd = json.loads(rest)
    elif verb == "HEALTHCHECK":
        image.check = json.loads(rest.partition("CMD")[2])
    else:
        assert verb in ("VOLUME", "EXPOSE"), f"Teach this test {verb}"


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_image_builds_and_its_services_become_healthy(tmp_path):
    if os.geteuid():
        pytest.skip("needs root, for chroot")
    debian = tmp_path / "debian"
    subprocess.run(
        [program("mmdebstrap"), "--quiet", "--variant=minbase", "--include=iproute2", "bookworm", debian], check=True
    )
    # As the official image has, and whatever this machine needs to reach PyPI.
    subprocess.run(["cp", "-L", "--parents", CERTIFICATES, "/etc/resolv.conf", debian], check=True)
    (debian / "etc/hosts").write_text("127.0.0.1 localhost postgres\n")
    image = build(debian, tmp_path)
    compose = re.sub(r"\$\{POSTGRES_PASSWORD.*?\}", PASSWORD, (ROOT / "docker-compose.yml").read_text())
    services = yaml.safe_load(compose)["services"]
    postgres = Image.named(services["postgres"]["image"], debian, tmp_path / "postgres")
    example = dict(re.findall(r"(?m)^(\w+)=(.*)", (ROOT / ".env.example").read_text()))

    with ExitStack() as stack:

        def start(command):
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(process.terminate)
            return process

        network = start(["unshare", "--net", "sleep", "infinity"])
        wait_for(lambda: Path(f"/proc/{network.pid}/comm").read_text() == "sleep\n")
        inside = ["nsenter", f"--net=/proc/{network.pid}/ns/net"]

        def works(image, words):
            return subprocess.run([*inside, *image.command(words)]).returncode == 0

        assert works(postgres, ["ip", "link", "set", "lo", "up"])
        postgres.user, postgres.env["PGDATA"] = "65534", "/tmp/data"
        postgres.at("/tmp/password").write_text(PASSWORD)
        assert works(
            postgres,
            ["initdb", "-U", "citriage", "--pwfile", "/tmp/password", "--auth-host=scram-sha-256", "-E", "UTF8"],
        )
        start([*inside, *postgres.command(shlex.split(services["postgres"]["command"]))])
        wait_for(lambda: works(postgres, services["postgres"]["healthcheck"]["test"][1:]))
        assert works(postgres, ["createdb", "-U", "citriage", "citriage"])

        assert not works(image, image.check)
        for service in (services["api"], services["worker"]):
            process = start(
                [*inside, *image.command(service.get("command", image.cmd), **example | service["environment"])]
            )
            wait_for(lambda: process.poll() is not None or works(image, image.check), 60)  # noqa: B023
            assert works(image, service["healthcheck"]["test"][1:])
            process.terminate()
            assert process.wait(30) == 0
    assert not list(image.at("/data").glob("*.sqlite"))
