import json
import shutil
import subprocess
import sys
import threading

import pytest
from filelock import FileLock

import agentlake
from agentlake.cli import main
from agentlake_engine.search.encoder import Encoder
from agentlake_engine.search.vectors import KEY, read_vectors
from agentlake_engine.store.folder import Store
from agentlake_ingest.embed import choice, texts
from tests.support.models import TOPICS, write_model
from tests.support.servers import eventually
from tests.support.transcripts import claude_user, write_claude

SAID = {"zoo": "Feed the walrus.", "ops": "Time to deploy.", "bank": "Send the invoice."}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def say(tmp_path):
    def say(session, *said):
        write_claude(
            tmp_path / "projects", session, [claude_user(f"{session}{n}", each, n) for n, each in enumerate(said)]
        )

    for session, text in SAID.items():
        say(session, text)
    return say


@pytest.fixture
def sync(tmp_path, say):
    return lambda **options: agentlake.sync(tmp_path / "projects", tmp_path / "lake", **options)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def encoded(monkeypatch):
    """Every text that a model is run on, but for the trial of a new model."""
    seen, real = [], Encoder.text

    def text(self, text):
        seen.extend([text] * (text != "A first try."))
        return real(self, text)

    monkeypatch.setattr(Encoder, "text", text)
    return seen


def nearest(store, query):
    """The sessions that are about it, and the query's warnings."""
    with agentlake.open(store) as lake:
        result = lake.sql("SELECT DISTINCT session_id FROM semantic('messages', ?) WHERE _score > 0.9", [query])
        return {session for (session,) in result.fetchall()}, result.warnings


def keys_on_disk(root):
    store = Store(root)
    files = (store.describe(f"data/{path.name}") for path in root.glob("data/*.vectors"))
    return {key for file in files for key in read_vectors(store, file)[KEY].to_pylist()}


def test_it_is_remembered_and_no_text_is_embedded_twice(sync, say, store, model, encoded):
    assert sync(embed=model).embedded == 3
    assert not sync().changed and not sync(embed=model).changed
    # Enough syncs for segments to be merged, and then one that rewrites a message.
    for number in range(5):
        say(f"later{number}", SAID["zoo"], f"Login {number} is broken.")
        assert sync().embedded == 1
    say("ops", "Too sluggish.")
    report = sync()
    assert sorted(encoded) == sorted({*encoded}) and len(encoded) == 9
    assert nearest(store, "seal") == ({"zoo", *(f"later{number}" for number in range(5))}, ())
    assert nearest(store, "latency")[0] == {"ops"}
    status = agentlake.open(store).status()
    assert (status.snapshot, status.embedding.embedded, status.embedding.unembedded) == (report.snapshot, 13, 0)


def test_an_interrupted_embedding_keeps_the_snapshot_and_its_work(sync, store, model):
    def interrupt(step, done, total):
        if step == texts.STEP and done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sync(embed=model, progress=interrupt)
    with agentlake.open(store) as lake:
        assert all(lake.search(text, mode="meaning").hits[0].session_id == key for key, text in SAID.items())
        [warning] = lake.search("seal", mode="meaning").warnings
    assert "some sessions are not embedded yet" in warning and "misses 1 of" in warning
    assert sync().embedded == 1
    assert nearest(store, "payment") == ({"bank"}, ())


def test_other_writers_go_on_meanwhile(sync, say, store, model, encoded, monkeypatch):
    monkeypatch.setattr(texts, "COMMIT_SECONDS", (0, 0))

    def meanwhile(step, done, total):
        if step == texts.STEP and done == 1:
            say("later", "Reset my password.")
            report = sync()
            assert (report.sessions_changed, report.embedded, report.unembedded) == (1, 0, 4)
            agentlake.forget("zoo", store)
        elif step == texts.STEP and done == 3:
            assert agentlake.open(store).status().embedding.embedded >= 1

    assert sync(embed=model, progress=meanwhile).unembedded == 0
    assert len(encoded) == 4 and len(keys_on_disk(store)) == 3
    assert [nearest(store, query)[0] for query in ("seal", "login", "ship")] == [set(), {"later"}, {"ops"}]


def test_vectors_go_with_their_text_even_without_the_extra(sync, say, store, model):
    sync(embed=model)
    before = keys_on_disk(store)
    assert without_the_extra("forget", "zoo", "--store", store).returncode == 0
    assert len(before - keys_on_disk(store)) == 1 and nearest(store, "ship") == ({"ops"}, ())
    say("bank", "[scrubbed]")
    later = without_the_extra("sync", "--store", store)
    assert later.returncode == 0 and "not embedded yet" in later.stderr and "agentlake[meaning]" in later.stderr
    assert len(before & keys_on_disk(store)) == 1
    refused = without_the_extra("search", "ship", "--mode", "meaning", "--store", store)
    assert refused.returncode == 2 and "agentlake[meaning]" in refused.stderr


