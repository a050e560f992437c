import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import agentlake
from agentlake.cli import main
from agentlake_ingest.redact import policy
from agentlake_ingest.redact.placeholders import PLACEHOLDER
from tests.ingest.embed.test_embedding import keys_on_disk
from tests.ingest.formats.conversation import specimens
from tests.support.leaks import exposed, leak, leaks, leaky_exchange
from tests.support.models import write_model
from tests.support.syncing import column, contents, exchange, execute, files_of, manifest_of, rows, value, write_swarm
from tests.support.team import Team, totals
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    codex_call,
    codex_id,
    codex_message,
    codex_output,
    core_message,
    core_part,
    core_session,
    opencode_message,
    opencode_tool,
    text,
    tool_result,
    tool_use,
    write_claude,
    write_codex,
    write_core,
    write_opencode,
    write_tables,
)

LEAKS = leaks()
KINDS = {each.kind for each in LEAKS}
TOKEN, PASSWORD, KEY = leak("github-pat"), leak("password"), leak("private-key")
COUNTED = [
    "SELECT session_id, message_id, seq, is_copy FROM messages ORDER BY ALL",
    "SELECT session_id, call_id, outcome, exit_code FROM tool_uses ORDER BY ALL",
    "SELECT session_id, turns, total_tokens, cost_usd, lines_added, repo FROM session_stats ORDER BY ALL",
]


def write_everything(folder):
    """Every kind of secret, in each kind of source."""
    projects, everything = folder / "projects", "\n".join(each.text for each in LEAKS)
    records = [line for at, each in enumerate(LEAKS) for line in leaky_exchange(f"m{at}", each.text, 10 * at)]
    written = [
        claude_assistant("w-1", [tool_use("w", "Write", file_path="/app/id", content=KEY.text)], 900),
        claude_user("w-2", [tool_result("w", "File created successfully")], 901),
    ]
    write_claude(projects, "first", [*records, *written])
    write_claude(projects, "fork", [*records[:60], *exchange("later", at=1000)])
    remote = {"repository_url": f"https://me:{TOKEN.secret}@github.com/acme/shop.git", "branch": "main"}
    call = [codex_call("call_1", cmd=everything, at=1), codex_output("call_1", everything, 2, exit_code=1)]
    write_codex(folder / "codex", codex_id(1), [codex_message("user", everything), *call], git=remote)
    said = opencode_message("msg_1", "assistant", [text(everything), opencode_tool("c1", output=everything)])
    copied = core_message("m1", "user", [core_part("text", text=everything)], search_text=everything)
    notes = [{"id": at, "body": each.text, "data": b"\xff\0" + each.text.encode()} for at, each in enumerate(LEAKS)]
    schema = f"CREATE TABLE notes (id INTEGER, body TEXT DEFAULT '{TOKEN.secret}', data BLOB);"
    (folder / "list.ndjson").write_text("".join(json.dumps({"note": each.text}) + "\n" for each in LEAKS))
    return [
        projects,
        folder / "codex",
        write_opencode(folder / "opencode.db", "ses_1", [said]),
        write_core(folder / "copy.db", [core_session("copied", [copied])]),
        write_swarm(folder / "swarm.db", "logged", leaky_exchange("s", everything)),
        write_tables(folder / "app.db", f"{schema} CREATE VIEW v AS SELECT body FROM notes", {"notes": notes}),
        folder / "list.ndjson",
    ]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    agentlake.sync(write_everything(folder / "sources"), folder / "store")
    assert exposed(folder / "store", LEAKS) == KINDS and len(KINDS) >= 40
    return folder


@pytest.fixture(scope="module")
def redacted(plain):
    """With the same key, and redacted from its first sync on."""
    (store := plain / "redacted").mkdir()
    shutil.copy(plain / "store" / "redact.key", store)
    assert agentlake.sync([source.path for source in manifest_of(plain / "store").sources], store, redact=True).redacted
    return store


