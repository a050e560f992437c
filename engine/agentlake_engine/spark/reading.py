"""Refuses a plan unless its translation has asked for every part of every node, so that no rule can drop a clause."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agentlake_engine.dialects.translating import Parts
from agentlake_engine.spark.types import unsupported
from agentlake_engine.sql.tree import Node

#: What these hold decides no answer: positions in the text, names, advice, and what the binder made of other parts.
_DESCRIPTIVE = {
    *("alias", "query_location", "query_location_length", "expression_class", "type", "id", "return_type"),
    *("is_operator", "has_serialize", "arguments", "positional_arguments", "parameter_names"),
    *("separator", "quantiles", "order", "names", "ctename", "catalog", "schema", "qualified_name"),
    *("bound_columns", "bindings", "chunk_types", "mark_types", "column_count", "table_index", "aggregate_index"),
    *("group_index", "groupings_index", "mark_index", "unnest_index", "window_index", "input_table_names"),
    *("input_table_types", "extra_info", "has_index", "table_filters_by_projection", "materialize"),
    *("allow_out_of_order", "distinct_validity", "distinct_type"),
}
#: The value by which each of these says that there is nothing to it.
_UNSET: dict[str, Any] = {
    "comparison": "INVALID",
    "constant_percentage": -1,
    "index_type": "FULL_READ",
    "ordinality_idx": 2**64 - 1,
    "source_ordinality": "WITHOUT_ORDINALITY",
    "sql_range_order_type": {"id": "INVALID"},
    "table_filters": {"filters": [], "multi_column_filters": []},
    "unpruned_offset": 2**64 - 1,
}
_WORDS = {"order_bys": "ORDER BY among an aggregate's arguments"}


@contextmanager
def reading_all_of(plan: Node) -> Iterator[Node]:
    """Gives a copy of the plan to translate."""
    watched = json.loads(json.dumps(plan), object_hook=Parts)
    yield watched
    pending = [watched]
    for item in pending:
        if isinstance(item, list):
            pending += item
        elif isinstance(item, Parts):
            for name, part in item.items():
                if name not in item.unread or name == "function_data":
                    pending.append(part)
                elif name not in _DESCRIPTIVE and part != _UNSET.get(name):
                    raise unsupported(_WORDS.get(name, f"the part {name!r} of this statement's plan"))


def pass_over(node: Node, name: str) -> None:
    """For a part that is known to change no answer."""
    node[name] = None
    node.get(name)
