"""Errors as agent-swarm's clients know them."""

from starlette.responses import Response

from agentlake.server.http.responses import header_text, headers_of, json_response, status_of
from agentlake_engine.errors import Error

HINT_HEADER = "x-agentlake-hint"
_CODES = {"timeout": "db_query_timeout", "busy": "db_query_concurrency_cap"}


def error_response(error: Error) -> Response:
    """Clients compare ``error`` with exact texts, so a hint goes in a header."""
    headers = headers_of(error)
    if error.code in _CODES:
        body = {"error": _CODES[error.code], "message": f"{error.message}. {error.hint}"}
    else:
        body = {"error": error.message}
        if error.hint:
            headers[HINT_HEADER] = header_text(error.hint)
    return json_response(body, status_of(error), headers)
