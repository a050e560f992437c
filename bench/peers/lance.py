"""Lance with DataFusion, which stands in for pond: the same engine, binary JSON and kinds of index."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bench.peers.base import Peer, Rows, limited
from bench.queries import Query
from bench.workspace import JSON_COLUMNS, Workspace, built

_ORDERED = {"session_id", "message_id", "timestamp", "created_at"}
_FEW_VALUES = {"role", "source_agent", "type", "tool_name", "outcome"}


class Lance(Peer):
    name = "lance"

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._datasets: dict[str, Any] = {}

    @classmethod
    def absence(cls) -> str | None:
        return None if find_spec("lance") else "install the bench extra"

    @classmethod
    def answers(cls, query: Query) -> bool:
        return query.pond is not None

    def prepare(self, query: Query) -> None:
        import lance

        for table in set(query.tables) - self._datasets.keys():
            path = built(self.workspace.path("peers", f"{table}.lance"), partial(self._load, table))
            self._datasets[table] = lance.dataset(path)

    def run(self, query: Query, limit: int | None) -> Rows:
        table, *joined = query.tables
        if query.ranked:
            columns = ["session_id", "message_id", "_score"]
            rows = self._datasets[table].to_table(columns, full_text_query=query.ranked, limit=limit)
            rows = rows.drop_columns("_score")
        else:
            statement = self._statement(table, limited(query.pond, limit))
            for other in joined:
                inner = self._statement(other, str(query.lance_joined)).build().to_stream_reader()
                statement = statement.register_arrow(other, inner)
            rows = statement.build().to_stream_reader().read_all()
        return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))

    def _statement(self, table: str, sql: str) -> Any:
        return self._datasets[table].sql(sql).table_name(table)

    def _load(self, table: str, path: Path) -> None:
        import lance

        rows = pq.ParquetFile(self.workspace.rows(table))
        schema = pa.schema(
            each.with_type(pa.json_()) if each.name in JSON_COLUMNS else each for each in rows.schema_arrow
        )
        batches = (batch.cast(schema) for batch in rows.iter_batches(8192))
        dataset = lance.write_dataset(pa.RecordBatchReader.from_batches(schema, batches), path)
        for column in (_ORDERED | _FEW_VALUES).intersection(schema.names):
            dataset.create_scalar_index(column, "BTREE" if column in _ORDERED else "BITMAP")
        if "search_text" in schema.names:
            dataset.create_scalar_index("search_text", "INVERTED", remove_stop_words=False, with_position=False)
