"""A few made-up packages, as the files of a Python index and of a conda channel."""

import hashlib
import io
import json
import random
import tarfile
import zipfile
from functools import cache

# By name and version, what each requires.
_PACKAGES = {
    ("gridkit", "1.4.0"): [],
    ("gridkit", "2.1.0"): [],
    ("plotlane", "0.9.2"): ["gridkit <2"],
    ("tracefmt", "3.0.1"): ["gridkit >=1.4"],
}
# Enough to fill a small disk.
_PAYLOAD = random.Random(0).randbytes(300_000)


@cache
def python_index() -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for (name, version), requires in _PACKAGES.items():
        wheel, page = f"{name}-{version}-py3-none-any.whl", f"/simple/{name}/"
        files[f"/files/{wheel}"] = _wheel(name, version, requires)
        files[page] = files.get(page, b"<!DOCTYPE html>\n") + f'<a href="/files/{wheel}">{wheel}</a>\n'.encode()
    return files


@cache
def conda_channel() -> dict[str, bytes]:
    files, records = {}, {}
    for (name, version), requires in _PACKAGES.items():
        file = f"{name}-{version}-0.tar.bz2"
        record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": requires}
        record |= {"subdir": "noarch", "noarch": "generic"}
        files[f"/main/noarch/{file}"] = data = _conda_package(name, record)
        digests = {"md5": hashlib.md5(data).hexdigest(), "sha256": hashlib.sha256(data).hexdigest()}
        records[file] = {**record, **digests, "size": len(data)}
    for subdir, packages in (("noarch", records), ("linux-64", {}), ("linux-aarch64", {})):
        repodata = {"info": {"subdir": subdir}, "packages": packages, "packages.conda": {}}
        files[f"/main/{subdir}/repodata.json"] = json.dumps(repodata).encode()
    return files


def _wheel(name: str, version: str, requires: list[str]) -> bytes:
    info, buffer = f"{name}-{version}.dist-info", io.BytesIO()
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr(f"{name}/tables.bin", _PAYLOAD)
        wheel.writestr(f"{info}/METADATA", "\n".join([*metadata, *(f"Requires-Dist: {item}" for item in requires), ""]))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in [*wheel.namelist(), f"{info}/RECORD"]))
    return buffer.getvalue()


def _conda_package(name: str, record: object) -> bytes:
    path, buffer = f"share/{name}/tables.bin", io.BytesIO()
    entry = {"_path": path, "path_type": "hardlink", "size_in_bytes": len(_PAYLOAD)}
    paths = {"paths": [{**entry, "sha256": hashlib.sha256(_PAYLOAD).hexdigest()}], "paths_version": 1}
    members = {"info/index.json": json.dumps(record), "info/paths.json": json.dumps(paths), "info/files": f"{path}\n"}
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for member, data in {**{member: text.encode() for member, text in members.items()}, path: _PAYLOAD}.items():
            header = tarfile.TarInfo(member)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return buffer.getvalue()
