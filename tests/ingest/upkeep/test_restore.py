"""The scale suite runs ``TestAnyCopy`` on S3 as well."""

import shutil
from pathlib import Path

import pytest

import agentlake
from agentlake.cli import main
from agentlake_engine.errors import NoStoreError, StoreDamagedError, StoreError
from agentlake_ingest.publish.targets import open_target
from tests.support.publishing import flip, keys_of, on_step, stop
from tests.support.syncing import column, contents, exchange, files_of, manifest_of, unlisted_files
from tests.support.transcripts import write_claude

OWN = {"prices.toml": '["claude-*"]\ninput = 1\noutput = 1\n', "views.sql": "CREATE VIEW v AS SELECT 1"}


@pytest.fixture
def url(tmp_path):
    return str(tmp_path / "published")


@pytest.fixture
def original(tmp_path, url):
    """With kept history, a forgotten session, an excluded project and files of its own."""
    store, projects = tmp_path / "original", tmp_path / "projects"
    store.mkdir()
    for name, text in {**OWN, "settings.json": "{}"}.items():
        (store / name).write_text(text)
    paths = [write_claude(projects, name, exchange(name), cwd=f"/srv/{name}") for name in ("kept", "gone", "private")]
    agentlake.sync(projects, store, user="ann", exclude_project="private")
    paths[0].unlink()
    agentlake.sync(store=store)
    agentlake.forget("gone", store)
    agentlake.publish(url, store)
    return store


class TestAnyCopy:
    def test_the_store_is_the_same_and_goes_on(self, original, url, tmp_path):
        store = tmp_path / "restored"
        assert set(agentlake.restore(url, store).own_files) == set(OWN)
        assert contents(store, ()) == contents(original, ())
        assert (agentlake.verify(store).ok, unlisted_files(store)) == (True, ["views.sql"])
        assert {name: (store / name).read_text() for name in OWN} == OWN
        assert "settings.json" not in keys_of(url)
        write_claude(tmp_path / "projects", "new", exchange("new"))
        agentlake.sync(store=store)
        (store / "views.sql").unlink()
        agentlake.publish(url, store)
        assert column(url, "SELECT session_id || user_name FROM sessions ORDER BY 1") == ["keptann", "newann"]
        assert agentlake.restore(url, tmp_path / "again").own_files == ("prices.toml",)

    def test_any_damage_leaves_nothing_and_force_mends_it(self, original, url, tmp_path):
        manifest = manifest_of(original)
        segment = manifest.table("core", "messages").segments[0]
        index = max(segment.index.files, key=lambda file: file.bytes)
        # The manifest comes first, since a sound one from S3 stays in the cache.
        for key in (f"manifests/{manifest.id}.json", segment.file.path, index.path, "own-files.msgpack.zst"):
            flip(url, key, b'"rows":4' if key.startswith("manifests") else None)
            with pytest.raises(StoreDamagedError, match="--force"):
                agentlake.restore(url, tmp_path / "restored")
            assert not (tmp_path / "restored").exists()
            assert agentlake.publish(url, original, force=True).copied_files == key.startswith(("data", "index"))
        agentlake.restore(url, tmp_path / "restored")

    def test_a_place_without_a_store_is_named(self, original, url, tmp_path):
        agentlake.publish(f"{url}-tables", original, layout="tables")
        for place, cause in ((f"{url}-tables", "holds tables"), (f"{url}-none", "no published snapshot")):
            with pytest.raises(NoStoreError, match=cause):
                agentlake.restore(place, tmp_path / "restored")


def test_a_folder_that_is_in_use_is_left_alone(original, url, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/prices.toml").write_text("# mine")
    for place in (original, tmp_path / "projects", Path(url), tmp_path / "mine"):
        before = files_of(place)
        with pytest.raises(StoreError, match=r"already holds|read-only|differs"):
            agentlake.restore(url, place)
        assert files_of(place) == before


def test_an_interrupted_restore_leaves_nothing_and_a_killed_one_is_taken_up(original, url, tmp_path):
    store, killed = tmp_path / "restored", tmp_path / "killed"

    def as_if_killed():
        shutil.copytree(store, killed)
        stop()

    with pytest.raises(KeyboardInterrupt):
        agentlake.restore(url, store, progress=on_step("Copying", as_if_killed))
    assert not store.exists()
    with pytest.raises(NoStoreError):
        agentlake.open(killed)
    agentlake.restore(url, killed)
    assert (agentlake.verify(killed).ok, contents(killed)) == (True, contents(original))


def test_a_repair_saves_a_damaged_copy(original, url, tmp_path, capsys):
    shutil.rmtree(tmp_path / "projects")
    with open_target(url) as target:
        target.delete(manifest_of(original).table("core", "tool_uses").segments[0].file.path)
    assert main(["restore", url, "--repair", "--store", str(tmp_path / "restored")]) == 0
    assert "sync projects=PATH" in capsys.readouterr().err
    assert contents(tmp_path / "restored") == contents(original)


def test_a_copy_of_the_first_release_is_restored_and_then_migrated(url, tmp_path):
    old = shutil.copytree(Path(__file__).parents[2] / "released/format-1-agents", tmp_path / "old")
    agentlake.publish(url, old)
    agentlake.restore(url, tmp_path / "restored")
    assert agentlake.forget("main", tmp_path / "restored") == agentlake.forget("main", old)
    assert contents(tmp_path / "restored") == contents(old)
