"""json_each and json_tree."""

from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import as_text
from agentlake_engine.dialects.sqlite.functions.json import JSON_CLASSES, ROOT, embeddable, path_text
from agentlake_engine.dialects.sqlite.rows import Column, Key, Relation
from agentlake_engine.dialects.sqlite.syntax.tree import Source
from agentlake_engine.dialects.sqlite.values import INTEGER, NULL, TEXT, Form, Value, from_parts, let, macro, typed


def json_table(source: Source, context: Context, host: Relation | None) -> Relation:
    """With a host, the rows of json_each are unnested beside that relation's, which is far quicker than a join."""
    arguments = [context.value(argument) for argument in source.arguments or ()]
    doc, path = arguments[0] if arguments else NULL, arguments[1] if len(arguments) > 1 else ROOT
    alias = context.statement.alias()
    unnested, guarded = "", macro("json_guarded", _document(doc, context))
    if source.name.lower() == "json_tree":
        sql = f"json_tree({guarded}, {path_text(path)})"
        columns, place = _tree_columns(alias), f"{alias}.id"
    else:
        members = macro("json_members", f"json_extract({guarded}, {path_text(path)})::VARCHAR")
        if host:
            sql, row = "", f'{host.alias}."#{alias}"'
            unnested = f'unnest({members}) AS "#{alias}"'
        else:
            sql, row = f"(SELECT unnest({members}) AS member)", f"{alias}.member"
        columns, place = _each_columns(row, path, outer=source.join != "INNER"), f"({row}).place"
    listed = {
        name: Column(name, replace(value, affinity="blob", collation="BINARY")) for name, value in columns.items()
    }
    listed |= {name: Column(name, value.plain(), hidden=True) for name, value in (("json", doc), ("root", path))}
    return Relation(sql, alias, listed, [Key(place)], unnested=unnested)


def _document(doc: Value, context: Context) -> str:
    """DuckDB runs a subquery for every row, also for those that the CASE around it rules out."""
    if any(doc.sql in level.valid_json for level in context.levels()):
        return let(lambda held: f"CASE WHEN sqlite_json_valid({held}) THEN {held} END", as_text(doc))
    return as_text(doc)


def _each_columns(row: str, path: Value, *, outer: bool) -> dict[str, Value]:
    index, name, place = (f"({row}).{field}" for field in ("index", "name", "place"))
    root = f"CASE WHEN {place} IS NOT NULL THEN {as_text(path)} END" if outer else as_text(path)
    return {
        "key": from_parts({INTEGER: index, TEXT: f"sqlite_json_key({name})"}),
        **_value_columns(f"({row}).member"),
        "id": typed(INTEGER, f"({place} * if({name} IS NULL, 1, 2))"),
        "parent": NULL,
        "fullkey": typed(TEXT, f"({root} || sqlite_json_step({index}, {name}))"),
        "path": typed(TEXT, root),
    }


def _tree_columns(alias: str) -> dict[str, Value]:
    in_array = f"ends_with({alias}.fullkey, ']')"
    key = {
        INTEGER: f"CASE WHEN {in_array} THEN {alias}.key::BIGINT END",
        TEXT: f"CASE WHEN NOT {in_array} THEN sqlite_json_key({alias}.key) END",
    }
    return {
        "key": from_parts(key),
        **_value_columns(f"{alias}.value::VARCHAR"),
        **{name: typed(INTEGER, f"{alias}.{name}::BIGINT") for name in ("id", "parent")},
        **{name: typed(TEXT, f"sqlite_json_quoted_path({alias}.{name})") for name in ("fullkey", "path")},
    }


def _value_columns(guarded: str) -> dict[str, Value]:
    fragment = f"sqlite_json_revealed({guarded})"
    value = Value(let(lambda held: f"sqlite_json_value({held}, {held})", fragment), JSON_CLASSES)
    text = let(lambda held: f"sqlite_json_value_text({held}, {held})", fragment)
    return {
        "value": embeddable(replace(value, forms={Form.TEXT: text}), fragment),
        "type": typed(TEXT, macro("json_type", fragment)),
        "atom": Value(macro("json_value", fragment, "NULL"), JSON_CLASSES),
    }
