"""A query gives the same rows, types and errors from sidecars as from the text."""

import json
import random
from collections import Counter

import pytest

import agentlake
from agentlake_engine.errors import QueryError
from agentlake_engine.schema.core import MESSAGES, RAW_RECORD_PLACEHOLDER
from tests.support.stores import source_table, write_store

STRINGS = ['"a"', '"b c"', '""', '"12"', '"true"', '"null"', '"[1]"', '"é😀"', r'"\u00e9\/\n\"\\"', r'"\u001b[0m"']
INTEGERS = ["0", "7", "-3", "123456789012345678", "-0"]
NUMBERS = ["1.50", "1e2", "-0.0", "1e-7", "1e400", "9223372036854775807", "9223372036854775808", "1" + "0" * 30]
CONTAINERS = ["[]", '[1.50, "x"]', r'{"k": "\u001b\u00e9"}', '{"k":{"k":1}}']
#: By key: what its values are drawn from.
VALUES = {
    "text": STRINGS,
    "whole": INTEGERS[:-1],
    "flag": ["true", "false", "null"],
    "maybe": [*STRINGS, "null"],
    "scalar": [*STRINGS, *INTEGERS, *NUMBERS, "true", "false", "null", r'"a\u0000b"'],
    "any": [*STRINGS, *INTEGERS, *NUMBERS, *CONTAINERS, "null"],
    "Text": INTEGERS[:2],
    "long": [json.dumps("é" * 900), json.dumps("x\n" * 700)],
    "odd": [json.dumps("y" * 3000), json.dumps("\0" + "z" * 3000), '[1.50, "\\u00e9"]', "true"],
}
MALFORMED = ["", "not json", '{"text": "cut', '{"text": "a"} {}', "{'text': 1}"]
#: One reader or another takes these.
DOUBTFUL = ['{"text": 5,}', '{"text": NaN}', r'{"text": 5, "any": "\ud83d"}', '["text"]', '"text"', "7", "null"]
TIMES = ["2026-01-31T23:59:59.999Z", "2026-02-01 00:00:00", "1969-12-31T23:59:59.5", "2024-02-29", None]
TIMES += ["2026-03-04T05:06:07.123456Z", "2026-03-04 05:06:07.9996"]
PATHS = [*((key,) for key in VALUES), ("in", "text"), ("list", 0, "whole"), ("some",), ("absent",), ("in",)]
PATHS_FOR_EACH_CALL = 3

