"""``POST /api/sql``, and the download of linked exports."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import ConfigDict, Field
from starlette.responses import Response

from agentlake.server.exports import MEDIA_TYPES
from agentlake.server.http.responses import file_response, respond, service_of
from agentlake.server.requests import Arguments
from agentlake.server.service import Service
from agentlake.server.workers.bodies import run_statement, write_result
from agentlake_engine.settings import EXPORT_BUDGET_MS, HTTP_BUDGET_MS

router = APIRouter(tags=["agentlake"])


class Output(Arguments):
    limit: int | None = Field(None, ge=0, description="Rows to return; by default all")
    format: Literal["json", "ndjson", "csv", "parquet", "arrow"] | None = Field(None, description="By default json")
    raw: bool = Field(False, description="CSV: put no apostrophe before a cell that looks like a formula")
    timeout_seconds: float | None = Field(None, gt=0, description="Instead of the budget; at most that for exports")


class SqlRequest(Output):
    model_config = ConfigDict(extra="forbid", strict=True)

    sql: str = Field(description="One read-only statement", examples=["SELECT count(*) FROM sessions"])
    params: list[Any] | dict[str, Any] | None = Field(None, description="Values by position, or by name")
    dialect: str | None = Field(None, description="duckdb (the default), pond or sqlite")
    source: str | None = Field(None, description="Where bare table names are looked up first")


@router.post(
    "/api/sql",
    openapi_extra=SqlRequest.as_body(),
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def run_sql(request: Request) -> Response:
    """Runs one statement, and returns its whole result in any format."""
    asked = SqlRequest.from_json(await request.body())
    task = partial(run_statement, **asked.given(without=Output))
    return await respond_with_result(service_of(request), task, asked, entry="/api/sql", sql=asked.sql)


async def respond_with_result(service: Service, task: Callable[..., Any], asked: Output, **how: Any) -> Response:
    format, settings = asked.format or "json", service.settings
    longest = settings[EXPORT_BUDGET_MS] / 1000
    seconds = settings.budget_seconds(HTTP_BUDGET_MS) if format == "json" else longest
    if asked.timeout_seconds:
        seconds = min(asked.timeout_seconds, max(longest, seconds or 0))
    write = partial(write_result, task=task, format=format, limit=asked.limit, raw=asked.raw)
    return await respond(service, write, format, seconds=seconds, **how)


@router.get("/api/exports/{name}", response_class=Response)
async def download_export(request: Request, name: str) -> Response:
    """The file behind a `pond-sql-export://NAME` link."""
    return file_response(service_of(request).exports.open(name), name)
