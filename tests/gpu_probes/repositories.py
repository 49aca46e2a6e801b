"""Real git repositories whose test is a shell script."""

import subprocess

from gpu_probes.policy import Policy

POLICY = Policy(("acme/solver",), ("env",))
ALLOW = ("--allow-replay", "acme/solver", "--replay-wrapper", "env")
PASS, FAIL = "true", 'echo "FAILED $1"; exit 1'


def history(folder, scripts):
    """A commit for each script. Returns a probe's parameters, and the commits from the oldest."""
    commit = "commit refs/heads/main\ncommitter t <t@example.com> 0 +0000\ndata 0\nM 644 inline check.sh\ndata {}\n{}\n"
    commands = "".join(commit.format(len(script), script) for script in scripts)
    subprocess.run(["git", "init", "--quiet", "--template=", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=commands, text=True, check=True)
    shas = subprocess.check_output(["git", "rev-list", "--reverse", "main"], cwd=folder, text=True).split()
    source = {"repository": "acme/solver", "clone_url": folder.as_uri(), "base": shas[0], "head": shas[-1]}
    return source | {"command": "sh check.sh {test}", "test": "test_lower"}, shas


def flags(params):
    return [*ALLOW, *(f"--param={name}={value}" for name, value in params.items())]
