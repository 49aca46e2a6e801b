"""Joins the pages to the application."""

from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from app.core.errors import LogStoreError
from app.web import (
    actions,
    api_docs,
    branches,
    failures,
    flaky_tests,
    home,
    jobs,
    overview,
    personal_tokens,
    pulls,
    rules,
    runners,
    setup,
    sign_in,
    status,
    try_log,
)
from app.web.access import check_form
from app.web.errors import show_bad_request, show_error, show_store_fault
from app.web.headers import SafeHeaders

_PAGES = (
    home,
    sign_in,
    setup,
    status,
    personal_tokens,
    try_log,
    api_docs,
    overview,
    branches,
    pulls,
    actions,
    jobs,
    failures,
    flaky_tests,
    rules,
    runners,
)


def add_dashboard(app: FastAPI, is_demo: bool) -> None:
    app.state.is_demo = is_demo
    router = APIRouter(include_in_schema=False, dependencies=[Depends(check_form)])
    for module in _PAGES:
        router.include_router(module.router)
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.exception_handler(HTTPException)(show_error)
    app.exception_handler(RequestValidationError)(show_bad_request)
    app.exception_handler(LogStoreError)(show_store_fault)
    app.add_middleware(SafeHeaders)
