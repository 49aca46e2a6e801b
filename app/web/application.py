"""The HTTP application."""

from importlib.metadata import version

from fastapi import Depends, FastAPI, Request

from app.builds.services import Services
from app.web import operator_routes, webhook
from app.web.agents import routes as agents
from app.web.api import flaky_tests, runners, verdicts
from app.web.api.rights import Rights
from app.web.api.sign_in_limits import SignInLimits
from app.web.site import add_dashboard
from app.web.webhook import Batches


def create_app(services: Services, is_demo: bool = False) -> FastAPI:
    app = FastAPI(
        dependencies=[Depends(_pick_up_credentials)],
        title="citriage",
        version=version("citriage"),
        summary="Says which line broke a CI job, whose problem it is, and how we know.",
        docs_url=None,
        redoc_url=None,
    )
    attach(app, services)
    app.include_router(webhook.router)
    app.include_router(verdicts.router)
    app.include_router(agents.router)
    app.include_router(runners.router)
    app.include_router(flaky_tests.router)
    app.include_router(operator_routes.health)
    app.include_router(operator_routes.router)
    add_dashboard(app, is_demo)
    return app


def attach(app: FastAPI, services: Services) -> None:
    app.state.services, app.state.rights, app.state.batches = services, Rights(), Batches(services)
    app.state.sign_in_limits = SignInLimits()


async def _pick_up_credentials(request: Request) -> None:
    request.app.state.services.pick_up_credentials()


def create_health_app(services: Services) -> FastAPI:
    """For a worker, which serves nothing else."""
    app = FastAPI(openapi_url=None)
    app.state.services = services
    app.include_router(operator_routes.health)
    return app
