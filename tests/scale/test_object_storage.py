"""Reading a store in S3."""

import json
import logging
import random
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

import agentlake
from agentlake.cli import main
from agentlake_engine.dialects import DIALECTS, load_dialect
from agentlake_engine.errors import NoStoreError, StoreDamagedError, StoreError, UsageError
from agentlake_engine.run.database import Database, Resources
from agentlake_engine.store.bucket import Bucket
from agentlake_engine.store.manifest import encode_manifest
from agentlake_engine.store.remote import RemoteStore
from tests.engine.sql.test_guard import FINE_IN_SQLITE, REFUSED
from tests.support.databases import swarm_database
from tests.support.models import write_model
from tests.support.publishing import sessions
from tests.support.seaweed import free_ports, transfers
from tests.support.servers import serving, with_client
from tests.support.syncing import command, contents, exchange, files_of, manifest_of, rows, value
from tests.support.transcripts import claude_user, write_claude

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("cache")]

FIRST_SESSION_ID = "s00"
EVERYTHING = "SELECT (SELECT sum(hash(m)) FROM messages m), (SELECT sum(hash(p)) FROM parts p)"
SEARCH = "SELECT count(*) FROM fts('parts', 'error')"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    draws = random.Random(1)
    for session in range(40):
        turns = (exchange(f"{session}-{at}", f"error {draws.randbytes(1000).hex(' ', 4)}", at * 5) for at in range(20))
        write_claude(folder / "transcripts", f"s{session:02}", [record for turn in turns for record in turn])
    swarm_database(folder / "swarm.sqlite")
    agentlake.sync([folder / "transcripts", f"swarm={folder / 'swarm.sqlite'}"], folder / "store")
    return folder / "store"


@pytest.fixture(scope="module")
def remote(local, s3):
    return agentlake.publish(f"s3://{s3.bucket}/corpus", local).url


