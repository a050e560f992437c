import csv
import io
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pyarrow.parquet as pq
import pytest

import agentlake

TYPED = """SELECT sum(n) AS total, 0.5::DOUBLE AS share, 1.50 AS price, 'é' AS text, '\\x00\\xFF'::BLOB AS bytes,
    true AS flag, TIMESTAMPTZ '2026-01-02 03:04:05.678901+02' AS moment, DATE '2026-01-02' AS day,
    '{"a":[1,null]}'::JSON AS nested, [sum(n)] AS totals, NULL::TEXT AS nothing FROM range(4) t(n)"""
COLUMNAR = {
    "total": 6,
    "share": 0.5,
    "price": Decimal("1.50"),
    "text": "é",
    "bytes": b"\x00\xff",
    "flag": True,
    "moment": datetime(2026, 1, 2, 1, 4, 5, 678901, tzinfo=UTC),
    "day": date(2026, 1, 2),
    "nested": '{"a":[1,null]}',
    "totals": [6],
    "nothing": None,
}
AS_JSON = COLUMNAR | {
    "price": 1.5,
    "bytes": "AP8=",
    "moment": "2026-01-02T01:04:05.678901Z",
    "day": "2026-01-02",
    "nested": {"a": [1, None]},
}


def exported(result, format, **options):
    stream = io.BytesIO()
    result.export(stream, format, **options)
    return stream.getvalue().decode()


def test_columnar_forms_keep_values_and_types(lake, tmp_path):
    result = lake.sql(TYPED)
    result.export(tmp_path / "out.parquet")
    result.export(tmp_path / "out.arrow")
    frames = [result.pl(), pl.read_parquet(tmp_path / "out.parquet"), pl.read_ipc_stream(tmp_path / "out.arrow")]
    assert [frame.to_dicts() for frame in frames] == [[COLUMNAR]] * 3
    assert {frame.schema["total"] for frame in frames} == {pl.Int64()}
    assert result.arrow().to_pylist() == pq.read_table(tmp_path / "out.parquet").to_pylist() == [COLUMNAR]


def test_json_forms_agree(lake):
    result = lake.sql(TYPED)
    document = json.loads(exported(result, "json"))
    assert (
        json.loads(exported(result, "ndjson"))
        == dict(zip(document["columns"], *document["rows"], strict=True))
        == AS_JSON
    )
    assert (document["total"], document["truncated"], document["snapshot"]) == (1, False, lake.manifest.id)
    assert json.loads(exported(result, "ndjson", omit_nulls=True)) == {
        k: v for k, v in AS_JSON.items() if k != "nothing"
    }


def test_numbers_that_json_lacks_are_spelled_out(lake):
    result = lake.sql("SELECT 'nan'::DOUBLE, ['-inf'::FLOAT, 0.1], {'a': 'inf'::DOUBLE}, 9007199254740993")
    assert json.loads(result.to_json())["rows"] == [["NaN", ["-Infinity", 0.1], {"a": "Infinity"}, 9007199254740993]]


def test_an_interval_is_a_duration(lake, tmp_path):
    lake.sql("SELECT INTERVAL '1 day 1 microsecond' AS span").export(tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["span"].to_list() == [timedelta(days=1, microseconds=1)]
    with pytest.raises(agentlake.Error, match="months"):
        lake.sql("SELECT INTERVAL 1 MONTH").pl()


@pytest.mark.parametrize(
    ("suffix", "read"), [("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson), ("csv", pl.read_csv)]
)
def test_an_export_has_every_row_in_order(lake, tmp_path, suffix, read):
    result = lake.sql("SELECT n, n AS N, 'a,\"\n' || n AS text FROM range(150000) t(n) ORDER BY n DESC")
    assert result.export(tmp_path / f"out.{suffix}") == 150_000
    frame = read(tmp_path / f"out.{suffix}")
    assert frame.columns == ["n", "N_1", "text"]
    assert frame["n"].to_list() == list(reversed(range(150_000)))
    assert frame["text"][-1] == 'a,"\n0'


@pytest.mark.parametrize(("rows", "limit"), [(0, 5), (5, 5), (6, 5), (105, 5), (100_000, 5), (3, 0)])
def test_a_capped_result_has_the_true_total(lake, rows, limit):
    result = lake.sql(f"FROM range({rows})")
    page, document = result.head(limit), json.loads(result.to_json(limit))
    expected = (min(rows, limit), rows, rows > limit)
    assert (len(page.rows), page.total, page.truncated) == expected
    assert (len(document["rows"]), document["total"], document["truncated"]) == expected


def test_an_empty_result_keeps_its_columns(lake):
    assert lake.sql("SELECT total_tokens FROM token_usage").pl().schema == {"total_tokens": pl.Int64}


def test_csv_cells_stay_text_in_a_spreadsheet(lake):
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "-5", "plain"]
    result = lake.sql('SELECT unnest(?) AS "=name", -1 AS n', [cells])
    guarded = [["'=name", "n"], *([f"'{cell}", "-1"] for cell in cells[:6]), ["-5", "-1"], ["plain", "-1"]]
    assert list(csv.reader(io.StringIO(exported(result, "csv")))) == guarded
    assert [row[0] for row in csv.reader(io.StringIO(exported(result, "csv", raw=True)))] == ["=name", *cells]


@pytest.mark.parametrize("suffix", ["parquet", "ndjson", "csv", "json", "arrow"])
def test_a_failed_export_leaves_the_old_file_and_nothing_else(lake, tmp_path, suffix):
    target = tmp_path / f"out.{suffix}"
    target.write_text("earlier")
    with pytest.raises(agentlake.Error, match="midway"):
        lake.sql("SELECT CASE WHEN n < 300000 THEN n ELSE error('midway') END FROM range(400000) t(n)").export(target)
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "earlier")


def test_an_export_that_outgrows_its_own_memory_limit_is_still_written(lake, tmp_path, monkeypatch):
    monkeypatch.setattr("agentlake_engine.run.workspace.EXPORT_MEMORY_BYTES", 20 << 20)
    assert (
        lake.sql("SELECT repeat('x', 20000) || n AS long FROM range(3000) t(n)").export(tmp_path / "o.ndjson") == 3000
    )
    assert pl.read_ndjson(tmp_path / "o.ndjson")["long"][-1].endswith("x2999")


def test_an_export_cannot_replace_the_store_or_a_folder(lake, root, tmp_path):
    places = {next((root / "data").iterdir()): "belongs to the store", tmp_path: "folder", tmp_path / "no/x": "No such"}
    for target, cause in places.items():
        with pytest.raises(agentlake.Error, match=cause):
            lake.sql("SELECT 1").export(target, "csv")


def test_markup_stays_text_in_a_notebook(lake):
    html = lake.sql("""SELECT '<script>' AS "<b>" FROM range(30)""")._repr_html_()
    assert "<th>&lt;b&gt;</th>" in html
    assert (html.count("<td>&lt;script&gt;</td>"), "20 of 30 rows" in html) == (20, True)


@pytest.mark.parametrize("form", ["{}", "[{}]", "{{'wait': {}}}", "MAP {{'wait': {}}}", "(1, {})", "array_value({})"])
def test_python_gets_no_interval_of_months_as_days(lake, form):
    sql = "SELECT " + form.format("$1::INTERVAL")
    assert "timedelta(days=90)" in repr(lake.sql(sql, ["90 days"]).fetchall())
    for read in (agentlake.Result.fetchall, list):
        with pytest.raises(agentlake.Error, match="months"):
            read(lake.sql(sql, ["3 months"]))
