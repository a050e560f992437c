"""An index changes speed only."""

import json
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

import agentlake
from agentlake_engine.errors import UnsupportedError
from agentlake_engine.schema.core import MESSAGES, PARTS
from agentlake_engine.search import candidates
from agentlake_engine.search.documents import strings_in
from agentlake_engine.search.terminal import without_escapes
from tests.support.stores import source_table, write_store

PAYLOAD = "iVBORw0KGgo+/A9" * 40
WORDS = [
    *[
        "error",
        "Error",
        "ERRORS",
        "nerror",
        "n",
        "ta",
        "nw" + "w" * 40,
        "ny" + "y" * 254,
        "u001b",
        "retry",
        "snake_case",
        "forty-two",
        "x²",
        "a",
        "42",
        "1e3",
        "true",
        "null",
    ],
    *[
        "İstanbul",
        "istanbul",
        "ǅ",
        "Straße",
        "ΣΑΣ",
        "K",
        "café",
        "cafe\u0301",
        "हिन्दी",
        "ภาษาไทย",
        "検索",
        "今日は検索テスト",
    ],
    *[
        "50%",
        "a\\b",
        '"quoted"',
        "it's",
        "\x1b[31mred",
        "\x1b[0m",
        "\x1b[1C",
        "nul\0byte",
        "→",
        "😀",
        "params",
        "command",
    ],
    *["w" * 41, "y" * 255, "z" * 256, "q" * 70_000, "é" * 300, PAYLOAD],
]
GAPS = [" ", " ", "\n", "\t", "", ".", "_", "/", "—"]
LOGS = source_table("app", "logs", ("body", "title"), id="BIGINT", body="VARCHAR", title="VARCHAR")

SUBJECTS = {
    "messages": ["t.search_text", "search_text", "lower(t.search_text)"],
    "parts": [
        "t.variant_data",
        "t.variant_data::VARCHAR",
        "json_extract_string(t.variant_data, '$.params.command')",
        "json_extract(t.variant_data, '$.result')",
        "json_get_string(t.variant_data, 'result')",
        "json_get_string(t.variant_data, 'text')",
        "(t.variant_data -> 'params' ->> 'command')",
        "json_get_string(t.variant_data, 'params')",
    ],
    "app.logs": ["t.body", "t.title", "json_extract_string(t.body, '$.text')", "json_extract(t.body, '$.more')"],
}
KEYS = {"messages": "message_id", "parts": "id", "app.logs": "id"}
SHAPES = [
    "SELECT t.{key} FROM {table} t WHERE {a}",
    "SELECT t.{key} FROM {table} t WHERE {a}",
    "SELECT t.{key} FROM {table} t WHERE {a} AND {b}",
    "SELECT t.{key} FROM {table} t WHERE {a} OR {b}",
    "SELECT t.{key} FROM {table} t WHERE NOT {a}",
    "SELECT t.{key} FROM {table} t WHERE {a} AND NOT ({b} OR t.{key} IS NULL)",
    "SELECT t.{key} FROM {table} t WHERE {a} OR hash(t.{key}) % 7 = 0",
    "SELECT t.{key}, {a} FROM {table} t WHERE ({b}) IS NOT FALSE",
    "WITH hits AS (SELECT t.{key} FROM {table} t WHERE {a}) SELECT * FROM hits UNION ALL SELECT * FROM hits",
    "SELECT n, (SELECT count(*) FROM {table} t WHERE {a} AND hash(t.{key}) % 3 = n) FROM range(3) r(n)",
    "SELECT n, t.{key} FROM range(9) r(n) LEFT JOIN {table} t ON hash(t.{key}) % 200 = n WHERE {a}",
    "SELECT n, t.{key} FROM range(9) r(n) LEFT JOIN {table} t ON hash(t.{key}) % 9 = n AND {a}",
    "SELECT n, t.{key} FROM {table} t LEFT JOIN range(3) r(n) ON hash(t.{key}) % 9 = n AND {a}",
    "SELECT n, t.{key} FROM {table} t FULL JOIN range(9) r(n) ON hash(t.{key}) % 200 = n WHERE {a}",
    "SELECT n, t.{key} FROM {table} t RIGHT JOIN range(9) r(n) ON hash(t.{key}) % 200 = n WHERE {a}",
    "SELECT n, t.{key} FROM {table} t POSITIONAL JOIN range(90) r(n) WHERE {a}",
    "SELECT n FROM range(9) r(n) ANTI JOIN {table} t ON hash(t.{key}) % 9 = n AND {a}",
    "SELECT t.{key} FROM {table} t WHERE t.{key} NOT IN (SELECT t.{key} FROM {table} t WHERE {a}) AND {b}",
]


def some_text(rng):
    words = rng.choices(WORDS, weights=[1 if len(word) > 1000 else 12 for word in WORDS], k=rng.randint(0, 5))
    return "".join(word + rng.choice(GAPS) for word in words)