#: In these, {d} is a document, {p} a path and {k} its keys.
CALLS = {
    "duckdb": [
        *(
            "{d} ->> {p}",
            "{d} -> {p}",
            "json_extract({d}, {p})::VARCHAR",
            "json_type({d}, {p})",
            "json_value({d}, {p})",
        ),
        *("json_get({d}, {k})", "json_get_string({d}, {k})", "json_get_int({d}, {k})", "json_get_float({d}, {k})"),
        *("json_get_bool({d}, {k})", "length({d} ->> {p})", "length(json_get_string({d}, {k}))"),
        *("json_array_length({d}, {p})", "json_keys({d}, {p})::VARCHAR", "({d} ->> {p})::BIGINT"),
    ],
    "pond": [
        *("json_extract({d}, {p})", "json_get({d}, {k})", "json_get_string({d}, {k})", "json_get_int({d}, {k})"),
        *("json_get_float({d}, {k})", "json_get_bool({d}, {k})", "length(json_get_string({d}, {k}))"),
    ],
    "sqlite": [
        *("json_extract({d}, {p})", "{d} ->> {p}", "{d} -> {p}", "json_type({d}, {p})", "length({d} ->> {p})"),
        *("typeof(json_extract({d}, {p}))", "json_extract({d}, {p}) + 1", "json_array(json_extract({d}, {p}))"),
        *("{d} ->> {p} = 7", "{d} ->> {p} IN ('a', '12', 1)", "CAST({d} ->> {p} AS INTEGER)"),
    ],
}
SHAPES = [
    "SELECT {key}, {call} AS v FROM {table} WHERE {guard} ORDER BY {key}",
    "SELECT {call} AS v, count(*) AS n FROM {table} WHERE {guard} GROUP BY 1",
    "SELECT count(*) FROM {table} WHERE {guard} AND ({call}) IS NULL",
    "SELECT {key}, CASE WHEN {guard} THEN {call} END FROM {table}",
    "SELECT {call} FROM {table}",
    "SELECT w.n, {call} AS v FROM lab.wanted w LEFT JOIN {table} ON {key} = w.n AND {guard}",
]
OTHERS = {
    "duckdb": [
        "SELECT id, seen::TIMESTAMP, seen::DATE, seen::TIMESTAMPTZ, TRY_CAST(noted AS TIMESTAMP) FROM logs",
        "SELECT id, length(doc), doc IS NULL, json_valid(doc), length(note), note IS NOT NULL FROM logs",
        "SELECT noted::DATE FROM logs",
        "SELECT seen, seen::DATE, count(*) FROM logs GROUP BY seen",
        "SELECT doc -> 'in' ->> 'text', count(*) FROM logs WHERE sound = 1 GROUP BY doc -> 'in'",
        "SELECT doc ->> 'text' AS doc FROM logs WHERE sound = 1 ORDER BY length(doc), id LIMIT 5",
        "SELECT list_transform(['{\"text\": 1}'], lambda doc: doc ->> 'text') FROM logs",
        "SELECT doc ->> 'text' FROM logs a, logs b",
        "SELECT doc ->> 'text', doc FROM logs WHERE sound = 1",
        "SELECT (SELECT max(b.doc ->> 'text') FROM logs b WHERE b.id < a.id AND b.sound = 1) FROM logs a",
        "SELECT doc ->> 'whole' FROM logs WHERE sound = 1 AND contains_tokens(note, 'tea')",
        "SELECT doc ->> 'whole', length(note) FROM fts('logs', 'tea') WHERE sound = 1",
        "SELECT json_get(doc, 'list', '0', 'whole'), json_get(doc, 'in.text') FROM logs WHERE sound = 1",
        "SELECT length(options), options ->> '$.source', options ->> '$.source.raw_record' FROM messages",
    ],
    "pond": [
        "SELECT id, CAST(seen AS TIMESTAMP), length(doc), note IS NULL FROM logs",
        "SELECT json_get_string(json_get(doc, 'in'), 'text') FROM logs WHERE sound = 1",
    ],
    "sqlite": [
        "SELECT date(seen), datetime(seen), julianday(seen), strftime('%f', seen), unixepoch(noted) FROM logs",
        "SELECT length(doc), length(note), json_valid(doc), note IS NULL FROM logs",
        "SELECT doc ->> 'text', max(id) FROM logs WHERE json_valid(doc) GROUP BY 1",
        "SELECT doc ->> 'text', typeof(doc ->> 'text') FROM logs WHERE sound > 0",
        "SELECT id, doc ->> 'whole' FROM logs WHERE sound = 1 LIMIT 70",
    ],
}


def document(draw, *, some):
    members = [f'"{key}": {draw.choice(values)}' for key, values in VALUES.items() if draw.random() < 0.8]
    members += [f'"{key}":{draw.choice(VALUES[key])}' for key in ("text", "any") if draw.random() < 0.2]
    members += [f'"some": {draw.choice(some)}'] if some else []
    members += [f'"in": {{"text": {draw.choice(STRINGS)}}}', f'"list": [{{"whole": {draw.choice(INTEGERS)}}}, 1]']
    draw.shuffle(members)
    return "{" + ", ".join(members) + "}"