def test_no_secret_is_stored_and_nothing_is_counted_differently(plain, redacted):
    assert exposed(redacted, LEAKS) == set()
    for query in COUNTED:
        assert rows(redacted, query) == rows(plain / "store", query)
    assert value(redacted, "SELECT repo FROM sessions WHERE source_agent = 'codex-cli'") == "github.com/acme/shop"
    commands = "\n".join(column(redacted, "SELECT command FROM tool_uses WHERE command NOT NULL"))
    assert {kind for kind, _ in PLACEHOLDER.findall(commands)} >= KINDS
    for table in ("sessions", "messages", "parts"):
        assert value(redacted, f"SELECT bool_and(json_valid(options)) FROM {table}")
    escaped = "SELECT (variant_data ->> '$.result') ->> '$.body' ->> '$.log' FROM parts WHERE message_id LIKE 'm%-5'"
    assert all(log.startswith("read\n") and log.endswith("\ndone") for log in column(redacted, escaped))


@pytest.mark.parametrize("sources", ["there", "gone"])
def test_redacting_later_gives_the_same_rows(plain, redacted, tmp_path, sources):
    store = shutil.copytree(plain / "store", tmp_path / "store")
    for name in ("exports/result.csv", "damaged/0123456789.parquet.1"):
        (store / name).parent.mkdir(exist_ok=True)
        (store / name).write_text(TOKEN.text)
    if sources == "there":
        report = agentlake.sync(store=store, redact=True)
    else:
        (plain / "sources").rename(plain / "away")
        try:
            with pytest.raises(agentlake.Error) as raised:
                agentlake.sync(store=store, redact=True)
        finally:
            (plain / "away").rename(plain / "sources")
        report = raised.value.report
    assert exposed(store, LEAKS) == set()
    assert contents(store) == contents(redacted)
    assert len(report.warnings) == 1 and "damaged and may have held a secret" in report.warnings[0]
    assert agentlake.verify(store).ok


def test_it_holds_for_every_format(tmp_path):
    prompt = f"Use {TOKEN.text} and {PASSWORD.text} to log in."
    sources = [each.written(tmp_path / name, prompt) for name, each in specimens().items()]
    named = [f"s{at}={path}" for at, path in enumerate(sources)]
    agentlake.sync(named, store := tmp_path / "store")
    # Where an agent gives a message no id, it may be named after its text.
    queries = [COUNTED[0].replace("message_id", "CASE WHEN role <> 'user' THEN message_id END"), *COUNTED[1:]]
    before = [rows(store, query) for query in queries]
    assert exposed(store, LEAKS) == {TOKEN.kind, PASSWORD.kind}
    assert agentlake.sync(store=store, redact=True).warnings == ()
    assert exposed(store, LEAKS) == set()
    for query, expected in zip(queries, before, strict=True):
        assert rows(store, query) == expected


def test_vectors_go_with_their_text(tmp_path):
    source, store = write_claude(tmp_path, "a", [claude_user("a", f"Deploy with {TOKEN.text}")]), tmp_path / "store"
    agentlake.sync(source, store, embed=write_model(tmp_path / "model"))
    before = keys_on_disk(store)
    agentlake.sync(store=store, redact=True)
    assert before and keys_on_disk(store) and before.isdisjoint(keys_on_disk(store))


def test_no_export_has_one(plain, tmp_path):
    with agentlake.open(plain / "store") as lake:
        for name in ("markdown", "html", "openai", "anthropic", "atif"):
            lake.export_sessions(format=name, output=f"{tmp_path}/{name}/")
            assert b"redacted:github-pat" in b"".join(files_of(tmp_path / name).values())
    assert exposed(tmp_path, LEAKS) == set()


def unnamed(words, at):
    """Codex's lines have no ids, and are known by what they say."""
    return [codex_message("user", words, at), codex_message("assistant", f"got {words}", at + 1)]


