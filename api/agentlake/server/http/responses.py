"""Turns tasks and errors into HTTP responses."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import quote

import msgspec
from starlette.requests import HTTPConnection
from starlette.responses import Response, StreamingResponse

from agentlake.server.errors import BodyTooLargeError, UnauthorizedError
from agentlake.server.exports import MEDIA_TYPES
from agentlake.server.workers.bodies import Body, written
from agentlake_engine.errors import Error, ExportError

if TYPE_CHECKING:
    from agentlake.lake import Lake
    from agentlake.server.service import Service

SNAPSHOT_HEADER = "x-agentlake-snapshot"
WARNING_HEADER = "x-agentlake-warning"
#: By an error's code. Any other is the caller's fault, and a 400.
STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "timeout": 408,
    "bad_media_type": 415,
    "busy": 429,
    "internal": 500,
    **dict.fromkeys(("no_store", "store_failed", "store_damaged", "store_format", "worker_lost"), 503),
    "export_failed": 507,
}
_BLOCK_BYTES = 1 << 20


def service_of(request: HTTPConnection) -> "Service":
    service: Service = request.app.state.service
    return service


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, MEDIA_TYPES["json"])


def status_of(error: Error) -> int:
    return 413 if isinstance(error, BodyTooLargeError) else STATUSES.get(error.code, 400)


def headers_of(error: Error) -> dict[str, str]:
    if isinstance(error, UnauthorizedError):
        return {"www-authenticate": "Bearer"}
    return {"retry-after": "1"} if error.code in ("busy", "worker_lost") else {}


def header_text(text: str) -> str:
    """Percent-encoded, apart from printable ASCII."""
    return quote(text[:2000], safe=" !\"#$&'()*+,/:;<=>?@[\\]^`{|}", errors="replace").strip()


def error_response(error: Error) -> Response:
    """In agentlake's own shape."""
    body = {"error": {"code": error.code, "message": error.message, "hint": error.hint}}
    return json_response(body, status_of(error), headers_of(error))


async def respond(
    service: "Service", write: Callable[["Lake", Body], object], format: str = "json", **how: Any
) -> Response:
    """Runs a task that writes a body, as ``Executor.run`` does. Nothing is sent until all of it is written.

    So a query that fails has an error's status, and a transfer that fails is shorter than its Content-Length.
    """
    with service.exports.draft(format) as path:
        answer = await service.executor.run(partial(written, write=write, path=str(path)), output=path.parent, **how)
        headers = {SNAPSHOT_HEADER: answer.snapshot}
        if answer.warnings:
            headers[WARNING_HEADER] = header_text(" ".join(answer.warnings))
        if answer.value is not None:
            return Response(answer.value, headers=headers, media_type=MEDIA_TYPES[format])
        try:
            return file_response(path.open("rb"), f"result.{format}", headers)
        except OSError as error:
            raise ExportError(f"cannot read the result: {error.strerror}", hint="Run the query again.") from error


def file_response(file: BinaryIO, name: str, headers: Mapping[str, str] | None = None) -> Response:
    """Sends a file that is open already, and so may be removed meanwhile."""
    size = os.fstat(file.fileno()).st_size
    headers = {"content-length": str(size), "content-disposition": f'attachment; filename="{name}"', **(headers or {})}
    return StreamingResponse(_blocks(file), headers=headers, media_type=MEDIA_TYPES[name.rpartition(".")[2]])


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, _BLOCK_BYTES), b"")