def some_variant(rng):
    return rng.choice(
        [
            {"params": {"command": some_text(rng), some_text(rng)[:12]: rng.choice([42, 1e16, 1.5e-7, True, None])}},
            {"result": some_text(rng)},
            {"result": [{"type": "text", "text": some_text(rng)}]},
            {"text": some_text(rng)},
        ]
    )


def segmented(rows, rng):
    cuts = sorted(rng.sample(range(len(rows)), 2))
    return [rows[: cuts[0]], rows[cuts[0] : cuts[1]], rows[cuts[1] :]]


def maybe(rng, text):
    return None if rng.random() < 0.1 else text


def some_logs(rng):
    def body():
        return json.dumps({"text": some_text(rng), "more": [some_text(rng), 1e3]}, ensure_ascii=rng.random() < 0.3)

    return [{"id": n, "body": maybe(rng, body()), "title": maybe(rng, some_text(rng))} for n in range(80)]


def build(root, rng):
    messages = [{"session_id": "s", "message_id": str(n), "search_text": maybe(rng, some_text(rng))} for n in range(80)]
    parts = [
        {"session_id": "s", "id": str(n), "variant_data": json.dumps(some_variant(rng), ensure_ascii=False)}
        for n in range(80)
    ]
    tables = [(MESSAGES, messages), (PARTS, parts), (LOGS, some_logs(rng))]
    return write_store(root, [(table, segmented(rows, rng)) for table, rows in tables])


def some_predicate(rng, subjects, params, forms):
    text = some_text(rng)[:400] if rng.random() < 0.3 else rng.choice(WORDS)
    if rng.random() < 0.4:
        text = text[rng.randint(0, 3) :][: rng.randint(2, 12)]
    form, frame = rng.choice(forms)
    if "LIKE" in form:
        text = text[:300].replace("!", "!!")
    value = frame.format(text)
    if rng.random() < 0.5 or "\0" in value:
        params.append(value)
        written = f"${len(params)}"
    else:
        written = "'" + value.replace("'", "''") + "'"
    return form.format(rng.choice(subjects), written)


FORMS = [
    *[("contains_tokens({}, {})", "{}")] * 4,
    ("({} LIKE {})", "%{}%"),
    ("({} ILIKE {})", "%{}%"),
    ("({} ILIKE {})", "{}%"),
    ("({} LIKE {})", "%{}"),
    ("({} LIKE {})", "%{}_%e%"),
    ("({} LIKE {} ESCAPE '!')", "%{}!_%"),
    ("contains({}, {})", "{}"),
    ("starts_with({}, {})", "{}"),
    ("({}::VARCHAR = {})", "{}"),
    ("contains_shown({}, {})", "{}"),
]


def compare(lake, sql, params, dialect):
    """The number of rows, and whether the index had a part in finding them."""
    indexed = sorted(lake.sql(sql, params, dialect=dialect).fetchall(), key=repr)
    scanned = sorted(lake.sql(sql, params, dialect=dialect, use_index=False).fetchall(), key=repr)
    assert indexed == scanned, (sql[:2000], [param[:200] for param in params])
    plan = lake.sql(f"EXPLAIN ANALYZE {sql}", params, dialect=dialect).fetchall()
    return len(indexed), any(": index " in text for kind, text in plan if kind == "table_access")


#: For the translated dialects: the subjects of each table, and the forms that the dialect has.
TRANSLATED = {
    "pond": {
        "messages": ["search_text", "lower(t.search_text)"],
        "parts": ["json_extract(variant_data, '$.result')", "json_get_string(variant_data, 'params', 'command')"],
    },
    "sqlite": {
        "messages": ["search_text"],
        "parts": ["variant_data", "json_extract(variant_data, '$.params.command')", "variant_data ->> '$.result'"],
        "logs": ["body", "title", "json_extract(body, '$.text')", "json_extract(body, '$.more[1]')"],
    },
}
TRANSLATED_FORMS = {
    "pond": [*FORMS[3:9], ("starts_with({}, {})", "{}"), ("({} LIKE {})", "%{}\\_%")],
    "sqlite": [*FORMS[3:5], *FORMS[7:10], ("instr({}, {}) > 0", "{}"), ("({} GLOB {})", "*{}*")],
}


@pytest.mark.parametrize("seed", range(3))
def test_a_query_gives_the_rows_of_a_scan(tmp_path, seed):
    rng = random.Random(seed)
    telling = 0
    with agentlake.open(build(tmp_path, rng)) as lake:
        for _ in range(100):
            table, shape, params = rng.choice(list(SUBJECTS)), rng.choice(SHAPES), []
            a = some_predicate(rng, SUBJECTS[table], params, FORMS)
            b = some_predicate(rng, SUBJECTS[table], params, FORMS) if "{b}" in shape else ""
            rows, used = compare(lake, shape.format(table=table, key=KEYS[table], a=a, b=b), params, "duckdb")
            telling += rows > 0 and used
    assert telling > 10


