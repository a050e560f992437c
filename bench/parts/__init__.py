"""The parts of the benchmark, in the order that they run. Each builds what it needs, so any can run alone."""

from collections.abc import Callable

from bench.parts import analyses, changes, exports, latency, meaning, queries, sync, team
from bench.run import Run

PARTS: dict[str, Callable[[Run], None]] = {
    "sync": sync.first_sync,
    "redact": sync.redacted_sync,
    "resync": sync.later_syncs,
    "swarm-sync": sync.swarm_sync,
    "rows": changes.changed_rows,
    "append": changes.appended_lines,
    "watch": changes.watchers,
    "team": team.team,
    "sources": sync.real_sources,
    "queries": queries.time_queries,
    "analyses": analyses.time_analyses,
    "meaning": meaning.meaning,
    "python": latency.in_python,
    "export": exports.time_exports,
    "http": latency.over_http,
    "cold": latency.cold_start,
}
GROWTH_PARTS = ("sync", "queries", "export")
