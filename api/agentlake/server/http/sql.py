"""``POST /api/sql``, and the download of linked exports."""

from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import ConfigDict, Field
from starlette.responses import Response

from agentlake.server.exports import MEDIA_TYPES
from agentlake.server.http.responses import file_response, respond, service_of
from agentlake.server.requests import Arguments
from agentlake.server.settings import EXPORT_BUDGET_MS, HTTP_BUDGET_MS
from agentlake.server.workers.bodies import write_result

router = APIRouter(tags=["agentlake"])


class SqlRequest(Arguments):
    model_config = ConfigDict(extra="forbid", strict=True)

    sql: str = Field(description="One read-only statement", examples=["SELECT count(*) FROM sessions"])
    params: list[Any] | dict[str, Any] | None = Field(None, description="Values by position, or by name")
    dialect: str | None = Field(None, description="duckdb (the default), pond or sqlite")
    source: str | None = Field(None, description="Where bare table names are looked up first")
    limit: int | None = Field(None, ge=0, description="Rows to return; by default all")
    format: Literal["json", "ndjson", "csv", "parquet", "arrow"] | None = Field(None, description="By default json")
    raw: bool = Field(False, description="CSV: put no apostrophe before a cell that looks like a formula")
    timeout_seconds: float | None = Field(None, gt=0, description="Instead of the budget; at most that for exports")


@router.post(
    "/api/sql",
    openapi_extra=SqlRequest.as_body(),
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def run_sql(request: Request) -> Response:
    """Runs one statement, and returns its whole result in any format."""
    service, asked = service_of(request), SqlRequest.from_json(await request.body())
    format, settings = asked.format or "json", service.settings
    longest = settings[EXPORT_BUDGET_MS] / 1000
    seconds = settings.budget_seconds(HTTP_BUDGET_MS) if format == "json" else longest
    if asked.timeout_seconds:
        seconds = min(asked.timeout_seconds, max(longest, seconds or 0))
    write = partial(write_result, **asked.model_dump(exclude={"timeout_seconds"}, exclude_none=True))
    return await respond(service, write, format, entry="/api/sql", seconds=seconds, sql=asked.sql)


@router.get("/api/exports/{name}", response_class=Response)
async def download_export(request: Request, name: str) -> Response:
    """The file behind a `pond-sql-export://NAME` link."""
    return file_response(service_of(request).exports.open(name), name)
