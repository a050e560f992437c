"""The CTEs that reports read, each with the ``columns`` that are there only by name.

A source takes part if it has the tables and columns for it.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from agentlake.read import Reader
from agentlake.read.filters import constant
from agentlake.read.reports.templates import fill
from agentlake.read.sessions import has_column
from agentlake_engine.sql.text import folded_name, identifier
from agentlake_engine.store.manifest import Manifest, Source
from agentlake_ingest.report import NOT_READ, UNKNOWN_TYPE

STALE_AFTER = timedelta(days=1)

_SWARM_COSTS = (
    "id sessionId taskId createdAt model totalCostUsd inputTokens cacheReadTokens cacheWriteTokens outputTokens"
)
#: The finding for a notice, by how that begins.
_NOTICED = {NOT_READ: "file was not read", UNKNOWN_TYPE: "record type is unknown", "": "record was skipped or altered"}
#: For a cost of agent-swarm's whose session has no log.
_SWARM_LABELS = {"user_name": "labels[2]", "machine": "labels[3]", "root_session_id": "sessionId"}
#: Tables of runs, each with the columns that may say when a run last showed life, the best first.
_RUNS = {
    "workflow_runs": ("lastUpdatedAt", "created_at"),
    "agent_runs": ("started_at", "created_at"),
    "agent_tasks": ("lastUpdatedAt",),
    "script_runs": ("last_heartbeat_at", "startedAt"),
}


def uses(lake: Reader, columns: Sequence[str]) -> str:
    if "model" not in columns:
        return f"uses AS (SELECT {listed(columns)}* FROM core.tool_uses)"
    own = listed(["turn" if each == "model" else each for each in columns])
    return f"without_models AS (SELECT {own}* FROM core.tool_uses),\n{fill('facts/modelled', name='uses')}"


def happenings(lake: Reader, columns: Sequence[str]) -> str:
    return fill("facts/happenings", columns=listed(columns))


def moments(lake: Reader, columns: Sequence[str]) -> str:
    context = listed([each for each in columns if each not in ("model", "program", "mcp_server")])
    if "model" not in columns:
        return fill("facts/moments", name="moments", context=context)
    return f"{fill('facts/moments', name='without_models', context=context)},\n{fill('facts/modelled', name='moments')}"


def changes(lake: Reader, columns: Sequence[str]) -> str:
    if "commit_sha" not in columns:
        return f"{spend(lake, columns)},\n{fill('facts/changes', name='changes', columns=listed(columns))}"
    own = list(dict.fromkeys("root_session_id" if each == "commit_sha" else each for each in columns))
    facts = fill("facts/changes", name="without_commits", columns=listed(own))
    return f"{spend(lake, own)},\n{facts},\n{fill('facts/committed')}"


def named_sessions(lake: Reader, columns: Sequence[str]) -> str:
    known = has_column(lake.manifest, "session_stats", "opening")
    return f"{spend(lake, columns)},\n{fill('facts/names' if known else 'facts/names-format-1')}"


def spend(lake: Reader, columns: Sequence[str]) -> str:
    """``token_usage``, with agent-swarm's own costs in place of the usage that they cover."""
    manifest, columns = lake.manifest, [each for each in columns if each != "model"]
    costs = [
        fill(
            "swarm/costs",
            schema=identifier(source.name),
            source=constant(source.name),
            user=constant(source.user),
            machine=constant(source.machine),
        )
        for source in manifest.sources
        if set(folded_name(_SWARM_COSTS).split()) <= _columns(manifest, source, "session_costs")
    ]
    if not costs:
        return f"spend AS (SELECT {listed(columns)}* FROM core.token_usage)"
    labelled = [
        f"coalesce({each}, {_SWARM_LABELS[each]}) AS {each}" if each in _SWARM_LABELS else each for each in columns
    ]
    return fill(
        "swarm/spend",
        swarm_costs="\nUNION ALL\n".join(costs),
        columns=listed(columns),
        swarm_columns=listed(labelled),
    )


def covered_sessions(lake: Reader, columns: Sequence[str]) -> str:
    """Each session, with its ``coverage``. A store of the first format does not know that."""
    coverage = "usage_coverage" if has_column(lake.manifest, "sessions", "usage_coverage") else "NULL"
    return f"SELECT {listed([each for each in columns if each != 'model'])}*, {coverage} AS coverage FROM core.sessions"


def findings(lake: Reader, columns: Sequence[str]) -> str:
    manifest = lake.manifest
    checks, rows = [fill("checks/core")], []
    for source in manifest.sources:
        checked_at = lake.checked_at(source)
        rows += [f"({', '.join(map(constant, row))})" for row in _recorded(source, checked_at)]
        checks += _table_checks(manifest, source, checked_at)
    if rows:
        checks.append(fill("checks/recorded", rows=",\n".join(rows)))
    return fill("checks/all", checks="\nUNION ALL\n".join(checks))


def _recorded(source: Source, checked_at: datetime) -> Iterator[tuple[str | int | datetime | None, ...]]:
    """What the syncs noted in the manifest, which no table holds."""
    last = checked_at if source.synced_at else None
    if source.error:
        yield 1, "sync failed", source.name, source.path, source.error, 1, last, None
    elif (age := datetime.now(UTC) - checked_at) > STALE_AFTER:
        detail = f"not synced for {age.days} {'day' if age.days == 1 else 'days'}"
        yield 2, "source is stale", source.name, source.path, detail, 1, last, None
    for notice in source.notices:
        place = notice.place if notice.line is None else f"{notice.place}:{notice.line}"
        opening = next(filter(notice.message.startswith, _NOTICED))
        yield 5, _NOTICED[opening], source.name, place, notice.message.removeprefix(opening), notice.count, last, None


def _table_checks(manifest: Manifest, source: Source, checked_at: datetime) -> Iterator[str]:
    names = {"source": constant(source.name), "schema": identifier(source.name)}
    for table, candidates in _RUNS.items():
        columns = _columns(manifest, source, table)
        moments = [f"TRY_CAST({name}::VARCHAR AS TIMESTAMPTZ)" for name in candidates if folded_name(name) in columns]
        if moments and {"id", "status"} <= columns:
            yield fill("checks/running", **names, table=table, moments=", ".join(moments), now=constant(checked_at))
    has_count = {"id", "chunks_count"} <= _columns(manifest, source, "documents")
    if has_count and "document_id" in _columns(manifest, source, "document_chunks"):
        yield fill("checks/drifted", **names)


def listed(columns: Sequence[str]) -> str:
    return "".join(f"{each}, " for each in columns)


def _columns(manifest: Manifest, source: Source, name: str) -> set[str]:
    table = manifest.table(source.name, name)
    return {folded_name(column.name) for column in table.visible_columns} if table else set()
