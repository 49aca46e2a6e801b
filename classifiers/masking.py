"""Hides secrets in a log, keeping every line where it was."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import re2

MASK = b"***"

# No pattern assumes a length: GitHub's tokens have grown before.
_TOKENS = (
    rb"gh[pousr]_[A-Za-z0-9][A-Za-z0-9_.\-]{19,}",
    rb"github_pat_\w{20,}",
    rb"citriage_(?:personal|runner|upload)_[\w\-]{32,}",
    rb"gl(?:pat|rt|cbt|dt|ptt)-[\w.\-]{16,}",
    rb"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    rb"AIza[\w\-]{35}",
    rb"ya29\.[\w.\-]{20,}",
    rb"xox[abeprs]-[A-Za-z0-9\-]{10,}",
    rb"(?:npm|hf|bkua)_[A-Za-z0-9]{30,}",
    rb"(?:dckr_pat|CCIPAT|CCIPRJ)_[\w\-]{20,}",
    rb"pypi-Ag[\w\-]{40,}",
    rb"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    rb"sk-(?:(?:ant|proj)-[\w\-]{20,}|[A-Za-z0-9]{40,})",
    rb"eyJ[\w\-]{8,}\.eyJ[\w\-]{8,}\.[\w\-]{8,}",
)
_SECRET_NAME = rb"(?:token|secret|password|passwd|passphrase|(?:api|access|secret|private|account)[_\-]?key)"
# Each has one group, around the secret itself.
_SECRETS = (
    rb"\b(" + b"|".join(_TOKENS) + rb")",
    rb"://[^\s/:@]*:([^\s/]+)@",
    rb"https?://([\w\-]{20,})@",
    rb"hooks\.slack\.com/services/([\w/]{20,})",
    rb"(?i:authorization[\"']?[:=] *[\"']?(?:basic|bearer|token) +)([^\s\"']+)",
    rb"\bBearer +([\w.~+/=\-]{20,})",
    rb"(?i:(?:circle-token|private-token|x-api-key|x-auth-token): *)([^\s\"']{8,})",
    rb"(?i:[?&](?:sig|x-amz-signature|x-amz-credential|x-goog-signature)=)([^\s&\"'<>]{8,})",
    rb"(?i:--password[ =])([^\s\"'\-][^\s\"']*)",
    rb"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(?:API|ACCESS|SECRET|PRIVATE|AUTH|DEPLOY|SIGNING|SSH|LICENSE)_?KEY)"
    rb"(?:=|: )[\"']?([^\s\"'$][^\s\"']{5,})",
    rb"(?i:" + _SECRET_NAME + rb"=)[\"']?([^\s\"'&$(){}<>,;]{8,})",
    rb"(?i:" + _SECRET_NAME + rb"[\"'] *: *[\"'])([^\s\"']{8,})",
    rb"(?i:aws_secret_access_key *= *)([^\s\"']{8,})",
    rb"PRIVATE KEY(?: BLOCK)?-----(?:\\n| )?([A-Za-z0-9+/=\\ ]{32,})",
)
_COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_KEY_START = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----\W{0,4}$")
_KEY_HEADER = re.compile(rb"(?:Proc-Type|DEK-Info|Version|Comment): |^\S*\s*$")
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]+")
# Shorter words are a key's last line at most; anything else ends the key, so that a stray header hides no error.
_KEY_LINE_LENGTH = 40


def mask(data: bytes) -> bytes:
    return b"".join(mask_chunks([data]))


def mask_text(text: str) -> str:
    return mask(text.encode(errors="replace")).decode(errors="replace")


def mask_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Mask chunks that are cut at newlines. A private key may span several."""
    in_key = False
    for chunk in chunks:
        plain = _COLOUR.sub(b"", chunk) if b"\x1b" in chunk else chunk
        masked = _mask_secrets(plain)
        if in_key or b"PRIVATE KEY" in masked:
            masked, in_key = _mask_keys(masked, in_key)
        yield chunk if masked == plain else _with_colours(chunk, plain, masked)


@cache
def _secret_pattern() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 32 << 20
    return re2.compile(b"|".join(_SECRETS), options)


def _mask_secrets(data: bytes) -> bytes:
    parts, position = [], 0
    for match in _secret_pattern().finditer(data):
        start, end = match.span(match.lastindex)
        parts += [data[position:start], MASK]
        position = end
    return b"".join([*parts, data[position:]])


def _mask_keys(data: bytes, in_key: bool) -> tuple[bytes, bool]:
    lines = data.split(b"\n")
    for index, line in enumerate(lines):
        words = line.split()
        last_word = words[-1] if words else b""
        if in_key and _BASE64.fullmatch(last_word) and (len(last_word) >= _KEY_LINE_LENGTH or len(words) <= 2):
            lines[index] = MASK.join(line.rsplit(last_word, 1))
        elif b"-----" in line:
            in_key = bool(_KEY_START.search(line.rstrip()))
        elif in_key:
            in_key = last_word == MASK or bool(_KEY_HEADER.search(line))
    return b"\n".join(lines), in_key


def _with_colours(original: bytes, plain: bytes, masked: bytes) -> bytes:
    """Only a line that held a secret loses its colours."""
    versions = zip(original.split(b"\n"), plain.split(b"\n"), masked.split(b"\n"), strict=True)
    return b"\n".join(coloured if before == after else after for coloured, before, after in versions)
