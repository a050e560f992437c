"""Publishing to a folder. The scale suite runs ``TestAnyTarget`` on S3 as well."""

import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import agentlake
from agentlake.cli import main
from agentlake_engine.errors import NoStoreError, StoreBusyError, StoreDamagedError, StoreError, UsageError
from agentlake_ingest.publish import targets
from agentlake_ingest.publish.targets import open_target
from tests.support.publishing import flip, keys_for, keys_of, on_step, sessions, stop
from tests.support.syncing import contents, exchange, files_of, manifest_of, traces_of
from tests.support.transcripts import write_claude


class TestAnyTarget:
    def test_the_copy_has_the_same_rows(self, history, url):
        report = agentlake.publish(url, history[1])
        assert report.copied_files == report.files
        assert contents(url) == contents(history[1])
        assert keys_of(url) == keys_for(history[1])

    def test_only_missing_files_are_copied(self, history, url):
        agentlake.publish(url, history[0])
        assert agentlake.publish(url, history[0]).copied_files == 0
        new = {file.path for file in manifest_of(history[1]).files()} - keys_for(history[0])
        report = agentlake.publish(url, history[1])
        assert report.copied_files == len(new) < report.files
        assert sessions(url) == ["s1", "s2"]

    def test_a_lost_or_short_file_is_copied_again(self, history, url):
        agentlake.publish(url, history[0])
        lost, short, *_ = manifest_of(history[0]).files()
        with open_target(url) as target:
            target.delete(lost.path)
            target.put(short.path, b"PAR1")
        assert agentlake.publish(url, history[0]).copied_files == 2
        assert contents(url) == contents(history[0])

    def test_an_open_lake_follows_and_a_pinned_one_stays(self, history, url):
        agentlake.publish(url, history[0])
        with agentlake.open(url) as lake, lake.pinned() as pinned:
            agentlake.publish(url, history[1])
            assert [each.sql("SELECT count(*) FROM sessions").fetchall() for each in (lake, pinned)] == [[(2,)], [(1,)]]

    def test_a_forgotten_session_goes_after_the_grace_period(self, history, url, tmp_path):
        store = shutil.copytree(history[1], tmp_path / "store")
        agentlake.publish(url, store)
        agentlake.forget("s1", store)
        for _ in range(2):
            assert agentlake.publish(url, store).kept_snapshots == 1
        assert sessions(url) == ["s2"]
        assert keys_of(url) > keys_for(history[1])
        report = agentlake.publish(url, store, grace=0)
        assert (report.kept_snapshots, report.removed_files) == (0, len(keys_for(history[1]) - keys_for(store)) - 1)
        assert keys_of(url) == keys_for(store)

    def test_an_older_snapshot_needs_force(self, history, url):
        agentlake.publish(url, history[1])
        with pytest.raises(StoreError, match="which is newer"):
            agentlake.publish(url, history[0])
        assert keys_of(url) == keys_for(history[1])
        agentlake.publish(url, history[0], force=True, grace=0)
        assert (sessions(url), keys_of(url)) == (["s1"], keys_for(history[0]))

    def test_another_stores_snapshot_needs_force(self, history, url, tmp_path):
        write_claude(tmp_path / "projects", "other", exchange("other"))
        agentlake.sync(tmp_path / "projects", tmp_path / "other")
        agentlake.publish(url, history[0])
        with pytest.raises(StoreError, match="another store"):
            agentlake.publish(url, tmp_path / "other")
        agentlake.publish(url, tmp_path / "other", force=True)
        assert sessions(url) == ["other"]

    def test_a_copy_of_the_store_cannot_bring_a_forgotten_session_back(self, history, url, tmp_path):
        for name, session in (("one", "s1"), ("two", "s2")):
            agentlake.forget(session, shutil.copytree(history[1], tmp_path / name))
        agentlake.publish(url, tmp_path / "one")
        with pytest.raises(StoreError, match="forgotten"):
            agentlake.publish(url, tmp_path / "two")

    def test_force_mends_a_damaged_pointer_or_manifest(self, history, url):
        agentlake.publish(url, history[0])
        for key in ("CURRENT", f"manifests/{manifest_of(history[0]).id}.json"):
            with open_target(url) as target:
                target.put(key, b"{/")
            with pytest.raises(StoreError, match="cannot be read"):
                agentlake.publish(url, history[0])
            agentlake.publish(url, history[0], force=True)
            assert sessions(url) == ["s1"]

    @pytest.mark.parametrize("damaged", ["segment", "manifest"])
    def test_the_hints_lead_to_mending_a_damaged_copy(self, history, url, damaged):
        agentlake.publish(url, history[0])
        manifest = manifest_of(history[0])
        if damaged == "segment":
            flip(url, manifest.table("core", "parts").segments[0].file.path)
        else:
            flip(url, f"manifests/{manifest.id}.json", b'"rows":4')
        with pytest.raises(StoreDamagedError, match="publish --force"):
            contents(url)
        agentlake.publish(url, history[0], force=True)
        assert contents(url) == contents(history[0])

    def test_force_mends_a_copy_that_has_lost_its_mark(self, history, url):
        agentlake.publish(url, history[0])
        with open_target(url) as target:
            target.delete("PUBLISHED")
        with pytest.raises(StoreError, match="--force"):
            agentlake.publish(url, history[0])
        agentlake.publish(url, history[0], force=True)
        assert keys_of(url) == keys_for(history[0])

    def test_damage_is_not_published(self, history, url, tmp_path):
        store = shutil.copytree(history[0], tmp_path / "store")
        file = next(manifest_of(store).files())
        (store / file.path).write_bytes(b"x" * file.bytes)
        os.utime(store / file.path, ns=(file.mtime_ns, file.mtime_ns))
        with pytest.raises(StoreDamagedError, match="checksum"):
            agentlake.publish(url, store)
        with pytest.raises(NoStoreError):
            agentlake.open(url)

    def test_what_an_interrupted_publish_left_is_used_by_the_next(self, history, url):
        agentlake.publish(url, history[0])
        with pytest.raises(KeyboardInterrupt):
            agentlake.publish(url, history[1], progress=on_step("Copying", stop))
        left = keys_of(url)
        agentlake.publish(url, history[0], grace=0)
        assert keys_of(url) == left
        report = agentlake.publish(url, history[2], grace=0)
        assert report.copied_files == len(keys_for(history[2]) - left) - 1
        assert keys_of(url) == keys_for(history[2])

    def test_files_of_somebody_else_stay(self, history, url):
        agentlake.publish(url, history[0])
        with open_target(url) as target:
            target.put("data/notes.txt", b"mine")
        agentlake.publish(url, history[1], grace=0)
        assert keys_of(url) == keys_for(history[1]) | {"data/notes.txt"}

    def test_a_killed_publish_leaves_a_whole_snapshot_and_the_next_finishes(self, history, url):
        script, seen = Path(__file__).with_name("killed_publish.py"), []
        with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as killer:
            for step in count(0, 5):
                agentlake.publish(url, history[0], force=True, grace=0)
                os.write(killer.stdin.fileno(), f"{json.dumps([url, str(history[1]), step])}\n".encode())
                if (status := int(killer.stdout.readline())) == 0:
                    break
                assert status == -signal.SIGKILL
                seen.append(len(sessions(url)))
                agentlake.publish(url, history[1], grace=0)
                assert (sessions(url), keys_of(url)) == (["s1", "s2"], keys_for(history[1]))
        assert seen == sorted(seen)
        assert set(seen) == {1, 2}


