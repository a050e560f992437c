"""Reads a request's body within the limits, and stops its handler when the client goes away."""

import asyncio
from array import array
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import Self

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentlake.server.errors import BodyTooLargeError, WorkerLostError
from agentlake_engine.errors import Error, LimitError
from agentlake_engine.limits import Limits

#: As signed bytes, an opening bracket is 1 and a closing one -1.
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
#: Most requests are answered sooner, and need no task that waits for their client to leave.
_WATCH_AFTER_SECONDS = 0.02


class _Departure:
    """After the body, the only message that can come is that the connection has closed."""

    def __init__(self, receive: Receive, then: Callable[[], object]) -> None:
        self._receive = receive
        self._then = then
        self._gone: asyncio.Future[Message] | None = None

    def __enter__(self) -> Self:
        self._timer = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, self._watch)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._gone:
            self._gone.cancel()

    async def receive(self) -> Message:
        return await asyncio.shield(self._watch())

    def _watch(self) -> "asyncio.Future[Message]":
        if self._gone is None:
            self._gone = asyncio.ensure_future(self._receive())
            self._gone.add_done_callback(lambda _: self._then())
        return self._gone


class IntakeMiddleware:
    def __init__(self, app: ASGIApp, limits: Limits, refuse: Callable[[str, Error], Response]) -> None:
        self._app = app
        self._limits = limits
        self._refuse = refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        answering = False

        async def send_noted(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        def stop_unless_answering() -> None:
            if not answering:
                handling.cancel()

        # A client that has gone reads none of this.
        refusal: Error = WorkerLostError("the server is shutting down", hint="Try again when it is back.")
        # The web server cancels what still runs when it shuts down.
        with suppress(asyncio.CancelledError, ClientDisconnect):
            try:
                body = await self._read(Request(scope, receive))
            except LimitError as error:
                refusal = error
            else:
                with anyio.CancelScope() as handling, _Departure(receive, stop_unless_answering) as departure:
                    await self._app(scope, replaying(body, departure.receive), send_noted)
        if not answering:
            await self._refuse(scope["path"], refusal)(scope, receive, send)
        return None

    async def _read(self, request: Request) -> bytes:
        limits = self._limits
        size, pieces = 0, []
        announced = int(request.headers.get("content-length", 0))
        if announced <= limits.max_body_bytes:
            async for piece in request.stream():
                pieces.append(piece)
                if (size := size + len(piece)) > limits.max_body_bytes:
                    break
        if max(size, announced) > limits.max_body_bytes:
            raise BodyTooLargeError(*limits.exceeded("max_body_bytes", "the request's body").args)
        body = b"".join(pieces)
        if body.count(b"[") + body.count(b"{") > limits.max_json_depth and _is_deeper(body, limits.max_json_depth):
            raise limits.exceeded("max_json_depth", "the nesting of the request's JSON")
        return body


def replaying(body: bytes, afterwards: Receive) -> Receive:
    """Gives the next handler a body that has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await afterwards()

    return receive


def _is_deeper(document: bytes, most: int) -> bool:
    outside_strings = b"".join(document.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    return any(map(most.__lt__, accumulate(array("b", outside_strings.translate(_STEPS, _NOT_BRACKETS)))))
