import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import counts, read
from tests.ingest.formats.specimens.droid import MORE, line, records, write_session
from tests.support import transcripts as t
from tests.support.syncing import rows

FIRST = records(c.Turn())


def test_the_total_follows_its_own_file_and_belongs_to_no_turn(projects, store):
    assert list(map(counts, read(write_session(projects, "s", FIRST)).usages)) == [(12, 8, 0, 7, 3)]
    agentlake.sync(projects, store)
    settings = projects / "s.settings.json"
    settings.write_text(settings.read_text().replace("12", "112"))
    agentlake.sync(store=store)
    assert rows(store, "SELECT total_tokens, turn FROM token_usage") == [(130, None)]
    assert rows(store, "SELECT title, usage_coverage FROM session_stats") == [("Repairs", "totals")]


def test_without_its_settings_usage_is_unknown(projects, store):
    write_session(projects, "s", FIRST)
    (projects / "s.settings.json").write_text("{")
    [notice] = agentlake.sync(projects, store).sources[0].notices
    assert notice.message == "s.settings.json was not read: not valid JSON"
    assert rows(store, "SELECT total_tokens, usage_coverage FROM session_stats") == [(None, "not_recorded")]


def test_a_fork_a_subagent_and_what_the_harness_says(projects, store):
    context = line("x", t.iso(9), "user", "Today is Monday.", visibility="llm_only")
    write_session(projects, "z", [*FIRST, context, *MORE])
    write_session(projects, "a", FIRST + records(c.Turn(1, "<system-reminder>Hi</system-reminder>\nagain")), parent="z")
    write_session(projects, "b", records(c.Turn(2)), callingSessionId="z")
    agentlake.sync(projects, store)
    assert rows(store, "SELECT session_id, kind, calls FROM session_stats ORDER BY 1") == [
        ("a", "fork", 4),
        ("b", "subagent", 4),
        ("z", "main", 4),
    ]
    assert rows(store, "SELECT session_id, prompt FROM turns ORDER BY 1") == [("a", "again"), ("z", c.PROMPT)]
    events = rows(store, "SELECT kind, detail FROM session_events ORDER BY 1")
    assert events == [("api_error", "No subscription"), ("compaction", None)]


def test_the_total_of_two_models_is_neither_ones(tmp_path):
    answers = [line(model, t.iso(), "assistant", "Yes", modelId=model) for model in ("gpt-5", "claude-opus-4-6")]
    assert [usage.model for usage in read(write_session(tmp_path, "s", answers)).usages] == [None]