def test_a_published_folder_is_a_private_read_only_store(history, url, tmp_path):
    agentlake.publish(Path(url).as_uri(), history[1])
    assert agentlake.verify(url).ok
    assert {path.stat().st_mode & 0o777 for path in (Path(url), *Path(url).rglob("*"))} == {0o600, 0o700}
    before = files_of(Path(url))
    for change in (lambda: agentlake.sync(store=url), lambda: agentlake.forget("s1", url)):
        with pytest.raises(StoreError, match="read-only"):
            change()
    assert files_of(Path(url)) == before


def test_verify_and_repair_point_a_published_folder_to_force(history, url, capsys):
    agentlake.publish(url, history[0])
    flip(url, manifest_of(history[0]).ledger.path)
    for more in ([], ["--repair"]):
        assert main(["verify", "--store", url, *more]) == 1
        assert "publish --force" in capsys.readouterr().err


def test_a_group_can_be_let_in(history, tmp_path):
    place = tmp_path / "team/ann/pc"
    agentlake.publish(place, history[0], group=True)
    agentlake.publish(place, history[1], group=True)
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "team").rglob("*")} == {0o640, 0o750}


def test_no_trace_of_a_forgotten_session_stays_once_its_readers_are_gone(history, url, tmp_path):
    store = shutil.copytree(history[1], tmp_path / "store")
    agentlake.publish(url, store)
    agentlake.forget("s1", store)
    with agentlake.open(url) as lake, lake.pinned() as reader:
        assert agentlake.publish(url, store, grace=0).kept_snapshots == 1
        assert reader.sql("SELECT count(*) FROM fts('messages', 'walrus')").fetchall() == [(2,)]
    agentlake.publish(url, store, grace=0)
    assert traces_of(Path(url), "walrus") == []


