"""MCP at ``/mcp``."""

import secrets
from contextlib import AbstractAsyncContextManager

import anyio
import msgspec
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from agentlake.server.http.intake import replaying
from agentlake.server.http.responses import json_response
from agentlake.server.mcp.server import create_mcp_server
from agentlake.server.service import Service

_SESSION_HEADER = "mcp-session-id"
_CANCELLED = {"code": -32800, "message": "Request cancelled"}


class _Params(msgspec.Struct, rename="camel"):
    request_id: int | str | None = None


class _Call(msgspec.Struct):
    id: int | str | None = None
    method: str = ""
    params: _Params = msgspec.field(default_factory=_Params)


class McpEndpoint:
    """Keeps no sessions, so clients outlast a restart, and answers in plain JSON, which has no limit on its size.

    A client of the legacy protocol cancels a call by a second request. It gets a session id only to tie the two.
    """

    def __init__(self, service: Service) -> None:
        self._manager = StreamableHTTPSessionManager(
            create_mcp_server(service),
            stateless=True,
            json_response=True,
            max_request_body_size=service.limits.max_body_bytes,
        )
        self._running: dict[tuple[str, int | str | None], anyio.CancelScope] = {}

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body = await request.body()
        call, session = _peek(body), request.headers.get(_SESSION_HEADER) or secrets.token_hex(16)
        if call.method == "notifications/cancelled" and (its := self._running.get((session, call.params.request_id))):
            its.cancel()
        answering = False

        async def send_with_session(message: Message) -> None:
            nonlocal answering
            if not answering and call.method == "initialize":
                MutableHeaders(scope=message)[_SESSION_HEADER] = session
            answering = True
            await send(message)

        with anyio.CancelScope() as self._running[session, call.id]:
            try:
                await self._manager.handle_request(scope, replaying(body, receive), send_with_session)
            finally:
                self._running.pop((session, call.id), None)
        if not answering:
            await json_response({"jsonrpc": "2.0", "id": call.id, "error": _CANCELLED})(scope, receive, send)


def _peek(body: bytes) -> _Call:
    """The SDK answers what is malformed."""
    try:
        return msgspec.json.decode(body, type=_Call)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _Call()
