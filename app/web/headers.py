"""The headers that every reply carries."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def content_policy(forms_to: str = "'self'") -> str:
    own = "; ".join(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect"))
    return f"default-src 'none'; {own}; form-action {forms_to}; base-uri 'none'; frame-ancestors 'none'"


_HEADERS = {
    "Content-Security-Policy": content_policy(),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    # Every line of every log has a link, and a crawler would follow them all.
    "X-Robots-Tag": "noindex, nofollow",
}


class SafeHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # A static file's address changes with its content. All else may be private.
                caching = "max-age=86400" if scope["path"].startswith("/static/") else "no-store"
                for name, value in {**_HEADERS, "Cache-Control": caching}.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_safely)
