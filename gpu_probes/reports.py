"""How the child process reports to `launch`: in marked lines on its standard output.

A launcher such as srun carries those from another machine, so the two need no folder in common.
"""

import json
from contextlib import suppress
from typing import IO, Any

# A launcher, or a login script that it runs, may print lines of its own.
_MARK = b"citriage-gpu-report "
# srun passes long lines on in parts, and `--label` puts a prefix on each. So a report is sent as short lines, and
# an empty one ends it.
_PIECE_BYTES = 800


def write(stream: IO[bytes], **fields: Any) -> None:
    text = json.dumps(fields, allow_nan=False).encode()
    pieces = [text[start : start + _PIECE_BYTES] for start in range(0, len(text), _PIECE_BYTES)]
    stream.write(b"".join(_MARK + piece + b"\n" for piece in (*pieces, b"")))
    stream.flush()


def read_new(stream: IO[bytes]) -> list[dict[str, Any]]:
    """The reports since the last call. One that is not complete yet is left for the next."""
    reports, pieces, read_up_to = [], list[bytes](), stream.tell()
    while (line := stream.readline()).endswith(b"\n"):
        _, is_ours, piece = line.rstrip(b"\r\n").partition(_MARK)
        if piece:
            pieces.append(piece)
        elif is_ours:
            with suppress(ValueError):
                reports.append(json.loads(b"".join(pieces)))
            pieces, read_up_to = [], stream.tell()
    stream.seek(read_up_to)
    return reports