def contents(seed, *, flawed):
    """Segments whose documents differ, so that they choose different paths."""
    draw, logs, messages = random.Random(seed), [], []
    for number, some in enumerate([STRINGS, INTEGERS, None, CONTAINERS, ["null"]]):
        logs.append([])
        messages.append([])
        for row in range(number * 30, number * 30 + 30):
            doc, sound = document(draw, some=some) if row % 29 else None, 1
            if flawed and number != 1 and row % 7 == 3:
                doc, sound = (draw.choice(MALFORMED), 0) if row % 2 else (DOUBTFUL[row // 14 % len(DOUBTFUL)], 2)
            note = draw.choice([None, "tea " * 90, "milk\0" * 60 if number == 3 else "é" * 300])
            noted = "yesterday" if row == 40 else draw.choice(TIMES)
            logs[-1].append(
                {"id": row, "doc": doc, "sound": sound, "note": note, "seen": draw.choice(TIMES), "noted": noted}
            )
            raw = document(draw, some=some) if row % 5 else None
            inline = document(draw, some=some) if row == 35 else json.dumps(RAW_RECORD_PLACEHOLDER)
            source = f'"source":{{"raw_record":{inline}}},' if raw or row == 35 else ""
            options = "{" + source + document(draw, some=some)[1:]
            messages[-1].append({"session_id": "s", "seq": row, "options": options, "raw_record": raw})
    types = {"id": "BIGINT", "sound": "BIGINT", **dict.fromkeys(("doc", "note", "seen", "noted"), "VARCHAR")}
    wanted = [{"n": n} for n in (1, 3, 29, 64, 500)]
    return [
        (source_table("lab", "logs", indexed=("note",), **types), logs),
        (source_table("lab", "wanted", n="BIGINT"), [wanted]),
        (MESSAGES, messages),
    ]


@pytest.fixture(scope="module", params=["sound", "flawed", "partly extracted"])
def lake(request, tmp_path_factory):
    rows = contents(len(request.param), flawed=request.param != "sound")
    root = write_store(tmp_path_factory.mktemp("extracts"), rows, sidecars=lambda n: n != 3 or " " not in request.param)
    with agentlake.open(root) as lake:
        yield lake


def outcome(lake, sql, dialect, *, shortcuts):
    try:
        result = lake.sql(sql, dialect=dialect, use_index=shortcuts)
        # Either zero may stand for the group of both.
        rows = [repr(row).replace("(-0.0,", "(0.0,") for row in result.fetchall()]
    except QueryError as error:
        return type(error), "Malformed" in error.message
    # SQLite's rows have an order, and its values each have a type of their own.
    return (result.columns, rows) if dialect == "sqlite" and "logs" in sql else (result.columns, Counter(rows))


def assert_same(lake, sql, dialect):
    """Returns whether extracts answered it."""
    found = outcome(lake, sql, dialect, shortcuts=True)
    assert found == outcome(lake, sql, dialect, shortcuts=False), sql
    if isinstance(found[0], type):
        return False
    result = lake.sql(sql, dialect=dialect)
    assert dialect == "sqlite" or result.types == lake.sql(sql, dialect=dialect, use_index=False).types, sql
    return any(scan.extracts and scan.sidecars for scan in result._subquery.plan.scans)


def statement(draw, dialect, call, keys):
    table, key, doc, guard, prefix = draw.choice(
        [
            ("lab.logs", "id", "doc", "sound = 1", ()),
            ("lab.logs", "id", "doc", "sound = 1" if dialect == "pond" else "json_valid(doc)", ()),
            ("core.messages", "seq", "options", "seq > 2", ()),
            ("core.messages", "seq", "options", "seq > 2", ("source", "raw_record")),
        ]
    )
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in (*prefix, *keys))
    call = call.format(d=doc, p=f"'${path}'", k=", ".join(f"'{step}'" for step in (*prefix, *keys)))
    return draw.choice(SHAPES).format(call=call, table=table, key=key, guard=guard)


@pytest.mark.parametrize("dialect", CALLS)
def test_a_path_gives_what_its_text_does(lake, dialect, request):
    draw = random.Random(request.node.name)
    pairs = [(call, keys) for call in CALLS[dialect] for keys in draw.sample(PATHS, PATHS_FOR_EACH_CALL)]
    extracted = [assert_same(lake, statement(draw, dialect, call, keys), dialect) for call, keys in pairs]
    assert sum(extracted) > len(pairs) / 5


@pytest.mark.parametrize("dialect", OTHERS)
def test_so_do_lengths_times_and_awkward_statements(lake, dialect):
    extracted = [assert_same(lake, sql, dialect) for sql in OTHERS[dialect]]
    assert all(extracted[:2])


def test_a_damaged_sidecar_changes_no_answer(tmp_path):
    sql = "SELECT doc ->> 'text', count(*) FROM logs GROUP BY 1 ORDER BY 1"
    with agentlake.open(write_store(tmp_path, contents(0, flawed=False), sidecars=lambda _: True)) as lake:
        assert "reads 5 of them from sidecars, with value doc $.text" in lake.sql(f"EXPLAIN {sql}").fetchall()[0][1]
        answers = {dialect: lake.sql(sql, dialect=dialect).fetchall() for dialect in ("duckdb", "sqlite")}
        path = tmp_path / lake.manifest.table("lab", "logs").segments[1].sidecar.file.path
        for damage in (lambda: path.write_bytes(path.read_bytes()[::-1]), path.unlink):
            damage()
            assert {dialect: lake.sql(sql, dialect=dialect).fetchall() for dialect in answers} == answers
