"""Turns templates into pages. Everything that a template prints is escaped."""

import hashlib
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from app.web import formats
from app.web.api.visitors import Visitor


@cache
def _static(name: str) -> str:
    content = (Path(__file__).with_name("static") / name).read_bytes()
    return f"/static/{name}?v={hashlib.sha256(content).hexdigest()[:10]}"


_templates = Environment(
    loader=PackageLoader("app.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(formats.FILTERS)
_templates.globals.update(static=_static)


def _with_query(request: Request, **changes: object) -> str:
    """This page's query with some values changed. None removes one."""
    values = {**request.query_params, "page": None, **changes}
    return "?" + urlencode({name: value for name, value in values.items() if value is not None})


def render(request: Request, visitor: Visitor, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    services, url = request.app.state.services, request.url
    common = {
        "visitor": visitor,
        "csrf": visitor.proof("form") if visitor.secret else "",
        "here": "/" if request.method == "POST" else url.path + (f"?{url.query}" if url.query else ""),
        "with_query": partial(_with_query, request),
        "now": services.clock.now(),
        "is_demo": request.app.state.is_demo,
    }
    text = _templates.get_template(template).render(common | context)
    return HTMLResponse(text.encode(errors="replace"), status)
