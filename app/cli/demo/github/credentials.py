"""Gives the service a way to sign in to the stand-in, as settings."""

import secrets
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from app.cli.demo.github.hub import Hub
from app.cli.demo.github.state import APP_ID


def as_app(hub: Hub, folder: Path) -> dict[str, str]:
    path = folder / "app.pem"
    path.write_text(issue_key(hub))
    client = {"github_client_id": hub.app.client_id, "github_client_secret": hub.app.client_secret}
    return {**as_nobody(hub), "github_app_id": str(APP_ID), "github_private_key_file": str(path), **client}


def as_nobody(hub: Hub) -> dict[str, str]:
    return {"github_api_url": hub.shapes.api, "github_url": hub.shapes.web}


def issue_key(hub: Hub) -> str:
    key = _key()
    hub.app_public_key = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def as_user(hub: Hub, login: str) -> dict[str, str]:
    token = f"ghp_{secrets.token_hex(18)}"
    hub.tokens[token] = (login, None)
    return {**as_nobody(hub), "github_token": token}


@cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
