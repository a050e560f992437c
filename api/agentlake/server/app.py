"""Puts the routes, MCP and the middleware together."""

from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from agentlake import __version__
from agentlake.server.http import access as access_control
from agentlake.server.http import operations, readings, responses, sql
from agentlake.server.http.access import Access, AccessMiddleware
from agentlake.server.http.intake import IntakeMiddleware
from agentlake.server.mcp.endpoint import McpEndpoint
from agentlake.server.pond import errors as pond_errors
from agentlake.server.pond import routes as pond
from agentlake.server.service import Service
from agentlake.server.swarm import config, db_query
from agentlake.server.swarm import errors as swarm_errors
from agentlake_engine.errors import Error


def create_app(service: Service, access: Access) -> FastAPI:
    mcp = McpEndpoint(service)
    app = FastAPI(
        title="agentlake",
        summary="Read-only SQL, search and export over everything AI agents did",
        version=__version__,
        redoc_url=None,
        lifespan=lambda _: mcp.running(),
        exception_handlers={Error: _handle_error},
    )
    app.state.service, app.state.access = service, access
    for routes in (sql, readings, db_query, config, pond, operations, access_control):
        app.include_router(routes.router)
    app.router.routes += [Route(path, mcp) for path in ("/mcp", "/mcp/")]
    app.add_middleware(
        _Shortcut, {"/api/sql": sql.run_sql, "/api/db-query": db_query.run_query, "/v1/x/sql": pond.run_sql}
    )
    app.add_middleware(IntakeMiddleware, service.limits, _error_response)
    app.add_middleware(AccessMiddleware, access, _error_response)
    return app


class _Shortcut:
    """Calls the routes for SQL directly. FastAPI's way to them is a quarter of what a server adds to a query."""

    def __init__(self, app: ASGIApp, routes: dict[str, Callable[[Request], Awaitable[Response]]]) -> None:
        self._app = app
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (route := self._routes.get(scope["path"])):
            return await self._app(scope, receive, send)
        try:
            response = await route(Request(scope, receive))
        except Error as error:
            response = _error_response(scope["path"], error)
        return await response(scope, receive, send)


def _error_response(path: str, error: Error) -> Response:
    """In the shape that the route's clients know."""
    if path.startswith(("/api/db-query", "/api/config")):
        return swarm_errors.error_response(error)
    if path.startswith("/v1/"):
        return pond_errors.error_response(error)
    return responses.error_response(error)


async def _handle_error(request: Request, error: Error) -> Response:
    return _error_response(request.scope["path"], error)
