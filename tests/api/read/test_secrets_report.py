import json
import shutil

import pytest

import agentlake
from agentlake.cli import main
from agentlake.read.reports import REPORTS
from tests.support.leaks import leak, leaky_exchange
from tests.support.servers import serving
from tests.support.syncing import exchange, execute
from tests.support.transcripts import claude_user, write_claude

DAY = 86_400
TOKEN, PASSWORD, KEY = leak("github-pat"), leak("password"), leak("private-key")


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    projects = folder / "projects"
    write_claude(projects, "first", leaky_exchange("a", TOKEN.text))
    write_claude(projects, "second", leaky_exchange("b", PASSWORD.text, DAY)[:2], cwd="/srv/shop")
    write_claude(projects, "third", [claude_user("c", TOKEN.text, 2 * DAY, pasted=KEY.text)])
    write_claude(projects, "clean", exchange("d"))
    database = execute(folder / "app.db", f"CREATE TABLE notes (body); INSERT INTO notes VALUES ('{TOKEN.text}')")
    agentlake.sync([projects, database], folder / "plain")
    agentlake.sync(store=shutil.copytree(folder / "plain", folder / "redacted"), redact=True)
    return folder


@pytest.fixture(params=["plain", "redacted"])
def store(request, stores):
    return stores / request.param


def report(store, *columns, **options):
    with agentlake.open(store) as lake:
        return [tuple(map(row.get, columns)) for row in lake.report("secrets", **options).arrow().to_pylist()]


def test_it_says_what_was_seen_where_and_when(store):
    assert report(store, "kind", "sightings", "sessions", "places", "example_session", "example_message") == [
        ("github-pat", 7, 2, "answer, app.notes, call, prompt, result", "third", "c"),
        ("private-key", 1, 1, "record", "third", "c"),
        ("password", 2, 1, "call, prompt", "second", "b-2"),
    ]
    [(first, last, exposed)] = report(store, "first_seen", "last_seen", "exposed", by="total")
    assert (last - first).days == 2 and exposed == (10 if store.name == "plain" else 0)


def test_a_secret_has_the_same_id_once_it_is_redacted(stores):
    plain, redacted = (report(stores / name, "kind", "secret_id") for name in ("plain", "redacted"))
    assert plain == redacted
    listed = report(stores / "plain", "message_id", "place", "tool_name", by=(), group={"secret": plain[2][1]})
    assert listed == [("b-2", "call", "Bash"), ("b-1", "prompt", None)]


def test_it_takes_the_filters_and_every_key(store):
    assert report(store, "kind", project="shop") == [("password",)]
    [(last,)] = report(store, "last_seen", by="total")
    assert report(store, "kind", "sightings", since=last) == [("github-pat", 1), ("private-key", 1)]
    assert report(store, "kind", user="nobody") == []
    for key in REPORTS["secrets"].dimensions:
        assert sum(count for (count,) in report(store, "sightings", by=key)) == 10


def test_neither_its_rows_nor_its_statement_show_one(store, capsys):
    def output(*arguments):
        assert main([*arguments, "--store", str(store)]) == 0
        return capsys.readouterr().out

    statement, rows = output("report", "secrets", "--show-sql"), output("report", "secrets", "--format", "ndjson")
    assert output("sql", statement, "--format", "ndjson") == rows
    assert json.loads(rows.splitlines()[0])["kind"] == "github-pat"
    shown = statement + rows + output("report", "secrets", "--by", "place,tool")
    assert not any(each.core in shown for each in (TOKEN, PASSWORD, KEY))


def test_a_server_gives_the_same_rows(stores):
    ids = [each for (each,) in report(stores / "plain", "secret_id")]
    with serving(stores / "plain") as server:
        answers = server.http.post("/api/report", json={"name": "secrets"}), server.call("lake_report", name="secrets")
    for answer in (answers[0].text, answers[1].content[0].text):
        assert all(each in answer for each in ids) and TOKEN.core not in answer


def test_a_published_copy_has_the_users_patterns_and_no_key(stores, tmp_path):
    store = shutil.copytree(stores / "plain", tmp_path / "store")
    (store / "redact.toml").write_text("allow_kinds = ['github-pat', 'private-key']\n[patterns]\nword = 'hello'")
    agentlake.publish(tmp_path / "copy", store)
    ours, theirs = (report(each, "kind", "secret_id") for each in (store, tmp_path / "copy"))
    assert [kind for kind, _ in theirs] == [kind for kind, _ in ours] == ["password", "word"]
    assert set(ours).isdisjoint(theirs)


def test_more_than_a_statement_can_list_is_refused(stores, monkeypatch):
    monkeypatch.setenv("AGENTLAKE_MAX_SQL_BYTES", "4200")
    with pytest.raises(agentlake.Error, match="sightings of exposed secrets is past the limit"):
        report(stores / "plain", since="2001-01-01")