def room_taken(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*") if path.is_file())


def messages_file(store):
    return manifest_of(store).table("core", "messages").segments[0].file


@pytest.mark.parametrize(
    "words",
    [
        ["sql", "SELECT role, count(*) FROM messages GROUP BY 1 ORDER BY 1", "--format", "csv"],
        ["search", "error"],
        ["show", FIRST_SESSION_ID],
        ["schema", "messages"],
        ["report", "failures", "--format", "csv"],
    ],
    ids=lambda words: words[0],
)
def test_each_command_prints_the_same(local, remote, words):
    here, there = (subprocess.run(command(store, *words), capture_output=True, check=True) for store in (local, remote))
    assert here.stdout == there.stdout != b""
    assert there.stderr == b""


def test_a_search_by_meaning_takes_the_model_from_the_store(tmp_path, url):
    for session, said in (("zoo", "Feed the walrus."), ("ops", "Time to deploy.")):
        write_claude(tmp_path / "projects", session, [claude_user(session, said)])
    agentlake.sync(tmp_path / "projects", tmp_path / "lake", embed=write_model(tmp_path / "model"))
    agentlake.publish(url, tmp_path / "lake")
    for folder in ("model", "lake"):
        shutil.rmtree(tmp_path / folder)
    with agentlake.open(url) as lake:
        assert [lake.search(each, mode="meaning").hits[0].session_id for each in ("seal", "ship")] == ["zoo", "ops"]


def test_status_names_the_url(local, remote, capsys, monkeypatch):
    monkeypatch.setenv("AGENTLAKE_STORE", f"{remote}/")
    assert main(["status"]) == 0
    assert capsys.readouterr().out.startswith(f"Store {remote}\nSnapshot {manifest_of(local).id}")


def test_an_export_has_every_row(local, remote, tmp_path):
    with agentlake.open(remote) as lake:
        assert lake.sql("FROM parts").export(tmp_path / "parts.parquet") == value(local, "SELECT count(*) FROM parts")


def test_the_servers_answer_and_follow_a_publish(history, url):
    agentlake.publish(url, history[0])
    with serving(url) as server:
        for number in (0, 1):
            agentlake.publish(url, history[number])
            assert server.sql("SELECT count(*) FROM sessions").json()["rows"] == [[number + 1]]
            assert server.health()["snapshot"] == manifest_of(history[number]).id
        assert "agentlake_snapshot_age_seconds NaN" not in server.http.get("/metrics").text
    query = {"query": "SELECT max(session_id) FROM sessions"}
    assert "s2" in with_client(url, lambda client: client.call_tool("pond_sql", query)).content[0].text


def test_a_server_cannot_watch_a_url(remote, capsys):
    assert main(["serve", "--watch", "--port", "0", "--store", remote]) == 2
    assert "read-only" in capsys.readouterr().err


def test_a_store_that_was_copied_by_other_means_can_be_read(history, url):
    bucket = Bucket(url)
    for name, data in files_of(history[1]).items():
        bucket.put(name, data)
    assert contents(url) == contents(history[1])
    assert sessions(url) == ["s1", "s2"]


class TestGuard:
    @pytest.mark.parametrize("dialect", DIALECTS)
    def test_the_same_statements_are_refused(self, local, remote, dialect, tmp_path):
        places = {"file": f"agentlake://{messages_file(local).path}", "out": tmp_path / "out"}
        with agentlake.open(remote) as lake:
            lake.sql("SELECT count(role) FROM messages").fetchall()
            for line in REFUSED:
                if not (dialect == "sqlite" and line.startswith(FINE_IN_SQLITE)):
                    with pytest.raises(agentlake.Error) as caught:
                        lake.sql(line.format(**places), dialect=dialect, source="swarm").fetchall()
                    assert caught.value.exit_code == 2, line

    @pytest.mark.parametrize(
        "sql",
        [
            "FROM read_text('{url}/CURRENT')",
            "FROM read_text('agentlake://CURRENT')",
            "FROM read_parquet('agentlake://data/../CURRENT')",
            "FROM read_blob('{cache}/manifests/*')",
            "COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)",
            "COPY (SELECT 1) TO '{url}/out.csv'",
            "SET enable_external_access = true",
        ],
    )
    def test_the_third_layer_alone_keeps_to_reading_data_files(self, local, remote, sql, tmp_path):
        store = RemoteStore(remote)
        file = store.scan_path(store.snapshot().manifest.table("core", "messages").segments[0].file)
        cursor = Database(store, load_dialect("duckdb"), Resources(), str(tmp_path / "spill")).cursor()
        assert cursor.execute(f"SELECT count(*) > 0 FROM read_parquet('{file}')").fetchall() == [(True,)]
        with pytest.raises(duckdb.Error):
            cursor.execute(sql.format(url=remote, file=file, cache=store.root)).fetchall()

    def test_a_manifest_cannot_name_a_file_outside_the_cache(self, history, url):
        agentlake.publish(url, history[0])
        bucket, key = Bucket(url), f"manifests/{manifest_of(history[0]).id}.json"
        bucket.put(key, encode_manifest(manifest_of(history[0])).replace(b'"index/', b'"index/../../'))
        with pytest.raises(StoreDamagedError, match="outside the store"):
            agentlake.open(url)


class TestSettings:
    def test_a_profile_gives_the_keys_and_the_endpoint(self, remote, s3, tmp_path, monkeypatch):
        names = {"AWS_ENDPOINT_URL": "endpoint_url", "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
        lines = [f"{setting or name.lower()} = {s3.read_only[name]}" for name, setting in names.items()]
        (tmp_path / "config").write_text("\n".join(["[profile team]", *lines]))
        for name in names:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_PROFILE", "team")
        assert value(remote, "SELECT count(*) FROM sessions") > 0

    @pytest.mark.parametrize(
        ("changes", "cause"),
        [
            ({"AWS_ACCESS_KEY_ID": "KEYhush"}, "access is denied"),
            ({"AWS_SECRET_ACCESS_KEY": "hush"}, "access is denied"),
            ({"AWS_ACCESS_KEY_ID": "KEYhush\n"}, "cannot read"),
            ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no AWS credentials"),
            ({"AWS_PROFILE": "nobody"}, "no AWS profile nobody"),
            ({"AWS_ENDPOINT_URL": "http://me:hush@127.0.0.1:{closed}"}, "is unreachable"),
            ({"AWS_ENDPOINT_URL": "me:hush@127.0.0.1"}, "not valid"),
        ],
    )
    def test_a_wrong_setting_is_named_and_not_quoted(self, remote, changes, cause, monkeypatch, capsys):
        for name, text in changes.items():
            monkeypatch.setenv(name, text.format(closed=free_ports(1)[0]))
        assert main(["sql", "SELECT 1", "--store", remote]) == 1
        printed = capsys.readouterr().err
        assert cause in printed
        assert "hush" not in printed

    def test_a_server_that_never_answers_is_given_up(self, remote, monkeypatch):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
            with pytest.raises(StoreError, match="unreachable"):
                agentlake.open(remote)

    @pytest.mark.parametrize("words", [["status"], ["mcp"], ["serve", "--port", "0"]])
    def test_a_missing_bucket_is_named(self, s3, words):
        done = subprocess.run(command("s3://absent/lake", *words), capture_output=True, text=True, input="")
        assert (done.returncode, "has no bucket absent" in done.stderr) == (1, True)

    def test_publishing_creates_no_bucket(self, history, s3):
        with pytest.raises(StoreError, match="has no bucket absent"):
            agentlake.publish("s3://absent/lake", history[0])

    def test_an_empty_prefix_is_no_store(self, url):
        with pytest.raises(NoStoreError, match="agentlake publish"):
            agentlake.open(url)

    @pytest.mark.parametrize("place", ["s3://key:hush@lake/x", "s3://lake/x?X-Amz-Signature=hush", "s3://"])
    def test_a_url_with_credentials_is_refused_and_not_quoted(self, s3, place):
        with pytest.raises(UsageError) as caught:
            agentlake.open(place)
        assert "hush" not in str(caught.value)

    def test_no_credential_is_stored_logged_or_shown(self, history, url, s3, cache, caplog):
        caplog.set_level(logging.INFO)
        agentlake.publish(url, history[0])
        plan, bucket = rows(url, "EXPLAIN ANALYZE SELECT * FROM fts('messages', 'said')"), Bucket(url)
        seen = [json.dumps(plan).encode(), caplog.text.encode(), *files_of(cache).values()]
        seen += [bucket.get(key).data for key, _ in bucket.list()]
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            assert not any(s3.environment[name].encode() in data for data in seen)


class TestFaults:
    def test_a_damaged_or_missing_data_file_is_an_error(self, history, url):
        agentlake.publish(url, history[0])
        bucket, file = Bucket(url), messages_file(history[0])
        for damaged in (bucket.get(file.path).data.replace(b"s1", b"s9"), b""):
            bucket.put(file.path, damaged)
            with pytest.raises(StoreDamagedError, match="checksum"):
                rows(url, "FROM messages")
        bucket.delete(file.path)
        with pytest.raises(StoreDamagedError, match="is missing"):
            rows(url, "FROM messages")

    def test_a_damaged_index_costs_no_rows(self, history, url):
        agentlake.publish(url, history[0])
        index = manifest_of(history[0]).table("core", "messages").segments[0].index
        file = max(index.files, key=lambda file: file.bytes)
        Bucket(url).put(file.path, b"x" * file.bytes)
        assert sessions(url) == ["s1"]
        assert value(url, "SELECT count(*) FROM messages WHERE contains_tokens(search_text, 'walrus')") == 2

    def test_a_reader_has_the_grace_period_and_is_told_when_it_is_over(self, history, url, tmp_path):
        store = shutil.copytree(history[0], tmp_path / "store")
        agentlake.publish(url, store)
        with agentlake.open(url) as lake, lake.pinned() as reader:
            agentlake.forget("s1", store)
            agentlake.publish(url, store)
            assert reader.sql("SELECT session_id FROM sessions").fetchall() == [("s1",)]
            agentlake.publish(url, store, grace=0)
            with pytest.raises(StoreError, match="grace period is over"):
                reader.sql("FROM messages").fetchall()

    def test_a_cache_that_cannot_be_written_is_named(self, remote, cache):
        cache.touch()
        with pytest.raises(StoreError, match="AGENTLAKE_CACHE_DIR"):
            agentlake.open(remote)


class TestCache:
    def test_a_narrow_query_fetches_a_small_part_of_a_file(self, local, remote):
        with transfers() as sizes:
            assert rows(remote, "SELECT role FROM messages WHERE session_id = ?", FIRST_SESSION_ID)
        assert sum(sizes) < messages_file(local).bytes / 2

    def test_a_second_reader_fetches_only_the_pointer(self, local, remote, cache):
        expected = [rows(remote, query) for query in (EVERYTHING, SEARCH)]
        with transfers() as sizes:
            assert [rows(remote, query) for query in (EVERYTHING, SEARCH)] == expected
        assert set(sizes) == {len((local / "CURRENT").read_bytes())}
        assert {path.stat().st_mode & 0o777 for path in (cache, *cache.rglob("*"))} == {0o600, 0o700}

    def test_whatever_is_damaged_in_it_is_fetched_again(self, remote, cache):
        expected, draws = [rows(remote, query) for query in (EVERYTHING, SEARCH)], random.Random(1)
        for name, data in sorted(files_of(cache).items()):
            at = draws.randrange(len(data) or 1)
            (cache / name).write_bytes(draws.choice([data[:at], data[:at] + b"#" * 9 + data[at + 9 :]]))
        assert [rows(remote, query) for query in (EVERYTHING, SEARCH)] == expected

    def test_processes_and_threads_share_one_that_is_too_small(self, local, remote, cache, monkeypatch):
        monkeypatch.setenv("AGENTLAKE_MAX_CACHE_BYTES", "500000")
        queries = [EVERYTHING, SEARCH] * 2

        def printed(store, query):
            return subprocess.run(
                command(store, "sql", query, "--format", "csv"), capture_output=True, check=True
            ).stdout

        with ThreadPoolExecutor(8) as pool, agentlake.open(remote) as lake:
            processes = pool.map(printed, [remote] * 4, queries)
            threads = pool.map(lambda query: lake.sql(query).fetchall(), queries)
            assert list(threads) == [rows(local, query) for query in queries]
            assert list(processes) == [printed(local, query) for query in queries]
        assert room_taken(cache) <= 500_000

    def test_what_is_being_read_is_not_evicted(self, remote, monkeypatch):
        monkeypatch.setenv("AGENTLAKE_MAX_CACHE_BYTES", "1")
        store = RemoteStore(remote)
        index = store.snapshot().manifest.table("core", "parts").segments[0].index
        assert store.has_index(index)
        folder = store.path(index.path)
        rows(remote, EVERYTHING)
        assert not any(map(store.damage, index.files))
        del store
        assert not folder.exists()

    def test_the_files_of_a_replaced_snapshot_are_dropped(self, history, url, cache, tmp_path):
        store = shutil.copytree(history[1], tmp_path / "store")
        agentlake.publish(url, store)
        with agentlake.open(url) as lake:
            lake.sql("FROM fts('messages', 'walrus')").fetchall()
            before = {path.name for path in cache.glob("*/*/*/*")}
            agentlake.forget("s1", store)
            agentlake.publish(url, store)
            lake.sql("SELECT 1").fetchall()
            kept = {path.name for path in cache.glob("*/*/*/*")}
        current = {part for file in manifest_of(store).files() for part in Path(file.path).parts}
        assert kept - current == {f"{manifest_of(store).id}.json"}
        assert len(before - kept) >= 3
