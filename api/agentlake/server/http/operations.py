"""``/health`` and ``/metrics``. Neither needs a worker, so both answer while all are busy."""

from contextlib import suppress

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from agentlake import __version__
from agentlake.server.http.responses import json_response, service_of
from agentlake_engine.errors import Error

router = APIRouter(tags=["agentlake"])


@router.get("/health")
async def health(request: Request) -> Response:
    """Answers 200 for as long as the server runs. `store` is `ok`, or the code of the error that a query would get."""
    service = service_of(request)
    try:
        snapshot, store = await service.current_id(), "ok"
    except Error as error:
        snapshot, store = None, error.code
    executor = service.executor
    facts = {"store": store, "snapshot": snapshot, "workers": executor.pool.size, "running": executor.slots.taken}
    return json_response({"status": "ok", "version": __version__, **facts})


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """In Prometheus' text format."""
    service = service_of(request)
    with suppress(Error):
        # This is how the age of a remote store's snapshot is learnt.
        await service.current_id()
    return Response(generate_latest(service.monitor.registry), media_type=CONTENT_TYPE_LATEST)
