"""JSON for a reader who pays by the token. Pure."""

import json
import re
from typing import Any, Literal

Json = dict[str, Any]
# What `citriage pr` wants beside the first answer.
Include = Literal["nothing", "comment", "jobs"]

# Tokenizers differ. None spends more than one token on a byte, and all do better on letters and on JSON's own marks.
_AT_MOST_ONE_TOKEN = re.compile(rb'[ _]?[a-z]{1,3}|"[:,]"?|.', re.DOTALL)


def as_text(answer: Json) -> str:
    return json.dumps(answer, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()


def estimate_tokens(answer: Json) -> int:
    return len(_AT_MOST_ONE_TOKEN.findall(as_text(answer).encode()))


def filled(**fields: Any) -> Json:
    """Those that are not empty, zero or false."""
    return {name: value for name, value in fields.items() if value}
