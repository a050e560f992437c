"""What becomes of stored messages when their transcript comes back with less."""

import pytest

import agentlake
from agentlake_engine.errors import NotFoundError
from tests.support import transcripts as t
from tests.support.syncing import column, contents, execute, traces_of, value

SESSION = t.codex_id(1)
SAID = "SELECT search_text FROM messages WHERE search_text IS NOT NULL ORDER BY seq"
WORDS = [f"word{n}x" for n in range(10)]


@pytest.fixture(params=["claude", "codex"])
def write(request, projects):
    """Writes the session with one prompt for each word. Claude's messages have ids, and Codex's only line numbers."""

    def written(words, folder=projects):
        times = [WORDS.index(word) if word in WORDS else 100 + ord(word[0]) for word in words]
        if request.param == "codex":
            return t.write_codex(folder, SESSION, list(map(t.codex_message, ["user"] * len(words), words, times)))
        return t.write_claude(folder, SESSION, list(map(t.claude_user, [f"u{at}" for at in times], words, times)))

    return written


@pytest.fixture
def path(write, projects, store):
    path = write(WORDS)
    agentlake.sync(projects, store)
    return path


def synced(store, **options):
    return "\n".join(agentlake.sync(store=store, **options).warnings)


@pytest.mark.parametrize(
    ("words", "kept"),
    [(WORDS[:3], 7), (["anew"], 10), ([*WORDS[:3], "after", "backup"], 7)],
    ids=["older backup", "begun again", "backup that went on"],
)
def test_a_transcript_that_comes_back_with_less_keeps_its_messages(write, path, store, words, kept):
    write(words)
    assert f"kept {kept} messages of session {SESSION}" in synced(store)
    new = [word for word in words if word not in WORDS]
    assert column(store, SAID) == [*WORDS, *new]
    assert value(store, "SELECT count(*) = count(DISTINCT message_id) AND count(*) = max(seq) FROM messages")
    write([*words, "more"])
    report = agentlake.sync(store=store)
    assert (report.warnings, column(store, SAID)) == ((), [*WORDS, *new, "more"])
    assert f"--drop-kept {SESSION}" in report.sources[0].notices[0].message


@pytest.mark.parametrize("start", [0, 0.55], ids=["all", "tail"])
def test_zeros_from_a_crash_cost_nothing(path, store, start):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * start)].ljust(len(data), b"\0"))
    assert "kept" in synced(store)
    assert column(store, SAID) == WORDS


def test_lines_that_became_unreadable_in_the_middle_are_kept(path, store):
    path.write_bytes(path.read_bytes().replace(b'word4x"', b"\0" * 7))
    assert "kept 1 message " in synced(store)
    assert column(store, SAID) == WORDS


def test_a_transcript_that_is_whole_again_is_as_if_nothing_had_happened(write, path, store):
    before = contents(store)
    for words in (WORDS[:3], WORDS):
        write(words)
        report = agentlake.sync(store=store)
    assert (contents(store), report.sources[0].notices) == (before, ())


def test_lines_taken_from_the_middle_leave_every_file(write, path, store):
    write([*WORDS[:4], *WORDS[5:9]])
    said = synced(store)
    assert "dropped 2 messages" in said
    assert "--keep-removed" in said
    assert (column(store, SAID), traces_of(store, "word4x")) == ([*WORDS[:4], *WORDS[5:9]], [])


@pytest.mark.parametrize("word", [WORDS[0], WORDS[4], WORDS[-1]])
def test_an_edited_line_leaves_every_file(path, store, word):
    path.write_bytes(path.read_bytes().replace(word.encode(), b"scrubbed"))
    assert "edits to 1 message " in synced(store)
    assert (column(store, SAID), traces_of(store, word)) == ([each.replace(word, "scrubbed") for each in WORDS], [])


def test_either_outcome_can_be_chosen(write, path, store):
    left = [*WORDS[:4], *WORDS[5:]]
    write(left)
    assert "kept 1 message " in synced(store, keep_removed=True)
    assert column(store, SAID) == WORDS
    with pytest.raises(NotFoundError):
        synced(store, drop_kept="unknown")
    assert "dropped 1 message " in synced(store, drop_kept=SESSION)
    assert (column(store, SAID), traces_of(store, "word4x")) == (left, [])


def test_scrubbing_goes_on_beside_kept_messages(write, path, store):
    for words in (["after", "backup", "cut"], ["after", "cut"]):
        write(words)
        synced(store)
    assert column(store, SAID) == [*WORDS, "after", "cut"]


def test_one_of_two_copies_is_cut_short(write, path, store, tmp_path):
    write([*WORDS[:3], "other"], tmp_path / "desktop")
    agentlake.sync(tmp_path / "desktop", store)
    write(WORDS[:3])
    assert "kept 7 messages" in synced(store)
    assert column(store, SAID) == [*WORDS, "other"]


def test_bookkeeping_that_two_transcripts_share_is_nothing_in_common(projects, store):
    mode = {"type": "permission-mode", "permissionMode": "default"}
    for uuid, at in (("first", 0), ("second", 50)):
        t.write_claude(projects, "s", [t.claude_user(uuid, uuid, at), mode])
        agentlake.sync(projects, store)
    assert column(store, SAID) == ["first", "second"]


@pytest.mark.parametrize("undone", ["m0", "m1"])
def test_work_that_an_undo_deleted_was_still_paid_for(store, tmp_path, undone):
    tokens = t.opencode_tokens()
    messages = [t.opencode_message(f"m{n}", "assistant", [t.text("done")], at=n, tokens=tokens) for n in range(2)]
    path = t.write_opencode(tmp_path / "opencode.db", "s", messages)
    agentlake.sync(path, store)
    execute(path, f"DELETE FROM message WHERE id = '{undone}'; DELETE FROM part WHERE message_id = '{undone}'")
    assert "kept 1 message " in synced(store)
    assert value(store, "SELECT sum(total_tokens) FROM token_usage") == 30


def test_an_upgraded_database_replaces_its_results(store, tmp_path):
    messages = [t.opencode_message("m", "assistant", [t.opencode_tool("c1", output="once")])]
    for generation in (1, 2):
        report = agentlake.sync(t.write_opencode(tmp_path / "opencode.db", "s", messages, generation), store)
    assert (report.warnings, value(store, "SELECT count(*) FROM parts WHERE type = 'tool_result'")) == ((), 1)
