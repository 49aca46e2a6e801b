"""Routes for whoever runs the service."""

import logging

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import BaseModel

from app.core import heartbeats
from app.web.api.access import AppServices, require_admin
from app.worker.failed_tasks import FailedWork, failed_work, retry
from app.worker.metrics import Metrics

health = APIRouter(tags=["operations"])
router = APIRouter(
    tags=["operations"], dependencies=[Depends(require_admin)], responses={401: {"description": "Needs the token"}}
)
log = logging.getLogger(__name__)


class RetryIn(BaseModel):
    keys: list[str] | None = None


@health.get("/healthz", summary="Liveness")
async def healthz() -> dict[str, str]:
    return {"status": "ok"}


@health.get("/readyz", summary="Readiness", responses={503: {"description": "Not ready; the message says why"}})
def readyz(services: AppServices) -> dict[str, str]:
    """Ready means that the database answers and that a worker has lately been able to write to it."""
    try:
        workers = heartbeats.alive(services.database)
    except sa.exc.SQLAlchemyError as error:
        log.warning("Not ready: %s", error)
        raise HTTPException(503, "The database does not answer.") from None
    if not workers:
        raise HTTPException(503, "No worker is alive, or the database cannot be written.")
    return {"status": "ready"}


@router.get("/metrics", summary="Prometheus metrics", response_class=Response)
def metrics(services: AppServices) -> Response:
    registry = CollectorRegistry()
    registry.register(Metrics(services))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/api/v1/tasks/failed", summary="Work that keeps failing, with its errors")
def list_failed(services: AppServices) -> list[FailedWork]:
    return failed_work(services)


@router.post("/api/v1/tasks/retry", status_code=202, summary="Try failed work again; all of it unless keys are given")
def retry_failed(services: AppServices, wanted: RetryIn | None = None) -> list[str]:
    return retry(services, wanted.keys if wanted else None)
