"""Archives, compressed files and joined transcripts give what their folder does."""

import gzip
import io
import shutil
import tarfile
import zipfile

import pytest
import zstandard

import agentlake
from agentlake_engine.errors import SourceError
from tests.support import transcripts as t
from tests.support.syncing import column, contents, exchange, rows, unlisted_files, value

COUNTED = """
    SELECT session_id, parent_session_id, (SELECT count(*) FROM messages m WHERE m.session_id = s.session_id),
        (SELECT sum(total_tokens) FROM token_usage u WHERE u.session_id = s.session_id)
    FROM sessions s ORDER BY 1
"""


@pytest.fixture
def folder(projects):
    t.write_claude(projects, "a", exchange("x"))
    t.write_claude(projects, "b", exchange("y"))
    t.write_claude_subagent(projects, "a", "a1", exchange("z"), agent_type="Explore")
    said = [t.codex_message("user", "hi"), t.codex_tokens(15, 15)]
    t.write_codex(projects, t.codex_id(1), said)
    t.write_codex(projects, t.codex_id(2), [t.codex_meta(t.codex_id(1)), *said], forked_from_id=t.codex_id(1))
    return projects


def pack(folder, path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for file in sorted(folder.rglob("*")):
                archive.write(file, file.relative_to(folder.parent))
        return path
    with tarfile.open(path, {".tgz": "w:gz", ".xz": "w:xz"}.get(path.suffix, "w")) as archive:
        archive.add(folder, folder.name)
    if path.suffix == ".zst":
        path.write_bytes(zstandard.compress(path.read_bytes()))
    return path


def tar_of(path, members):
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
            else:
                entry.size = len(content)
            archive.addfile(entry, None if entry.issym() else io.BytesIO(content))
    return path


@pytest.mark.parametrize("inside_a_folder", [False, True])
@pytest.mark.parametrize("name", ["all.zip", "all.tar", "all.tgz", "all.tar.xz", "all.tar.zst"])
def test_an_archive_gives_its_folder(folder, store, tmp_path, name, inside_a_folder):
    t.write_opencode(folder / "opencode.db", "o", [t.opencode_message("m", "user", [t.text("hi")])])
    agentlake.sync(folder, tmp_path / "plain")
    (tmp_path / "inbox").mkdir()
    archive = pack(folder, tmp_path / "inbox" / name)
    assert agentlake.sync(archive.parent if inside_a_folder else archive, store).sources[0].notices == ()
    assert (contents(store), unlisted_files(store)) == (contents(tmp_path / "plain"), [])
    assert not agentlake.sync(store=store).changed


def test_an_archive_is_followed_and_read_again_for_another_copy(folder, store, tmp_path):
    archive = pack(folder, tmp_path / "all.zip")
    agentlake.sync(archive, store)
    next(folder.rglob("b.jsonl")).unlink()
    t.write_claude(folder, "c", exchange("w"))
    assert agentlake.sync(pack(folder, archive), store).rows["sessions"] == 6
    t.write_claude(tmp_path / "other", "a", exchange("v", at=9))
    assert agentlake.sync(tmp_path / "other", store).warnings == ()
    assert value(store, "SELECT count(*) FROM messages WHERE session_id = 'a'") == 8


def test_compressed_transcripts_in_a_folder(folder, store, tmp_path):
    agentlake.sync(folder, tmp_path / "plain")
    for path in list(folder.rglob("*.jsonl")):
        path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    agentlake.sync(folder, store)
    assert contents(store) == contents(tmp_path / "plain")


@pytest.mark.parametrize("seam", [b"\n", b""], ids=["line ends", "no last line ends"])
@pytest.mark.parametrize("backwards", [False, True])
def test_joined_files_give_their_sessions(folder, store, tmp_path, seam, backwards):
    agentlake.sync(folder, tmp_path / "plain")
    files = sorted(folder.rglob("*.jsonl"), reverse=backwards)
    (tmp_path / "all.jsonl").write_bytes(seam.join(path.read_bytes().rstrip() for path in files))
    agentlake.sync(tmp_path / "all.jsonl", store)
    assert rows(store, COUNTED) == rows(tmp_path / "plain", COUNTED)


def test_a_transcript_with_another_appended(projects, store, tmp_path):
    own = t.write_claude(projects, "a", exchange("x"))
    agentlake.sync(projects, store)
    own.write_bytes(own.read_bytes() + t.write_claude(tmp_path / "other", "b", exchange("y")).read_bytes())
    assert agentlake.sync(projects, store).warnings == ()
    assert rows(store, COUNTED) == [("a", None, 4, 30), ("b", None, 4, 30)]


def test_members_that_lead_outside_are_named_and_nothing_is_written_there(store, tmp_path):
    data = t.jsonl(t.in_claude_session("s", exchange("x")))
    members = {"../../../../escaped.jsonl": data, "out": str(tmp_path), "out/s.jsonl": data, "inner.tar": b""}
    members["inner.tar"] = tar_of(tmp_path / "inner.tar", {"x.jsonl": data}).read_bytes()
    archive = tar_of(tmp_path / "odd.tar", {**members, f"{tmp_path}/absolute.jsonl": data})
    notices = "\n".join(each.message for each in agentlake.sync(archive, store).sources[0].notices)
    assert "leads out of it" in notices
    assert "an archive inside an archive" in notices
    assert (list(tmp_path.rglob("*.jsonl")), column(store, "SELECT session_id FROM sessions")) == ([], ["s"])


@pytest.mark.parametrize("name", ["all.zip", "all.tar", "all.tgz"])
@pytest.mark.parametrize("limit", ["max_archive_bytes", "max_archive_members"])
def test_an_archive_past_a_limit_is_refused_by_name(folder, store, tmp_path, monkeypatch, name, limit):
    monkeypatch.setenv(f"AGENTLAKE_{limit.upper()}", "3")
    with pytest.raises(SourceError, match=limit):
        agentlake.sync(pack(folder, tmp_path / name), store)


@pytest.mark.parametrize("name", ["all.zip", "all.tar", "all.tgz"])
def test_an_archive_that_was_cut_short_is_refused_and_its_sessions_stay(folder, store, tmp_path, name):
    archive = pack(folder, tmp_path / name)
    agentlake.sync(archive, store)
    before = contents(store)
    shutil.rmtree(folder)
    archive.write_bytes(archive.read_bytes()[: 3072 if name == "all.tar" else 600])
    with pytest.raises(SourceError, match="cannot read"):
        agentlake.sync(store=store)
    assert contents(store) == before