def test_a_redacted_text_loses_its_vectors_and_is_embedded_as_it_now_reads(sync, say, store, model, encoded):
    secret = "Xk3vQ9mZ7pLw2RtY8bNc"
    sync(embed=model)
    others = keys_on_disk(store)
    say("leak", f"The login is DB_PASSWORD={secret} today.")
    sync()
    [leaked] = keys_on_disk(store) - others
    assert sync(redact=True).embedded == 1 and secret not in encoded[-1]
    assert others < keys_on_disk(store) and leaked not in keys_on_disk(store)
    assert nearest(store, "credentials") == ({"leak"}, ())


def without_the_extra(*arguments):
    missing = dict.fromkeys(("onnxruntime", "tokenizers", "numkong", "huggingface_hub", "numpy"))
    code = f"import sys; sys.modules.update({missing}); from agentlake.cli import main; sys.exit(main(sys.argv[1:]))"
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_another_model_replaces_the_first_and_no_embed_deletes_it(sync, store, model, tmp_path):
    sync(embed=model)
    other = write_model(tmp_path / "other", [("walrus", "invoice"), *TOPICS[1:2]])
    assert main(["sync", "--embed-model", str(other), "--store", str(store)]) == 0
    assert nearest(store, "walrus") == ({"zoo", "bank"}, ())
    assert (len(keys_on_disk(store)), len([*store.glob("meta/*.onnx")])) == (3, 1)
    assert main(["sync", "--no-embed", "--store", str(store)]) == 0
    assert not [*store.glob("data/*.vectors"), *store.glob("meta/*.onnx")]
    with pytest.raises(agentlake.UsageError, match="no embeddings"):
        nearest(store, "walrus")


def test_a_copy_needs_neither_the_models_folder_nor_a_download(sync, store, tmp_path, encoded):
    sync(embed=write_model(tmp_path / "gone"))
    shutil.rmtree(tmp_path / "gone")
    agentlake.publish(tmp_path / "copy", store)
    agentlake.restore(tmp_path / "copy", tmp_path / "restored")
    assert nearest(tmp_path / "copy", "seal") == nearest(tmp_path / "restored", "seal") == ({"zoo"}, ())
    assert agentlake.sync(store=tmp_path / "restored", embed=True).embedded == 0 and len(encoded) == 3


@pytest.mark.parametrize(("files", "again"), [("data/*.vectors", 3), ("meta/*.onnx", 0)])
@pytest.mark.parametrize("mend", ["repair", "sync"])
def test_damage_is_found_and_mended(sync, store, model, encoded, files, again, mend):
    sync(embed=model)
    [path] = store.glob(files)
    path.write_bytes(bytes(path.stat().st_size))
    assert "for search by meaning" in agentlake.verify(store).damage[0]
    with pytest.raises(agentlake.Error, match="checksum"):
        nearest(store, "seal")
    assert agentlake.verify(store, repair=True).ok if mend == "repair" else sync().unembedded == 0
    assert agentlake.verify(store).ok and nearest(store, "seal") == ({"zoo"}, ()) and len(encoded) == 3 + again


def test_a_repair_says_if_the_model_cannot_be_had_again(sync, store, tmp_path):
    sync(embed=write_model(tmp_path / "gone"))
    shutil.rmtree(tmp_path / "gone")
    next(store.glob("meta/*.onnx")).unlink()
    [lost] = agentlake.verify(store, repair=True).lost
    assert "search by meaning" in lost and "gone" in lost


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.onnx", None, "has no ONNX file"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("model.onnx", "version https://git-lfs.github.com/spec/v1", "cannot be used"),
        ("tokenizer.json", "{", "cannot be used"),
        ("1_Pooling/config.json", json.dumps({"pooling_mode_max_tokens": True}), "pooling_mode_max_tokens"),
    ],
)
def test_a_bad_model_is_refused_and_does_not_hold_back_the_snapshot(sync, store, tmp_path, name, content, cause):
    path = write_model(tmp_path / "bad") / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(content) if content else path.unlink()
    with pytest.raises(agentlake.UsageError, match=f"the snapshot is ready, but .*{cause}"):
        sync(embed=tmp_path / "bad")
    with agentlake.open(store) as lake:
        assert lake.search("walrus").total == 1 and lake.status().embedding is None


def test_a_watcher_syncs_while_it_embeds(tmp_path, say, store, model, monkeypatch):
    held, real = threading.Event(), Encoder.text
    monkeypatch.setattr(
        Encoder, "text", lambda self, text: (text not in SAID.values() or held.wait(60)) and real(self, text)
    )
    reports = agentlake.watch(tmp_path / "projects", store, embed=model)
    try:
        assert next(reports).unembedded == 3
        say("later", "Reset my password.")
        assert (next(reports).unembedded, held.set()) == (4, None)
        eventually(lambda: nearest(store, "login") == ({"later"}, ()))
    finally:
        held.set()
        reports.close()
    with FileLock(store / choice.LOCK, timeout=0):
        assert agentlake.verify(store).ok
