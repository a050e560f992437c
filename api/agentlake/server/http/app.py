"""Puts the routes, MCP and the middleware together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from starlette.responses import Response

from agentlake import __version__
from agentlake.server.http import access as access_control
from agentlake.server.http import operations, responses, sql
from agentlake.server.http.access import Access, AccessMiddleware
from agentlake.server.http.intake import IntakeMiddleware
from agentlake.server.service import Service
from agentlake.server.swarm import config
from agentlake.server.swarm import errors as swarm_errors
from agentlake.workbench.routes import add_workbench
from agentlake_engine.errors import Error


def create_app(service: Service, access: Access) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield

    app = FastAPI(
        title="agentlake",
        summary="Read-only SQL, search and export over everything AI agents did",
        version=__version__,
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={Error: _handle_error},
    )
    app.state.service, app.state.access = service, access
    for routes in (sql, operations, config, access_control):
        app.include_router(routes.router)
    add_workbench(app)
    app.add_middleware(IntakeMiddleware, service.limits, _error_response)
    app.add_middleware(AccessMiddleware, access, _error_response)
    return app


def _error_response(path: str, error: Error) -> Response:
    """In the shape that the route's clients know."""
    if path.startswith(("/api/db-query", "/api/config")):
        return swarm_errors.error_response(error)
    return responses.error_response(error)


async def _handle_error(request: Request, error: Error) -> Response:
    return _error_response(request.scope["path"], error)