def test_it_stays_on_and_sees_no_edit_where_there_was_none(tmp_path, capsys):
    store, lines = tmp_path / "store", [*unnamed("hello", 0), *unnamed(TOKEN.text, 2), *unnamed(PASSWORD.text, 4)]
    write_codex(tmp_path / "codex", codex_id(1), lines)
    agentlake.sync(tmp_path / "codex", store)
    write_codex(tmp_path / "codex", codex_id(1), lines[:4])
    assert "kept 2 messages" in agentlake.sync(store=store).warnings[0]
    assert main(["sync", "--redact", "--store", str(store)]) == main(["status", "--store", str(store)]) == 0
    said = capsys.readouterr()
    assert "redacts secrets" in said.out and "Secrets are redacted" in said.out and "warning" not in said.err
    before = files_of(store)
    assert not agentlake.sync(store=store).changed and files_of(store) == before
    write_codex(tmp_path / "codex", codex_id(1), [*lines[:4], *unnamed(KEY.text, 6)])
    assert agentlake.sync(store=store).warnings == ()
    assert value(store, "SELECT count(*) FROM messages WHERE search_text NOT NULL") == 8
    assert exposed(store, LEAKS) == set()


def test_a_long_transcript_that_grows_leaves_none_behind(tmp_path):
    store, records = tmp_path / "store", exchange("a", "filler " * 20_000)
    for at, each in enumerate((TOKEN, PASSWORD, KEY), 1):
        records += leaky_exchange(f"m{at}", each.text, 10 * at)[:2]
        write_claude(tmp_path / "projects", "long", records)
        assert agentlake.sync(tmp_path / "projects", store, redact=at == 2).warnings == ()
        assert exposed(store, LEAKS) == ({TOKEN.kind} if at == 1 else set())


def said(store):
    return PLACEHOLDER.sub(r"<\1>", " ".join(column(store, "SELECT prompt FROM turns ORDER BY session_id")))


def test_a_changed_policy_goes_over_what_is_stored(tmp_path, monkeypatch):
    store, words = tmp_path / "store", f"badge 4711 swordfish {TOKEN.text}"
    gone = write_claude(tmp_path / "projects", "a", exchange("a", words))
    write_claude(tmp_path / "projects", "b", exchange("b", words))
    database = execute(tmp_path / "app.db", f"CREATE TABLE notes (body TEXT); INSERT INTO notes VALUES ('{words}')")
    agentlake.sync([tmp_path / "projects", database], store, redact=True)
    gone.unlink()
    (store / "redact.toml").write_text("allow_kinds = ['github-pat']\n[patterns]\nbadge = 'badge (?P<secret>\\d+)'")
    (store / "redact.txt").write_text("swordfish\n")
    assert agentlake.sync(store=store).warnings == ()
    assert said(store) == f"badge <badge> <listed> <github-pat> badge <badge> <listed> {TOKEN.text}"
    assert PLACEHOLDER.sub("§", value(store, "SELECT body FROM notes")) == f"badge § § {TOKEN.text}"
    before = manifest_of(store)
    monkeypatch.setattr(policy, "VERSION", policy.VERSION + 1)
    assert agentlake.sync(store=store).sessions_changed == 0
    assert manifest_of(store).redaction != before.redaction


def test_a_project_whose_name_is_redacted_can_still_be_left_out(tmp_path):
    (store := tmp_path / "store").mkdir()
    (store / "redact.txt").write_text("initech\nglobex")
    for name in ("initech", "globex", "shop"):
        write_claude(tmp_path / "projects", f"of-{name[0]}", exchange(name[0]), cwd=f"/srv/{name}/app")
    agentlake.sync(tmp_path / "projects", store, redact=True, exclude_project="/srv/initech")
    assert agentlake.forget(store=store, project="globex").sessions == ("of-g",)
    assert column(store, "SELECT project FROM sessions") == ["/srv/shop/app"]


def test_a_changed_row_of_a_database_is_redacted(tmp_path):
    store, database = tmp_path / "store", tmp_path / "app.db"
    execute(database, "CREATE TABLE settings (name TEXT, value TEXT); INSERT INTO settings VALUES ('PORT', '80')")
    agentlake.sync(database, store, redact=True)
    execute(database, f"INSERT INTO settings VALUES ('DB_PASSWORD', '{PASSWORD.secret}')")
    agentlake.sync(store=store)
    assert [PLACEHOLDER.sub(r"\1", each) for each in column(store, "SELECT value FROM settings")] == ["80", "password"]