def test_the_grace_period_runs_from_when_a_snapshot_was_replaced(history, url):
    agentlake.publish(url, history[0])
    for path in Path(url).rglob("*"):
        os.utime(path, (0, 0))
    assert agentlake.publish(url, history[1]).kept_snapshots == 1
    os.utime(Path(url, "retired", manifest_of(history[0]).id), (0, 0))
    assert agentlake.publish(url, history[2]).kept_snapshots == 1
    assert keys_of(url) == keys_for(history[1]) | keys_for(history[2]) | {f"retired/{manifest_of(history[1]).id}"}


def test_an_unfinished_first_publish_is_no_damage(history, url):
    agentlake.publish(url, history[0])
    Path(url, "CURRENT").unlink()
    with pytest.raises(NoStoreError):
        agentlake.open(url)


def test_a_second_publisher_is_told_of_the_first(history, url, monkeypatch):
    monkeypatch.setattr(targets, "WAIT_SECONDS", 0)
    with open_target(url), pytest.raises(StoreBusyError):
        agentlake.publish(url, history[0])


def test_a_place_with_other_contents_is_refused(history, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    before = files_of(history[0]), files_of(tmp_path)
    for place in (tmp_path, tmp_path / "notes.txt", history[0]):
        with pytest.raises(StoreError, match=r"already holds|is a file"):
            agentlake.publish(place, history[0], force=True)
    assert (files_of(history[0]), files_of(tmp_path)) == before


@pytest.mark.parametrize("place", ["", "gs://bucket/lake", "https://127.0.0.1/lake", "file://host/lake"])
def test_a_url_of_another_kind_is_refused(history, place):
    with pytest.raises(UsageError):
        agentlake.publish(place, history[0])


@pytest.mark.parametrize("store", ["s3://bucket/lake", "S3://bucket", "s3:/bucket/lake"])
@pytest.mark.parametrize(
    "words", ["sync", "sync --watch", "verify", "forget s1", "restore x", "remove x", "publish x", "demo"]
)
def test_commands_that_write_refuse_a_url(words, store, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*words.split(), "--store", store]) == 2
    assert "read-only" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("library", ["botocore", "fsspec"])
def test_a_missing_extra_is_named(library):
    program = f"import sys; sys.modules['{library}'] = None; from agentlake.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", program, "status", "--store", "s3://b"], capture_output=True)
    assert (done.returncode, b"s3 extra" in done.stderr) == (2, True)


def test_the_command_says_what_it_did(history, url, capsys):
    assert [main(["publish", url, "--store", str(store)]) for store in (*history[:2], history[0])] == [0, 0, 1]
    assert main(["publish", url, "--store", str(history[2]), "--grace", "-1"]) == 2
    printed = capsys.readouterr()
    assert f"Published snapshot {manifest_of(history[1]).id} to {url}" in printed.out
    assert "Kept 1 older snapshot" in printed.out
    assert "--force" in printed.err
