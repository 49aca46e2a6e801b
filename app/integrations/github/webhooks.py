"""Checks a delivery's signature and reads its body. Pure."""

import hashlib
import hmac
import json
import re
from typing import Any
from urllib.parse import parse_qs

MAX_BODY_BYTES = 25 * 1024 * 1024
_HEADER_VALUE = re.compile(r"[\x21-\x7e]{1,200}")


class Rejection(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_large() -> Rejection:
    return Rejection(413, f"The body is too large: the limit is {MAX_BODY_BYTES >> 20} MB.")


def sign(secret: str, body: bytes) -> str:
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


def check_signature(secret: str, body: bytes, signature: str | None) -> None:
    if not signature:
        raise Rejection(401, "The X-Hub-Signature-256 signature is missing. Give the webhook a secret.")
    if not hmac.compare_digest(sign(secret, body).encode(), signature.encode()):
        raise Rejection(401, "The signature does not match. The webhook's secret must equal CITRIAGE_WEBHOOK_SECRET.")


def check_header(name: str, value: str | None) -> str:
    if not value or not _HEADER_VALUE.fullmatch(value):
        raise Rejection(400, f"The {name} header is missing or malformed.")
    return value


def read_payload(body: bytes, content_type: str) -> tuple[bytes, dict[str, Any]]:
    """Return the JSON as sent, and parsed. A webhook sends it in a form unless it is told otherwise."""
    if content_type.lower().startswith("application/x-www-form-urlencoded") and not body.lstrip().startswith(b"{"):
        body = _form_payload(body)
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Rejection(400, f"The payload is not valid JSON: {error}") from None
    if not isinstance(payload, dict):
        raise Rejection(400, "The payload is not a JSON object.")
    return body, payload


def repository_id(payload: dict[str, Any]) -> int:
    repository = payload.get("repository")
    number = repository.get("id") if isinstance(repository, dict) else None
    return number if type(number) is int and 0 < number < 2**63 else 0


def _form_payload(body: bytes) -> bytes:
    try:
        return parse_qs(body.decode(), max_num_fields=10, errors="strict")["payload"][0].encode()
    except (KeyError, ValueError):
        raise Rejection(400, "The form has no `payload` field with JSON in UTF-8.") from None
