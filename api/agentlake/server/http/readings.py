"""A route for each of ``Lake``'s other methods. It takes their options, and answers as ``--format json`` does."""

import inspect
from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, Request
from starlette.responses import Response

from agentlake.read.reports import report
from agentlake.read.schema import schema
from agentlake.read.search import search
from agentlake.read.status import status
from agentlake.read.transcript import transcript
from agentlake.server.http.responses import respond, service_of
from agentlake.server.http.sql import Output, respond_with_result
from agentlake.server.requests import Arguments, arguments_of, decode_body
from agentlake.server.workers.bodies import write_as_json
from agentlake_engine.settings import HTTP_BUDGET_MS

router = APIRouter(tags=["agentlake"])


def _add_route(method: Callable[..., object], base: type[Arguments] = Arguments) -> None:
    path, model = f"/api/{method.__name__}", arguments_of(method, base)

    async def answer(request: Request) -> Response:
        asked = model.checked(
            dict(request.query_params) if request.method == "GET" else decode_body(await request.body())
        )
        service, task = service_of(request), partial(method, **asked.given(without=base))
        if isinstance(asked, Output):
            return await respond_with_result(service, task, asked, entry=path)
        seconds = service.settings.budget_seconds(HTTP_BUDGET_MS)
        return await respond(service, partial(write_as_json, task=task), entry=path, seconds=seconds)

    router.post(path, name=method.__name__, description=inspect.getdoc(method), openapi_extra=model.as_body())(answer)
    router.get(path, include_in_schema=False)(answer)


_add_route(report, Output)
for _method in (search, transcript, schema, status):
    _add_route(_method)
