"""DuckDB's errors while a translated statement runs, in SQLite's words."""

import re

from agentlake_engine.errors import Error, QueryError, UnsupportedError

_MALFORMED_HINT = (
    "Some text is not JSON. Add WHERE json_valid(column), or wrap the call in CASE WHEN json_valid(column)."
)
#: What the macros raise, which is already SQLite's text.
_RAISED = re.compile(r"Invalid Input Error: (unsupported: .*|datatype mismatch|JSON .*|json_object\(\) .*)")


def reword(error: Error) -> Error:
    if type(error) is not QueryError:
        return error
    message = error.message
    if found := _RAISED.match(message):
        text = found[1].removeprefix("unsupported: ")
        return QueryError(text) if text == found[1] else UnsupportedError(text)
    if "Malformed JSON" in message:
        return QueryError("malformed JSON", hint=_MALFORMED_HINT)
    if re.search(r"INT128.*out of range|Overflow on abs", message):
        return QueryError("integer overflow", hint="total() adds without overflowing.")
    if re.search(r"Overflow in \w+ of", message):
        return UnsupportedError(
            "integer arithmetic went past 64 bits, where SQLite changes to real numbers",
            hint="Multiply an operand by 1.0 first.",
        )
    if "Failure in decode" in message:
        return UnsupportedError("a BLOB that is not UTF-8 cannot be read as text", hint="Use hex(column).")
    return error
