import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import agentlake
from agentlake_engine.errors import SourceError
from tests.support.databases import SECRET, run_script
from tests.support.syncing import exchange, manifest_of, rows, traces_of
from tests.support.transcripts import write_claude

CLEAN = 'name,team,joined,rate,code\nZoë Müller,"Core, infra",2024-03-15,1234.5,007\nBob,Web,2023-11-02,99,042\n'
ROSTER = [("Zoë Müller", "Core, infra", date(2024, 3, 15), 1234.5, "007"), ("Bob", "Web", date(2023, 11, 2), 99, "042")]
GERMAN = "name;team;joined;rate;code\r\nZoë Müller;Core, infra;15.03.2024;1.234,5;007\r\nBob;Web;02.11.2023;99;042\r\n"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def load(tmp_path, store):
    def load(content, name="roster.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        agentlake.sync([tmp_path / name], store, **options)
        return rows(store, "FROM roster")

    return load


def notices(store):
    return [(each.place, each.line, each.message) for each in manifest_of(store).sources[0].notices]


def columns(store):
    return {each.name: each.type for each in manifest_of(store).table("roster", "roster").visible_columns}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        CLEAN.replace("\n", "\r").replace("ë", "e\u0308"),
        GERMAN,
        "sep=;\r\n" + GERMAN.replace("\r\n", ";\r\n") + ";;;;;\r\n",
        GERMAN.replace(";", "\t"),
        "Our team,,,,\n,,,,\n" + CLEAN,
        "Exported,2024-05-01,by,hand\nFilter,none\n\n" + CLEAN.replace("\nBob", "\n\n  \nBob"),
        ' name , team, joined ,rate,code\nZoë Müller , "Core, infra", 3/15/2024,"1,234.5",007\n'
        "Bob,Web,11/2/2023, 99,042\nTotal,,,1333.5,\n",
    ],
    ids=range(1, 13),
)
def test_a_file_as_people_save_it_gives_the_rows_of_a_clean_one(load, store, content):
    assert load(content) == ROSTER
    assert columns(store) == dict(name="VARCHAR", team="VARCHAR", joined="DATE", rate="DOUBLE", code="VARCHAR")  # noqa: C408


@pytest.mark.parametrize(("name", "encoding"), [("François", "cp1252"), ("Иван Петров", "cp1251")])
def test_a_code_page_is_named_in_a_notice(load, store, name, encoding):
    assert load(f"id,name\n1,Bob\n2,{name}\n".encode(encoding))[1] == (2, name)
    assert [(line, encoding[2:] in message) for _, line, message in notices(store)] == [(3, True)]


@pytest.mark.parametrize(
    ("cells", "values", "noticed"),
    [
        (["1", "-20", ""], [1, -20, None], False),
        (["1", "2.50", "1.5E+03"], [1.0, 2.5, 1500.0], False),
        (["TRUE", "false"], [True, False], False),
        (["1,234", "1,234,567"], [1234, 1234567], False),
        (["2024-01-31 09:30", "2024-02-01"], [datetime(2024, 1, 31, 9, 30), datetime(2024, 2, 1)], False),
        (["2024-01-31T09:30:00+01:00"], [datetime(2024, 1, 31, 8, 30, tzinfo=UTC)], False),
        (["1/31/2024 9:30 PM"], [datetime(2024, 1, 31, 21, 30)], False),
        (["31 Jan 2024"], [date(2024, 1, 31)], False),
        *(([cell], None, False) for cell in ("007", "+4930123", "1" * 16, "12e34", "192.168.100.200", "555 123 456")),
        (["01/02/2024", "03/04/2024"], None, True),
        (["1,234", "12"], None, True),
        (["1,2", "3,4"], None, True),
        (["1", "2", "n/a"], None, True),
        (["USD", "1", "2"], None, True),
    ],
)
def test_a_column_has_a_type_only_if_its_cells_leave_no_doubt(load, store, cells, values, noticed):
    found = [value for _, value in load("a,b\n" + "".join(f'x,"{cell}"\n' for cell in cells))]
    assert (found, list(map(type, found))) == (values or cells, list(map(type, values or cells)))
    assert any("kept as text" in message for *_, message in notices(store)) == noticed


def test_beside_semicolons_a_point_may_mark_thousands(load, store):
    assert load("a;b\n1.234;1.5\n") == [("1.234", 1.5)]
    assert [(place, line) for place, line, _ in notices(store)] == [("roster.a", 2)]


