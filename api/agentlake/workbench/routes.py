"""Serves the page, and runs what it asks for like any other request: in a worker, within the limits."""

import secrets
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, FastAPI, Request
from pydantic import Field
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from agentlake.read.status import status
from agentlake.server.http.responses import respond, service_of
from agentlake.server.requests import Arguments
from agentlake.server.workers.bodies import write_as_json
from agentlake.workbench import tasks
from agentlake_engine.errors import NotFoundError
from agentlake_engine.settings import HTTP_BUDGET_MS, HTTP_MAX_ROWS

STATIC = Path(__file__).with_name("static")
#: Folders of NiceGUI's package, each with the ES-module build of one library.
COMPONENTS = ("aggrid", "codemirror", "echart")
# The editor and the grid write style elements of their own, which the nonce admits.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:;"
    " style-src 'self' 'nonce-{nonce}'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


class Query(Arguments):
    sql: str
    dialect: str | None = None
    source: str | None = None


class Filters(Arguments):
    since: str | None = None
    until: str | None = None
    project: str | None = None
    agent: str | None = None


class Question(Filters):
    report: str
    by: tuple[str, ...] | None = None
    group: dict[str, str | None] = Field(default_factory=dict)


class Report(Question):
    limit: int = Field(ge=0)


class Search(Filters):
    words: str
    substring: bool = False
    within: Literal["conversation", "tools"] | None = None
    limit: int = Field(ge=0)


class Transcript(Arguments):
    session: str
    offset: int = 0
    around: str | None = None
    with_system: bool = False
    limit: int = Field(ge=0)


_TASKS: dict[str, tuple[type[Arguments], Callable[..., object]]] = {
    "catalog": (Arguments, tasks.catalog),
    "query": (Query, tasks.query),
    "report": (Report, tasks.report),
    "search": (Search, tasks.search),
    "statement": (Question, tasks.statement),
    "status": (Arguments, status),
    "transcript": (Transcript, tasks.transcript),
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
    for name in COMPONENTS:
        app.mount(f"/vendor/{name}", _Files(directory=Path(nicegui.origin).with_name("elements") / name / "dist"))


@router.get("/")
async def page() -> Response:
    nonce = secrets.token_urlsafe()
    headers = {"content-security-policy": _POLICY.format(nonce=nonce), "cache-control": "no-store"}
    return HTMLResponse((STATIC / "index.html").read_text("utf-8").format(nonce=nonce), headers=headers)


@router.post("/api/workbench/{name}")
async def run_task(request: Request, name: str) -> Response:
    if name not in _TASKS:
        raise NotFoundError(f"the workbench has no {name!r}")
    service, (model, task) = service_of(request), _TASKS[name]
    asked = model.from_json(await request.body()).model_dump(exclude_none=True)
    if model is Query:
        asked["limit"] = service.settings[HTTP_MAX_ROWS]
    write = partial(write_as_json, task=partial(task, **asked))
    seconds = service.settings.budget_seconds(HTTP_BUDGET_MS)
    return await respond(service, write, entry=f"/api/workbench/{name}", seconds=seconds, sql=asked.get("sql", ""))
