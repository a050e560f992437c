"""``/api/config``: agent-swarm's routes for settings, for its global scope and this server's keys."""

from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.responses import Response

from agentlake.server.http.responses import json_response, service_of
from agentlake.server.requests import Arguments
from agentlake.server.settings import LIVE, Saved, Settings, id_of
from agentlake_engine.errors import UsageError
from agentlake_engine.settings import Number, Setting

router = APIRouter(tags=["agent-swarm"])


class ConfigRequest(Arguments):
    scope: Literal["global", "agent", "repo"] = Field(description="Only global is served")
    scope_id: str | None = Field(None, alias="scopeId")
    key: str = Field(examples=["DB_QUERY_HTTP_BUDGET_MS"])
    value: Any = Field(examples=["20000"])
    description: str | None = None


@router.get("/api/config")
@router.get("/api/config/resolved", include_in_schema=False)
async def list_settings(request: Request, scope: str = "global") -> Response:
    """`configs` has what was saved through this API. `settings` has every setting, with the value that applies."""
    settings = service_of(request).settings
    saved = settings.saved() if scope == "global" else {}
    return json_response(
        {
            "configs": [_row(key, entry) for key, entry in saved.items()],
            "settings": [_described(setting, settings) for setting in LIVE.values()],
        }
    )


@router.put("/api/config", openapi_extra=ConfigRequest.as_body())
async def save_setting(request: Request) -> Response:
    """The value applies from the next request, outranks the environment, and survives a restart."""
    asked = ConfigRequest.from_json(await request.body())
    if asked.scope != "global" or asked.scope_id:
        raise UsageError("Only the global scope is served, and it takes no scopeId")
    return json_response(_row(asked.key, service_of(request).settings.put(asked.key, asked.value, asked.description)))


@router.delete("/api/config/{id}")
async def delete_setting(request: Request, id: str) -> Response:
    """Takes a row's id, or its key. The environment or the default then applies again."""
    service_of(request).settings.delete(id)
    return json_response({"success": True})


def _row(key: str, entry: Saved) -> dict[str, Any]:
    return {
        "id": id_of(key),
        "scope": "global",
        "scopeId": None,
        "key": key,
        "value": entry.value,
        "isSecret": False,
        "envPath": None,
        "description": entry.description,
        "createdAt": entry.created_at,
        "lastUpdatedAt": entry.last_updated_at,
        "encrypted": False,
    }


def _described(setting: Setting[int], settings: Settings) -> dict[str, Any]:
    value, origin = settings.resolve(setting)
    bounds = {"min": setting.least, "max": setting.most} if isinstance(setting, Number) else {}
    facts = {"key": setting.key, "value": value, "origin": origin, "default": setting.default}
    return {**facts, "unit": setting.unit, "meaning": setting.meaning, **bounds}
