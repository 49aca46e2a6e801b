"""The client for every outgoing request."""

import ssl
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path

import certifi
import httpx

from app.core.errors import UserError

TIMEOUT = httpx.Timeout(30, connect=10)


def http_client(ca_file: Path | None) -> httpx.Client:
    """It holds no credentials, keeps no cookie that could stand for them, and honours HTTPS_PROXY and NO_PROXY."""
    cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    try:
        return httpx.Client(
            timeout=TIMEOUT, headers={"User-Agent": "citriage"}, cookies=cookies, verify=_authorities(ca_file)
        )
    except (ValueError, ImportError, httpx.InvalidURL):
        # httpx's own message may quote the proxy's password.
        raise UserError("HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must look like http://HOST:PORT.") from None


@cache
def _authorities(ca_file: Path | None) -> ssl.SSLContext:
    """The system's (or SSL_CERT_FILE's), the public ones, and the operator's own."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        why = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise UserError(f"Cannot use CITRIAGE_CA_FILE ({ca_file}): {why}") from None
    return context