@pytest.mark.parametrize("dialect", TRANSLATED)
def test_so_does_a_translated_query(tmp_path, dialect):
    rng = random.Random(dialect)
    source = tmp_path / "app.db"
    with closing(sqlite3.connect(source)) as database, database:
        database.execute("CREATE TABLE logs (id INTEGER, body TEXT, title TEXT)")
        database.executemany("INSERT INTO logs VALUES (:id, :body, :title)", some_logs(rng))
    agentlake.sync([str(source)], store=tmp_path / "mirrored", index=["logs.body", "logs.title"])
    lakes = {"logs": agentlake.open(tmp_path / "mirrored")}
    lakes["messages"] = lakes["parts"] = agentlake.open(build(tmp_path / "core", rng))
    telling = 0
    for _ in range(100):
        (table, subjects), params = rng.choice(list(TRANSLATED[dialect].items())), []
        a, b = (some_predicate(rng, subjects, params, TRANSLATED_FORMS[dialect]) for _ in range(2))
        condition = rng.choice([f"{a} AND ({b} OR 1 = 1)", f"{a} AND NOT {b}", f"{a} OR {b}"])
        sql = f"SELECT {KEYS.get(table, 'id')} FROM core.{table} t WHERE {condition}".replace("core.logs", "logs")
        try:
            rows, used = compare(lakes[table], sql, params, dialect)
        except UnsupportedError:
            continue
        telling += rows > 0 and used
    assert telling > 10


@pytest.mark.parametrize("seed", range(2))
def test_a_stretch_of_a_stored_text_finds_its_rows(tmp_path, monkeypatch, seed):
    """Few random patterns have several words that are neighbours in a text, which is what these always have."""
    monkeypatch.setattr(candidates, "FEW_ROWS", 0)
    rng = random.Random(seed)
    subjects = [(table, subject) for table, subjects in SUBJECTS.items() for subject in subjects]
    with agentlake.open(build(tmp_path, rng)) as lake:
        for table, subject in [*subjects, *[("parts", "body")] * 3]:
            read = f"SELECT ({'variant_data' if subject == 'body' else subject})::VARCHAR FROM {table} t"
            texts = [text for (text,) in lake.sql(read).fetchall() if text]
            test = f"contains(({subject})::VARCHAR, ?)"
            if subject == "body":
                bodies = ([variant.get("params"), variant.get("result")] for variant in map(json.loads, texts))
                texts = [without_escapes(text) for body in bodies for text in strings_in(body) if text]
                test = "body_contains_shown(variant_data, ?)"
            for text in rng.sample(texts, 8):
                stretch = text[rng.randrange(len(text) // 4 + 1) :][: rng.randint(8, 60)]
                assert compare(lake, f"SELECT {KEYS[table]} FROM {table} t WHERE {test}", [stretch], "duckdb")[0]


@pytest.mark.parametrize(
    ("sql", "from_cells"),
    [
        ("SELECT role, project, count(*) FROM messages WHERE contains_tokens(search_text, ?) GROUP BY ALL", True),
        ("SELECT count(*), count(DISTINCT session_id) FROM messages WHERE contains_tokens(search_text, ?)", True),
        ("SELECT count(*) FROM messages WHERE contains_tokens(search_text, ?)", True),
        ("SELECT message_id, timestamp FROM messages WHERE contains_tokens(search_text, ?) AND role = 'user'", True),
        ("SELECT message_id, timestamp, project, _score FROM fts('messages', ?) ORDER BY _score DESC, 1 LIMIT 5", True),
        ("SELECT role, min(timestamp) FROM contains_tokens('messages', ?) GROUP BY 1", True),
        ("SELECT role, max(search_text) FROM messages WHERE contains_tokens(search_text, ?) GROUP BY 1", False),
        ("SELECT m FROM messages m WHERE contains_tokens(search_text, ?)", False),
    ],
)
def test_short_columns_come_from_the_cells_as_they_are_stored(cells_lake, sql, from_cells):
    for word in ("error", "red", "31mred", "absent"):
        compare(cells_lake, sql, [word], "duckdb")
    assert ("no file is read" in cells_lake.sql(f"EXPLAIN {sql}", ["error"]).fetchall()[0][1]) == from_cells


@pytest.fixture(scope="module")
def cells_lake(tmp_path_factory):
    rng = random.Random(0)
    rows = [
        {
            "session_id": f"s{n // 100}",
            "message_id": f"m'{n}\\\0é",
            "timestamp": datetime.fromtimestamp(n * 1000.000001 - 5000, UTC),
            "role": rng.choice(["user", "assistant"]),
            "project": rng.choice(["", None, '"p"']),
            "search_text": maybe(rng, some_text(rng)[:2000]),
        }
        for n in range(600)
    ]
    with agentlake.open(write_store(tmp_path_factory.mktemp("cells"), [(MESSAGES, segmented(rows, rng))])) as lake:
        yield lake
