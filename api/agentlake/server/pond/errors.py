"""Errors as pond's clients know them."""

from mcp.shared.exceptions import MCPError
from starlette.responses import Response

from agentlake.server.exports import uuid7
from agentlake.server.http.responses import headers_of, json_response, status_of
from agentlake.server.tools import MOST_SECONDS
from agentlake_engine.errors import Error, ParseError, QueryError, QueryTimeoutError, UsageError

#: In the order of their JSON-RPC codes, which count down from the first.
_CODES = [
    *("validation_failed", "version_unsupported", "not_found", "namespace_unknown"),
    *("storage_unavailable", "conflict", "internal"),
]
_FIRST_RPC_CODE = -32010
#: pond has no 408, 429 or 507.
_STATUSES = {408: 400, 429: 503, 507: 503}
_BY_STATUS = {**dict.fromkeys((400, 413, 415), "validation_failed"), 503: "storage_unavailable"}


class VersionError(UsageError):
    code = "version_unsupported"


class NamespaceError(UsageError):
    code = "namespace_unknown"


def request_id() -> dict[str, str]:
    return {"x-pond-request-id": f"req_{uuid7()}"}


def reworded(error: Error) -> Error:
    """An error of a statement that the user wrote."""
    if isinstance(error, QueryTimeoutError):
        advice = f"Filter by session or time first, or raise timeout_seconds (at most {MOST_SECONDS})."
        return QueryTimeoutError(f"SQL error: {error.message}", advice)
    if isinstance(error, ParseError):
        return ParseError(f"SQL parse error: {error.message}", error.hint)
    is_of_statement = isinstance(error, QueryError) or error.code == "out_of_memory"
    return type(error)(f"SQL error: {error.message}", error.hint) if is_of_statement else error


def error_response(error: Error) -> Response:
    status, code = _classified(error)
    body = {"error": {"code": code, "message": str(error), "details": {"cause": error.code}}}
    return json_response(body, status, headers_of(error) | request_id())


def rpc_error(error: Error) -> MCPError:
    status, code = _classified(error)
    return MCPError(_FIRST_RPC_CODE - _CODES.index(code), str(error), {"pond_code": code, "retryable": status == 503})


def _classified(error: Error) -> tuple[int, str]:
    status = _STATUSES.get(status_of(error), status_of(error))
    return status, error.code if error.code in _CODES else _BY_STATUS.get(status, error.code)