def test_a_reader_of_the_old_snapshot_is_told_of(tmp_path):
    store = tmp_path / "store"
    agentlake.sync(write_claude(tmp_path / "projects", "a", exchange("a", TOKEN.text)), store)
    with agentlake.open(store) as lake, lake.pinned():
        assert "a reader still holds" in agentlake.sync(store=store, redact=True).warnings[0]
    agentlake.sync(store=store)
    assert exposed(store, LEAKS) == set()


def test_a_copy_loses_them_at_the_next_publish_and_has_neither_key_nor_values(tmp_path):
    store, back = tmp_path / "store", tmp_path / "back"
    write_codex(tmp_path / "codex", codex_id(1), [*unnamed(TOKEN.text, 0), *unnamed("swordfish", 2)])
    for redact in (False, True):
        agentlake.sync(tmp_path / "codex", store, redact=redact)
        for layout in ("store", "tables"):
            agentlake.publish(tmp_path / "copies" / layout, store, layout=layout, grace=0)
            assert exposed(tmp_path / "copies" / layout, LEAKS) == (set() if redact else {TOKEN.kind})
        (store / "redact.txt").write_text("swordfish")
    assert not list(tmp_path.glob("copies/*/redact.*"))
    agentlake.restore(tmp_path / "copies" / "store", back)
    with pytest.raises(agentlake.Error, match=r"redact\.txt is missing"):
        agentlake.sync(store=back)
    shutil.copy(store / "redact.txt", back)
    assert agentlake.sync(store=back).warnings == ()
    assert said(back) == said(store) == "<github-pat> <listed>" and totals(back) == totals(store)


def test_a_hub_redacts_what_it_takes_and_counts_once_whatever_the_keys(tmp_path):
    team, shared = Team(tmp_path, str(tmp_path / "shared")), leaky_exchange("s", TOKEN.text)
    team.laptop("ann", **{codex_id(1): shared, "own": leaky_exchange("a", PASSWORD.text, 100)})
    team.sync()
    before = totals(team.hub)
    for user in ("bob", "cy"):
        team.laptop(user).write(codex_id(1), shared)
        team.laptop(user).push(redact=True)
    report = team.sync(redact=True)
    assert exposed(team.hub, LEAKS) == set() and totals(team.hub) == before and len(team.sessions()) == 2
    assert not report.warnings and not report.sources[0].notices
    team.laptop("ann", new=leaky_exchange("n", KEY.text, 200))
    team.sync()
    assert exposed(team.hub, LEAKS) == set() and len(team.sessions()) == 3


def test_forgetting_and_repairing_bring_none_back(tmp_path):
    store = tmp_path / "store"
    for name in "ab":
        write_claude(tmp_path / "projects", name, leaky_exchange(name, TOKEN.text))
    agentlake.sync(tmp_path / "projects", store, redact=True)
    agentlake.forget("a", store)
    (store / manifest_of(store).table("core", "parts").segments[0].file.path).unlink()
    agentlake.verify(store, repair=True)
    assert value(store, "SELECT count(*) FROM parts") == 6 and exposed(store, LEAKS) == set()


def test_a_store_of_the_first_release_is_migrated_and_redacted_at_once(tmp_path):
    store = shutil.copytree(Path(__file__).parents[2] / "released" / "format-1-agents", tmp_path / "store")
    before, word = totals(store), value(store, "SELECT max(search_text) FROM messages WHERE role = 'user'")
    (store / "redact.txt").write_text(word)
    agentlake.sync(execute(tmp_path / "new.db", "CREATE TABLE t (a)"), store, redact=True)
    assert totals(store)[0] == before[0]
    assert value(store, "SELECT count(*) FROM messages WHERE contains(options::VARCHAR, ?)", word) == 0


def test_the_rules_are_loaded_only_when_there_is_something_to_redact(tmp_path):
    source, store = write_claude(tmp_path / "projects", "a", exchange("a")), tmp_path / "store"
    program = """import sys, agentlake
for redact in (False, True):
    agentlake.sync(sys.argv[1], sys.argv[2] + str(redact), redact=redact)
    print("kingfisher_sdk" in sys.modules)"""
    agentlake.sync(source, f"{store}True", redact=True)
    assert subprocess.check_output([sys.executable, "-c", program, source, store]).split() == [b"False", b"False"]
