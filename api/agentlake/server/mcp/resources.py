"""MCP's resources: those that describe the store, and the exports of ``pond_sql``."""

import asyncio
import base64
from collections.abc import Callable

import mcp_types as types
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from agentlake.server.exports import MEDIA_TYPES
from agentlake.server.mcp import answers
from agentlake.server.pond import errors, schema
from agentlake.server.pond.tools import EXPORT_SCHEME
from agentlake.server.service import Service
from agentlake.server.tools import DEFAULT_SECONDS, SNAPSHOT_META
from agentlake_engine.errors import Error, LimitError, NotFoundError
from agentlake_engine.limits import MIB
from agentlake_engine.settings import EXPORT_READ_MB

Contents = types.TextResourceContents | types.BlobResourceContents

EXPORT_TEMPLATE = types.ResourceTemplate(
    uri_template=f"{EXPORT_SCHEME}{{name}}", name="pond-sql-export", description="A result that pond_sql exported"
)
_LEGACY_NOT_FOUND = -32002


def _resource(uri: str, description: str, mime_type: str = "text/markdown") -> types.Resource:
    return types.Resource(uri=uri, name=uri.replace("://", "-"), description=description, mime_type=mime_type)


#: Each with the task that writes it.
GENERATED: tuple[tuple[types.Resource, Callable[..., str]], ...] = (
    (_resource("schema://lake", "Every table and column for lake_sql, with examples", "text/plain"), answers.guide),
    (_resource("schema://pond-sql", "Tables, columns, functions, traps and worked queries"), schema.sql_guide),
    (_resource("schema://pond", "How to search and read sessions, and what this store holds"), schema.reading_guide),
    (_resource("stats://pond", "Row counts and indexes of the current snapshot", "application/json"), schema.stats),
)


async def read(service: Service, uri: str, protocol_version: str) -> Contents:
    try:
        if uri.startswith(EXPORT_SCHEME):
            return await asyncio.to_thread(_export, service, uri)
        return await _generated(service, uri)
    except NotFoundError as error:
        code = types.INVALID_PARAMS if protocol_version in MODERN_PROTOCOL_VERSIONS else _LEGACY_NOT_FOUND
        raise MCPError(code, f"Resource not found: {error}", {"uri": uri}) from None
    except Error as error:
        raise errors.rpc_error(error) from None


async def _generated(service: Service, uri: str) -> Contents:
    for resource, task in GENERATED:
        if resource.uri == uri.removesuffix("/"):
            answer = await service.executor.run(task, entry=resource.uri, seconds=DEFAULT_SECONDS, wait=True)
            return types.TextResourceContents(
                uri=uri, mime_type=resource.mime_type, text=answer.value, _meta={SNAPSHOT_META: answer.snapshot}
            )
    raise NotFoundError(uri, hint=f"The resources are {', '.join(resource.uri for resource, _ in GENERATED)}.")


def _export(service: Service, uri: str) -> Contents:
    name, most = uri.removeprefix(EXPORT_SCHEME).removesuffix("/"), service.settings[EXPORT_READ_MB]
    with service.exports.open(name) as file:
        if file.seek(0, 2) > most * MIB:
            raise LimitError(
                f"the export is past the limit {EXPORT_READ_MB.key} = {most:,} for one MCP message",
                hint=f"Read its local file, or fetch it over HTTP: GET /api/exports/{name}",
            )
        file.seek(0)
        data = file.read()
    if name.endswith(".ndjson"):
        return types.TextResourceContents(uri=uri, mime_type=MEDIA_TYPES["ndjson"], text=data.decode())
    return types.BlobResourceContents(uri=uri, mime_type=MEDIA_TYPES["parquet"], blob=base64.b64encode(data).decode())
