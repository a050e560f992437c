"""Serves the page, and runs what it asks for like any other request: in a worker, within the limits."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, FastAPI, Request
from pydantic import Field, create_model
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from agentlake.read.filters import PERIOD
from agentlake.read.outline import outline
from agentlake.read.rendering import STYLES
from agentlake.read.status import status
from agentlake.server.http.responses import error_response, json_response, respond, service_of
from agentlake.server.http.sql import Output, SqlRequest, respond_with_result
from agentlake.server.requests import Arguments
from agentlake.server.service import Service
from agentlake.server.workers.bodies import run_statement, write_as_json
from agentlake.workbench import tasks
from agentlake.workbench.saved import SavedQueries, SavedQuery
from agentlake_engine.errors import NotFoundError, QueryTimeoutError
from agentlake_engine.settings import HTTP_BUDGET_MS, HTTP_MAX_ROWS

STATIC = Path(__file__).with_name("static")
#: Folders of NiceGUI's package, each with the ES-module build of one library.
COMPONENTS = ("aggrid", "codemirror", "echart")
# The editor and the grid write style elements of their own, which the nonce admits.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:;"
    " style-src 'self' 'nonce-{nonce}'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
#: The least time for what may read a great deal: an export, and the search for secrets.
_LONG_SECONDS = 300

router = APIRouter(include_in_schema=False)


class Query(Arguments):
    sql: str
    dialect: str | None = None
    source: str | None = None
    params: dict[str, str] | None = None


class Question(Arguments):
    report: str
    by: tuple[str, ...] | None = None
    group: dict[str, str | None] | None = None
    tz: str | None = None
    sort: str | None = None
    descending: bool = False
    having: tasks.Having | None = None
    some: tuple[str, ...] = ()
    under: list[str] | None = None


class Report(Question):
    only: tuple[str, ...] = ()
    limit: int = Field(ge=0)


class Search(Arguments):
    words: str
    mode: str = "words"
    by: str = "message"
    within: Literal["conversation", "tools"] | None = None
    limit: int = Field(ge=0)


class Outline(Arguments):
    session: str = Field(min_length=1)
    message: str | None = None
    records: bool = False


class Entries(Arguments):
    session: str
    wanted: list[Any] = Field(max_length=1000)
    project: str = ""
    styled: bool = True


class Find(Arguments):
    session: str
    text: str = Field(max_length=10_000)
    records: bool = False


class Export(Arguments):
    session: str
    format: str
    anonymise: bool = False
    tz: str | None = None


class Removal(Arguments):
    name: str
    revision: str


class Saving(Query):
    name: str = Field(min_length=1, max_length=200)
    replaces: str | None = None

    def query(self) -> SavedQuery:
        return SavedQuery(**self.model_dump(exclude={"replaces"}, exclude_none=True))


def _filtered(model: type[Arguments]) -> type[Arguments]:
    filters: dict[str, Any] = dict.fromkeys((*PERIOD, *tasks.CHOICES), (str | None, None))
    return create_model(model.__name__, __base__=model, **filters)


_TASKS: dict[str, tuple[type[Arguments], Callable[..., object]]] = {
    "catalog": (Arguments, tasks.catalog),
    "entries": (Entries, tasks.entries),
    "find": (Find, tasks.find),
    "outline": (Outline, outline),
    "query": (Query, tasks.query),
    "report": (_filtered(Report), tasks.report),
    "search": (_filtered(Search), tasks.search),
    "statement": (_filtered(Question), tasks.statement),
    "status": (Arguments, status),
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        """A browser asks each time whether its copy is current, so that an upgrade never mixes old and new modules."""
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "no-cache"
        return response


def add_workbench(app: FastAPI) -> None:
    nicegui = find_spec("nicegui")
    assert nicegui and nicegui.origin
    app.include_router(router)
    app.mount("/static", _Files(directory=STATIC))
    app.mount("/styles", _Files(directory=STYLES))
    for name in COMPONENTS:
        app.mount(f"/vendor/{name}", _Files(directory=Path(nicegui.origin).with_name("elements") / name / "dist"))


@router.get("/")
async def page() -> Response:
    nonce = secrets.token_urlsafe()
    headers = {"content-security-policy": _POLICY.format(nonce=nonce), "cache-control": "no-store"}
    return HTMLResponse((STATIC / "index.html").read_text("utf-8").format(nonce=nonce), headers=headers)


@router.get("/api/workbench/access")
async def access(request: Request) -> Response:
    return json_response({"token": bool(request.app.state.access.token)})


@router.api_route("/api/workbench/saved", methods=["GET", "PUT", "POST", "DELETE"])
async def saved_queries(request: Request) -> Response:
    service, body = service_of(request), await request.body()
    # A folder that holds no store yet must stay empty for the first sync. A store in S3 is never written to.
    await service.current_id()
    saved = SavedQueries(service.local.root if service.local else service.settings.path.parent)
    action: Callable[[], object] = saved.read
    if request.method == "DELETE":
        action = partial(saved.delete, **Removal.from_json(body).model_dump())
    elif request.method != "GET":
        asked = Saving.from_json(body)
        query = asked.query()
        action = partial(saved.put, query, asked.replaces) if request.method == "PUT" else partial(saved.add, query)
    return json_response(await asyncio.to_thread(action))


@router.post("/api/workbench/{name}")
async def run_task(request: Request, name: str) -> Response:
    try:
        return await _run(service_of(request), name, await request.body())
    except QueryTimeoutError as error:
        response = error_response(error)
        # A browser takes 408 for a connection that has gone stale, and sends the request again.
        response.status_code = 422
        return response


async def _run(service: Service, name: str, body: bytes) -> Response:
    entry = f"/api/workbench/{name}"
    if name == "download":
        export = SqlRequest.from_json(body)
        run = partial(run_statement, **export.given(without=Output))
        return await respond_with_result(service, run, export, entry=entry, sql=export.sql)
    seconds = service.settings.budget_seconds(HTTP_BUDGET_MS)
    if name == "export":
        write = partial(tasks.export, **Export.from_json(body).given(without=Arguments))
        # The page names the file. This type only keeps a browser from ever showing it.
        return await respond(service, write, "ndjson", entry=entry, seconds=seconds and max(seconds, _LONG_SECONDS))
    if name not in _TASKS:
        raise NotFoundError(f"the workbench has no {name!r}")
    model, task = _TASKS[name]
    asked = model.from_json(body).given(without=Arguments)
    if model is Query:
        asked["limit"] = service.settings[HTTP_MAX_ROWS]
    elif seconds:
        # A tight budget is meant for users' statements, and must not take the page's own screens away.
        seconds = max(seconds, _LONG_SECONDS if asked.get("report") == "secrets" else HTTP_BUDGET_MS.default / 1000)
    write = partial(write_as_json, task=partial(task, **asked))
    return await respond(service, write, entry=entry, seconds=seconds, sql=asked.get("sql", ""))
