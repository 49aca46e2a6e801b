"""Keeps a new App's credentials where only their owner can read them. `app.core.settings` reads them back."""

import json
import os
import shutil
from pathlib import Path
from tempfile import mkdtemp

from app.core.settings import APP_FOLDER, APP_KEY, APP_SETTINGS
from app.integrations.github.registration import NewApp


def store_app(data_dir: Path, app: NewApp, public_url: str) -> None:
    """Both files appear at once, and never in place of another App's."""
    settings = {
        "github_app_id": app.id,
        "github_client_id": app.client_id,
        "github_client_secret": app.client_secret,
        "webhook_secret": app.webhook_secret,
        "public_url": public_url,
    }
    draft = Path(mkdtemp(prefix=f".{APP_FOLDER}-", dir=data_dir))
    try:
        _write(draft / APP_KEY, app.pem)
        _write(draft / APP_SETTINGS, json.dumps(settings, indent=2) + "\n")
        draft.rename(data_dir / APP_FOLDER)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write(path: Path, text: str) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
