"""The service's own log: one JSON object a line, or plain text on a terminal, and never a secret."""

import json
import logging
import sys
from datetime import UTC, datetime

from pydantic import SecretStr

from app.core.settings import Settings
from app.core.task_queue import current_task
from classifiers.masking import mask_text

# Shorter values would blank out ordinary words.
_SHORTEST_SECRET = 6


class Formatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: list[str]) -> None:
        super().__init__()
        self._as_json = as_json
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "delivery": getattr(record, "delivery", None),
            "task": current_task.get(),
            "error": self.formatException(record.exc_info) if record.exc_info else None,
        }
        fields = {name: self._masked(value) for name, value in entry.items() if value}
        if self._as_json:
            return json.dumps(fields)
        context = "".join(f" [{name} {fields[name]}]" for name in ("delivery", "task") if name in fields)
        line = f"{fields['time']} {record.levelname} {fields.get('message', '')}{context}"
        return f"{line}\n{fields['error']}" if "error" in fields else line

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return mask_text(text)


def configure_logging(settings: Settings | None = None, level: int | None = None) -> None:
    secrets = [value.get_secret_value() for _, value in settings or () if isinstance(value, SecretStr)]
    style = settings.log_format if settings else "text"
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(style == "json" or (style == "auto" and not sys.stderr.isatty()), secrets))
    logging.basicConfig(level=level or logging.INFO, handlers=[handler], force=True)
    # httpx would log the signed links of logs.
    for library in ("httpx", "httpcore", "alembic", "uvicorn", "botocore"):
        logging.getLogger(library).setLevel(logging.WARNING)
    # With a handler of its own, DBOS adds no other.
    logging.getLogger("dbos").handlers, logging.getLogger("dbos").propagate = [handler], False
