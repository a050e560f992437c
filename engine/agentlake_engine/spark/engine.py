"""The way of a statement that runs on a cluster."""

from importlib.util import find_spec

from agentlake_engine.dialects.base import Params
from agentlake_engine.errors import UsageError
from agentlake_engine.run.engine import Engine
from agentlake_engine.run.result import Result
from agentlake_engine.settings import SPARK_REMOTE
from agentlake_engine.spark.remote import Remote
from agentlake_engine.spark.translation import Query, translate
from agentlake_engine.spark.types import unsupported
from agentlake_engine.sql.parser import split_explain
from agentlake_engine.store.folder import Snapshot


def chosen_server(engine: str, remote: str | None, dialect: str) -> Remote:
    if engine == "duckdb":
        raise UsageError("a remote is for the spark engine", hint="Add --engine spark.")
    if engine != "spark":
        raise UsageError("there is no such engine", hint="There are duckdb and spark.")
    if dialect != "duckdb":
        raise UsageError(f"the spark engine takes the duckdb dialect, not {dialect}")
    if not (url := remote or SPARK_REMOTE.read()):
        raise UsageError("the spark engine needs a server", hint="Add --remote sc://HOST:PORT, or set SPARK_REMOTE.")
    return Remote.parse(url)


def query(
    engine: Engine,
    snapshot: Snapshot,
    server: Remote,
    sql: str,
    params: Params,
    source: str | None,
    timeout_seconds: float | None,
) -> Result:
    """Checks, binds and translates a statement. The server is first asked when the result is read."""
    explain, sql = split_explain(sql.removeprefix("\ufeff"))
    if explain == "EXPLAIN ANALYZE":
        raise unsupported(explain)
    # A predicate is left to the cluster, which is there to scan. Only the table functions need the index.
    local = engine.query(snapshot, sql, params, source=source, timeout_seconds=timeout_seconds, use_index=False)
    translated = _translated(local)
    if explain:
        text = translated.select([column.sql for column in translated.rows.columns], local.columns)
        return engine.query(snapshot, "SELECT 'spark_sql' AS plan_type, ? AS plan", [text])
    if not all(map(find_spec, ("pyspark", "grpc", "pandas"))):
        raise UsageError(
            "the spark engine needs Spark's client", hint="Install agentlake with its extra: agentlake[spark]."
        )
    from agentlake_engine.spark.result import ClusterResult

    return ClusterResult(local, translated, server)


def _translated(local: Result) -> Query:
    with local._execution.cursor(local._database) as cursor:
        return translate(cursor, local._subquery.plan)