def test_every_column_gets_a_name_of_its_own(load, store):
    assert load(",a,A,a_2,,\n1,2,3,4,,6\n7\nTotal,1\n")[1:] == [("7", *[None] * 4), ("Total", 1, None, None, None)]
    assert list(columns(store)) == ["column_1", "a", "A_3", "a_2", "column_5"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("roster.csv", b"a,b\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        ("roster.csv", b'a,b\n1,2\n3,"open\n4,5\n', "starts on line 3"),
        ("roster.csv", b"amount\n1,5\n2,5\n", "line 1 has too few cells"),
        ("roster.csv", b"\n,,\n", "no row of column names"),
        ("roster.csv", "a\né\n".encode() + b"b\n" * 200_000 + b"\xe9\n", "line 200003 is not text"),
        ("roster.ndjson", b"[1]\n", "line 1 is not a JSON object"),
        ("roster.parquet", b"PAR1 and no more", "not a whole Parquet file"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused_with_its_cause(load, name, content, cause):
    with pytest.raises(SourceError, match=cause):
        load(content, name)


def test_the_table_follows_the_file_and_outlasts_a_bad_save(load, store):
    load(CLEAN)
    assert not agentlake.sync(store=store).changed
    assert load("name,level\nAnn,3\n") == [("Ann", 3)]
    with pytest.raises(SourceError):
        load('name\n"')
    assert rows(store, "FROM roster") == [("Ann", 3)]
    agentlake.remove("roster", store)
    assert manifest_of(store).table("roster", "roster") is None


def test_ndjson_keeps_its_types_and_reports_a_bad_line(load, store):
    lines = [
        {"id": 1, "code": "007", "on": True, "day": "2024-03-15", "tags": ["a"], "big": 10**20},
        {"id": 2, "late": 0.5, "tags": {"password": SECRET}},
    ]
    assert load("\n{broken\n".join(map(json.dumps, lines)), "roster.ndjson") == [
        (1, "007", True, date(2024, 3, 15), '["a"]', str(10**20), None),
        (2, None, None, None, '{"password":"[withheld]"}', None, 0.5),
    ]
    assert notices(store) == [("roster", 2, "skipped: it is not valid JSON")]


def test_parquet_keeps_its_types(tmp_path, store):
    moment = datetime(2024, 3, 15, 9, 30)
    same = [7, "007", True, moment.date(), moment, moment.replace(tzinfo=UTC), b"\0"]
    changed = [pa.array([0.1], pa.float32()), [Decimal("12.50")], [Decimal("1." + "1" * 20)], [{"a": [1]}]]
    table = pa.table([*([each] for each in same), *changed], names=list("abcdefghijk"))
    pq.write_table(table, tmp_path / "Team Roster.parquet")
    agentlake.sync([f"hr={tmp_path}/Team Roster.parquet"], store)
    assert rows(store, "FROM hr.team_roster") == [(*same, 0.1, 12.5, "1." + "1" * 20, '{"a":[1]}')]


def test_credentials_are_withheld_and_columns_can_be_chosen(load, store):
    content = f"name,API key,token,notes\nAnn,{SECRET},123456,private\n"
    assert load(content, exclude="roster.notes") == [("Ann",)]
    assert not traces_of(store, SECRET)
    assert load(content, secrets="roster.token") == [("Ann", 123456)]


def test_it_joins_in_every_dialect_and_leaves_the_only_database_the_default(tmp_path, load, store):
    database = run_script(tmp_path / "app.db", "CREATE TABLE messages (who); INSERT INTO messages VALUES ('Bob')")
    agentlake.sync([database], store)
    load("name,joined,seen,active\nBob,2023-11-02,2024-01-31 09:30,true\nAnn,2024-03-15,,false\n")
    query = "SELECT name FROM roster JOIN app.messages ON who = name WHERE joined < '2024-01-01' AND active"
    with agentlake.open(store) as lake:
        for dialect in ("duckdb", "pond", "sqlite"):
            assert lake.sql(query, dialect=dialect).fetchall() == [("Bob",)]
        for statement, expected in {
            "SELECT * FROM messages": [("Bob",)],
            "SELECT name FROM sqlite_master": [("messages",)],
            "SELECT joined, date(seen), active FROM roster LIMIT 1": [("2023-11-02", "2024-01-31", 1)],
        }.items():
            assert lake.sql(statement, dialect="sqlite").fetchall() == expected


def test_a_file_in_a_folder_is_no_table_and_a_transcript_stays_one(tmp_path, store):
    write_claude(tmp_path / "projects", "a", exchange("x"))
    (tmp_path / "projects" / "roster.csv").write_text(CLEAN)
    (tmp_path / "projects" / "events.ndjson").write_text('{"a": 1}\n')
    write_claude(tmp_path / "other", "b", exchange("y"))
    named = next((tmp_path / "other").rglob("b.jsonl")).rename(tmp_path / "b.ndjson")
    agentlake.sync([tmp_path / "projects", named], store)
    named.write_text('{"no": "transcript"}\n')
    with pytest.raises(SourceError):
        agentlake.sync(store=store)
    assert {table.schema for table in manifest_of(store).tables} == {"core"}
    assert rows(store, "SELECT count(*) FROM sessions") == [(2,)]
