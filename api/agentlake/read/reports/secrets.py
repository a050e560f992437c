"""What the secrets report reads. SQL finds the placeholders, and the redactor what is still stored as it was written.

Of a secret, only its kind and id reach the statement.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from agentlake.config import open_store
from agentlake.read import Reader
from agentlake.read.filters import constant
from agentlake.read.reports.relations import listed
from agentlake.read.reports.templates import fill
from agentlake_engine.errors import LimitError
from agentlake_engine.limits import Limits
from agentlake_engine.sql.text import identifier
from agentlake_engine.store.manifest import CORE, Manifest
from agentlake_ingest.redact.placeholders import OPENING, PLACEHOLDER

if TYPE_CHECKING:
    from agentlake_ingest.redact import Redactor

_BATCH_ROWS = 2048
_ROOM_FOR_THE_REST = 4096
#: The last search, by all that it depends on. A page asks several questions about one.
_searched: dict[tuple[str, ...], str] = {}


def texts(lake: Reader, columns: Sequence[str]) -> str:
    """All that the store holds, as JSON."""
    return fill("facts/texts", columns=listed(columns), tables="\n".join(_source_tables(lake.manifest)))


def sightings(lake: Reader, columns: Sequence[str], narrowing: Sequence[str], timeout: float | None) -> str:
    """Only the sessions that meet the conditions in ``narrowing`` are searched."""
    exposed = "" if lake.manifest.redaction else _exposed(lake, texts(lake, columns), narrowing, timeout)
    patterns = {"placeholder": constant(PLACEHOLDER.pattern), "opening": constant(OPENING)}
    return fill("facts/sightings", columns=listed(columns), exposed=exposed, **patterns)


def _source_tables(manifest: Manifest) -> Iterator[str]:
    for table in manifest.tables:
        names = [identifier(each.name) for each in table.visible_columns if each.type in ("VARCHAR", "JSON")]
        if names and table.schema != CORE and table.kind != "helper":
            cells = f"to_json(struct_pack({', '.join(f'{name} := {name}::VARCHAR' for name in names)}))::VARCHAR"
            origin = f"{identifier(table.schema)}.{identifier(table.name)}"
            yield f"UNION ALL SELECT NULL, NULL, {constant(table.qualified_name)}, NULL, {cells} FROM {origin}"


def _exposed(lake: Reader, texts: str, narrowing: Sequence[str], timeout: float | None) -> str:
    from agentlake_ingest.redact import Redactor

    redactor = Redactor.for_store(open_store(lake.location))
    key = lake.location, lake.manifest.id, redactor.version, *narrowing
    if (found := _searched.get(key)) is None:
        chosen = f" AND session_id IN (SELECT session_id FROM spots WHERE {' AND '.join(narrowing)})"
        result = lake.sql(f"WITH {texts} FROM texts WHERE text <> '{{}}'{chosen * bool(narrowing)}", timeout=timeout)
        rows = (row for batch in result.batches(_BATCH_ROWS) for row in _search(redactor, batch.to_pydict()))
        found = _as_values(rows)
        _searched.clear()
        _searched[key] = found
    return found


def _search(redactor: "Redactor", batch: dict[str, list[Any]]) -> Iterator[tuple[Any, ...]]:
    import orjson

    values = list(map(orjson.loads, batch["text"]))
    for at, (before, after) in enumerate(zip(values, redactor.stream(values), strict=True)):
        if after is not before:
            had = set(PLACEHOLDER.findall(batch["text"][at]))
            for secret in set(PLACEHOLDER.findall(orjson.dumps(after).decode())) - had:
                yield *(batch[name][at] for name in ("message_id", "session_id", "place", "tool_name")), *secret


def _as_values(rows: Iterator[tuple[Any, ...]]) -> str:
    messages = defaultdict(set)
    for message_id, *rest in rows:
        messages[", ".join(map(constant, rest))].add(constant(message_id))
    values = ",\n".join(f"    ({rest}, [{', '.join(sorted(ids))}])" for rest, ids in sorted(messages.items()))
    if len(values) > (limits := Limits.from_environment()).max_sql_bytes - _ROOM_FOR_THE_REST:
        count = sum(map(len, messages.values()))
        error = limits.exceeded("max_sql_bytes", f"a statement that lists the {count:,} sightings of exposed secrets")
        raise LimitError(error.message, hint=f"Narrow the report, or run `agentlake sync --redact` first. {error.hint}")
    return values and fill("facts/exposed", values=values)
