"""The output that a history's faults print: real tools' for planted faults."""

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.cli.demo.samples import sample_log
from benchmarks.planted.surroundings import PUBLIC_ADDRESS

# Faults that could as well come and go.
_CAN_RACE = re.compile(r"raise|wrong value|throw|crash|segfault|failed assert|panic|race|chained|broken fixture")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_BY_ITSELF = re.compile(r"0x\w+|\d+\.\d+ ?m?s(?:ec)?\b")
# Folders differ between runs, and `ctest -V` puts a test's number before its lines.
_WHERE = re.compile(r"(?<![\w.])/[\w./-]*/|^\d+: ")
_SHORTEST_LINE = 8
_NUMBER = re.compile(r"-?\d[\d.]*(?:e[-+]\d+)?")


@dataclass(frozen=True)
class Output:
    name: str
    # Two real runs of the same fault.
    runs: tuple[str, ...]
    # The planted file, if the output names it.
    path: str | None = None
    can_race: bool = False
    # It keeps the tests after it from running.
    stops: bool = False
    # Decides its place in a job and its shard. The name would do, but it depends on the folder that it was made in.
    lot: int = 0


@dataclass
class Catalogue:
    bugs: dict[str, list[Output]] = field(default_factory=dict)
    outages: list[Output] = field(default_factory=list)
    full_disks: list[Output] = field(default_factory=list)


def read_catalogue(projects: Iterable[Path]) -> Catalogue:
    catalogue = Catalogue()
    for folder in projects:
        distinct: dict[frozenset[str], Output] = {}
        tools: dict[frozenset[str], str] = {}
        for number, line in enumerate((folder / "labels.jsonl").read_text().splitlines()):
            row = {**json.loads(line), "number": number}
            if row["verdicts"] == ["flaky", "infra"]:
                catalogue.outages.append(_output(folder, row, PUBLIC_ADDRESS))
            elif row["fault"] == "full disk":
                catalogue.full_disks.append(_output(folder, row, PUBLIC_ADDRESS))
            elif row["verdicts"] == ["legit"] and row["faults"] == 1:
                output = _output(folder, row, {})
                wording = _wording(folder, row, output)
                # One plant under two runners has two rows. Its numbers may differ, and one runner may stop sooner.
                words = frozenset(_NUMBER.sub("", line) for line in wording)
                if all(tool == row["tool"] for other, tool in tools.items() if words <= other or other <= words):
                    tools[words] = row["tool"]
                    distinct.setdefault(wording, output)
        catalogue.bugs[folder.name] = list(distinct.values())
    # The projects that need no network have neither.
    catalogue.outages = catalogue.outages or [Output("sample outage", (sample_log("conda"),))]
    catalogue.full_disks = catalogue.full_disks or [
        Output("sample disk", ("cp: error writing: No space left on device",))
    ]
    return catalogue


def _wording(folder: Path, row: dict[str, Any], output: Output) -> frozenset[str]:
    """Its labelled lines. Plants that fail in the same words are one fault, as no log tells them apart."""
    log = _COLOUR.sub("", (folder / row["file"]).read_bytes().decode()).split("\n")
    stated = _WHERE.sub("", "\n".join(line for first, last in row["lines"] for line in log[first - 1 : last]))
    lines = {_WHERE.sub("", line).strip() for line in _COLOUR.sub("", output.runs[0]).split("\n")}
    # The labelled log has prefixes, so the lines are taken from the output itself.
    own = {line for line in lines if len(line) > _SHORTEST_LINE and line in stated} or lines
    return frozenset(" ".join(_BY_ITSELF.sub("", line).split()) for line in own)


def _output(folder: Path, row: dict[str, Any], rewrites: dict[str, str]) -> Output:
    name, fault, path = Path(row["file"]).stem, row["fault"], row.get("path")
    runs = []
    for suffix in ("", ".again"):
        run = json.loads((folder / "raw" / f"{name}{suffix}.json").read_text())
        text = run["output"].replace(run["folder"], f"/home/runner/work/{folder.name}/{folder.name}")
        for pattern, shown in rewrites.items():
            text = re.sub(pattern, shown, text)
        runs.append(text.rstrip())
    return Output(
        name=f"{folder.name}/{name} ({row['tool']}: {fault})",
        runs=tuple(runs),
        path=path,
        can_race=bool(_CAN_RACE.search(fault) or (fault == "missing header" and path)),
        stops=bool(row.get("stopped_early")),
        lot=zlib.crc32(f"{folder.name} {row['number']}".encode()),
    )
