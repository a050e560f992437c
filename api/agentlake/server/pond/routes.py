"""pond's HTTP routes."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from fastapi import APIRouter, Request
from pydantic import create_model
from starlette.responses import Response

from agentlake.server.errors import MediaTypeError
from agentlake.server.http.responses import respond, service_of
from agentlake.server.pond import arguments, errors, messages, sql
from agentlake.server.pond.search import search
from agentlake.server.requests import Arguments, decode_body
from agentlake.server.tools import DEFAULT_SECONDS
from agentlake.server.workers.bodies import write_as_json
from agentlake_engine.errors import Error, NotFoundError

router = APIRouter(tags=["pond"])
Asked = TypeVar("Asked", bound=Arguments)


class Envelope(Arguments):
    protocol_version: int
    namespace: str | None = None


def _body(model: type[Arguments]) -> dict[str, Any]:
    with_envelope: type[Arguments] = create_model(model.__name__, __base__=(model, Envelope))
    return with_envelope.as_body()


@router.post("/v1/x/sql", openapi_extra=_body(arguments.SqlRoute))
async def run_sql(request: Request) -> Response:
    """Runs one statement in pond's dialect, and returns its first rows as objects."""
    asked = await _read(request, arguments.SqlRoute)
    task = partial(sql.rows_document, query=asked.query, limit=asked.limit)
    try:
        return await _respond(request, task, asked.timeout_seconds, asked.query)
    except Error as error:
        raise errors.reworded(error) from None


@router.post("/v1/search", openapi_extra=_body(arguments.SearchRoute))
async def search_messages(request: Request) -> Response:
    """Ranks what users and assistants said, and groups the hits by session."""
    asked = await _read(request, arguments.SearchRoute)
    project = asked.filters.project
    options = asked.for_task(asked.filters, project_contains=project.contains, project_regex=project.regex)
    return await _respond(request, partial(search, **options))


@router.post("/v1/get-session", openapi_extra=_body(arguments.GetSession))
async def get_session(request: Request) -> Response:
    """A page of a session's conversation."""
    asked = await _read(request, arguments.GetSession)
    return await _respond(request, partial(messages.get_session, **asked.model_dump()))


@router.post("/v1/get-message", openapi_extra=_body(arguments.GetMessage))
async def get_message(request: Request) -> Response:
    """One message with all its parts, and its neighbours."""
    asked = await _read(request, arguments.GetMessage)
    return await _respond(request, partial(messages.get_message, **asked.model_dump()))


@router.post("/v1/ingest", include_in_schema=False)
async def refuse_ingest() -> Response:
    raise NotFoundError("/v1/ingest is not offered: a server never writes", hint="Add data with `agentlake sync PATH`.")


async def _read(request: Request, model: type[Asked]) -> Asked:
    if "json" not in request.headers.get("content-type", "").lower():
        raise MediaTypeError("the request needs the header Content-Type: application/json")
    given = decode_body(await request.body())
    envelope = Envelope.checked(given)
    if envelope.protocol_version != 1:
        raise errors.VersionError(f"protocol_version {envelope.protocol_version} is not supported", hint="Send 1.")
    if envelope.namespace not in (None, "local"):
        raise errors.NamespaceError(f"there is no namespace {envelope.namespace!r}", hint="The only one is local.")
    return model.checked(given)


async def _respond(
    request: Request, task: Callable[..., object], seconds: float = DEFAULT_SECONDS, sql: str = ""
) -> Response:
    """pond refuses no request for being busy, so these wait for their turn."""
    write, entry = partial(write_as_json, task=task), request.scope["path"]
    response = await respond(service_of(request), write, entry=entry, seconds=seconds, wait=True, sql=sql)
    response.headers.update(errors.request_id())
    return response
