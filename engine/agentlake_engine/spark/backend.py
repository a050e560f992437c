"""The backend that runs a statement on a cluster."""

import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import find_spec

from agentlake_engine.errors import UsageError
from agentlake_engine.run.result import Prepared, Result
from agentlake_engine.settings import SPARK_REMOTE
from agentlake_engine.spark.remote import Remote
from agentlake_engine.spark.translation import Query, translate
from agentlake_engine.spark.types import unsupported


def chosen_cluster(engine: str, remote: str | None, dialect: str) -> "Cluster":
    if engine == "duckdb":
        raise UsageError("a remote is for the spark engine", hint="Add --engine spark.")
    if engine != "spark":
        raise UsageError("there is no such engine", hint="There are duckdb and spark.")
    if dialect != "duckdb":
        raise UsageError(f"the spark engine takes the duckdb dialect, not {dialect}")
    if not (url := remote or SPARK_REMOTE.read()):
        raise UsageError("the spark engine needs a server", hint="Add --remote sc://HOST:PORT, or set SPARK_REMOTE.")
    return Cluster(Remote.parse(url))


@dataclass(frozen=True)
class Cluster:
    """The server is first asked when a result is read."""

    server: Remote
    #: A predicate is left to the cluster, which is there to scan. Only the table functions need the index.
    shortcuts = False

    def result(self, prepared: Prepared) -> Result:
        translated = _translated(prepared)
        if not all(map(find_spec, ("pyspark", "grpc", "pandas"))):
            raise UsageError(
                "the spark engine needs Spark's client", hint="Install agentlake with its extra: agentlake[spark]."
            )
        # Under `python -c`, Spark's client would take the program for its own doctests, and end the process.
        if (main := sys.modules["__main__"]).__spec__ is None and not hasattr(main, "__file__"):
            main.__spec__ = ModuleSpec("__main__", None)
        from agentlake_engine.spark.result import ClusterResult

        return ClusterResult(prepared, translated, self.server)

    def explain(self, prepared: Prepared, command: str) -> list[tuple[str, str]]:
        if command != "EXPLAIN":
            raise unsupported(command)
        translated, names = _translated(prepared), [name for name, _ in prepared.columns]
        return [("spark_sql", translated.select([column.sql for column in translated.rows.columns], names))]


def _translated(prepared: Prepared) -> Query:
    with prepared.cursor() as cursor:
        try:
            return translate(cursor, prepared.plan)
        except RecursionError:
            raise unsupported("an expression that is nested so deeply") from None
