"""Every place where Claude Code, Codex and opencode record usage, and how each is counted once."""

import pytest

import agentlake
from tests.ingest.formats.reading import counts, read
from tests.support import transcripts as t
from tests.support.syncing import column, rows, value

PARENT, CHILD = t.codex_id(10), t.codex_id(20)
TOTAL = "SELECT sum(total_tokens) FROM token_usage"


def step(kind, sent, output, **fields):
    return {"type": kind, "input_tokens": sent, "output_tokens": output, **fields}


def request(name, sent):
    return t.codex_line("token_usage_record", {"response_id": name, "usage": {"input_tokens": sent}})


def turn(number, words, total, last, at=0):
    return [*t.codex_turn(t.codex_id(number), at), t.codex_message("user", words, at), t.codex_tokens(total, last, at)]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([step("message", 30, 7)], [("main", 37)]),
        ([step("message", 10, 3), step("message", 20, 4)], [("main", 13), ("main", 24)]),
        ([step("message", 1, 1), step("message", 2, 2)], [("main", 37)]),
        ([step("message", 30, 7), step("advisor_message", 900, 9, model="wise")], [("main", 37), ("wise", 909)]),
        ([step("compaction", 500, 5), step("message", 30, 7)], [("main", 37), ("main", 505)]),
        ([step("message", 30, 1, model="first"), step("fallback_message", 30, 7)], [("first", 31), ("main", 37)]),
    ],
    ids=["one", "several", "not the whole", "advisor", "compaction", "fallback"],
)
def test_each_step_of_a_claude_response_counts_once_under_its_own_model(tmp_path, steps, expected):
    usage = {"input_tokens": 30, "output_tokens": 7, "iterations": steps}
    lines = [t.claude_assistant(uuid, uuid, response="m", model="main", tokens=usage) for uuid in "ab"]
    assert [(each.model, each.total_tokens) for each in read(t.write_claude(tmp_path, "s", lines)).usages] == expected


def test_a_relay_that_gives_every_response_one_id(store, projects):
    def exchange(name, sent):
        blocks = (t.claude_assistant(f"{name}{n}", "hi", response="msg_0", tokens=(sent, n)) for n in (1, 5))
        return [t.claude_user(f"{name}0", "go on"), *blocks]

    t.write_claude(projects, "one", [*exchange("a", 100), *exchange("b", 200), *exchange("c", 200)])
    t.write_claude(projects, "two", exchange("d", 300))
    agentlake.sync(projects, store)
    assert column(store, "SELECT total_tokens FROM token_usage ORDER BY 1") == [105, 205, 205, 305]


def test_a_result_between_the_lines_of_one_response_does_not_split_it(tmp_path):
    first, last = (t.claude_assistant(f"a{n}", "hi", response="m", tokens=(10, n), requestId="r") for n in (1, 9))
    result = t.claude_user("r", [t.tool_result("c", "")])
    assert read(t.write_claude(tmp_path, "s", [first, result, last])).tokens == 19


def test_what_a_response_was_priced_by(store, projects):
    plain = {"input_tokens": 1_000_000, "output_tokens": 0}
    store.mkdir()
    (store / "prices.toml").write_text("[ours]\ninput = 2\noutput = 4\n")
    records = [
        t.claude_assistant("a", "", model="claude-opus-4-8", tokens=plain, costUSD=99),
        t.claude_assistant("b", "", model="claude-opus-4-8", tokens={**plain, "speed": "fast"}),
        t.claude_assistant("c", "", model="ours", tokens=plain),
        t.claude_assistant("d", "", model="unheard-of", tokens=plain, costUSD=0.5),
        t.claude_assistant("e", "", model="unheard-of", tokens=plain),
    ]
    t.write_claude(projects, "s", records)
    agentlake.sync(projects, store)
    standard, fast, *others = rows(store, "SELECT cost_source, cost_usd FROM token_usage ORDER BY message_id")
    assert (standard[0], fast[0], standard[1] < fast[1] < 99) == ("list", "list", True)
    assert others == [("override", 2), ("recorded", 0.5), (None, None)]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([request("a", 10), t.codex_tokens(10, 10)], [10]),
        ([t.codex_tokens(10, 10), request("a", 10)], [10]),
        ([request("a", 10), request("a", 10), request("b", 10)], [10, 10]),
        ([request("a", 10), t.codex_tokens(10, 10), request("b", 700), t.codex_tokens(10, 0)], [10, 700]),
        ([request("a", 700), t.codex_line("compacted", {}), request("b", 5), t.codex_tokens(5, 5)], [700, 5]),
        ([t.codex_tokens(*each) for each in ((10, 10), (900, 4), (10, 10), (900, 4))], [10, 4]),
    ],
    ids=["record first", "event first", "records alone", "compaction", "after a compaction", "two counters"],
)
def test_a_codex_request_counts_once_whatever_tells_of_it(tmp_path, records, expected):
    assert [each.total_tokens for each in read(t.write_codex(tmp_path, PARENT, records)).usages] == expected


def test_codex_names_the_tier_and_the_searches_of_a_request(tmp_path):
    records = [
        t.codex_event("thread_settings_applied", thread_settings={"model": "m", "service_tier": "priority"}),
        *(t.codex_item("web_search_call", action={"type": kind}) for kind in ("search", "open_page")),
        t.codex_tokens(10, 10),
    ]
    [usage] = read(t.write_codex(tmp_path, PARENT, records)).usages
    assert (usage.model, usage.service_tier, usage.web_searches) == ("m", "priority", 1)


@pytest.mark.parametrize("synced_between", [False, True])
def test_a_reverted_codex_thread_goes_on_in_a_second_file(store, projects, synced_between):
    t.write_codex(projects, PARENT, [*turn(11, "kept", 10, 10, at=1), *turn(12, "undone", 30, 20, at=2)])
    if synced_between:
        agentlake.sync(projects, store)
    later = {"suffix": f"_{t.codex_id(13)}.jsonl", "history_base": {"thread_id": PARENT}}
    t.write_codex(projects, PARENT, turn(14, "instead", 50, 40, at=4), at=3, **later)
    assert agentlake.sync(projects, store).warnings == ()
    assert column(store, "SELECT prompt FROM turns ORDER BY turn") == ["kept", "undone", "instead"]
    assert rows(store, f"SELECT parent_session_id, ({TOTAL}) FROM sessions") == [(None, 70)]


def test_a_replayed_turn_with_a_random_id_is_still_the_parents(store, projects):
    first = [t.codex_event("task_started", turn_id="f" * 8 + "-0000-4000-8000-" + "0" * 12), *turn(0, "a", 9, 9)[1:]]
    t.write_codex(projects, PARENT, first)
    t.write_codex(projects, CHILD, [t.codex_meta(PARENT), *first, *turn(21, "b", 11, 2)], at=9, forked_from_id=PARENT)
    agentlake.sync(projects, store)
    assert rows(store, "SELECT turns, total_tokens FROM session_stats ORDER BY session_id") == [(1, 9), (1, 2)]


def test_a_subagent_that_says_where_its_own_records_begin(store, projects):
    t.write_codex(projects, PARENT, turn(11, "a", 9, 9))
    records = [t.codex_tokens(9, 9), *turn(21, "b", 11, 2)]
    meta = {"parent_thread_id": PARENT, "subagent_history_start_ordinal": 2}
    t.write_codex(projects, CHILD, [{**each, "ordinal": n} for n, each in enumerate(records, 1)], at=9, **meta)
    agentlake.sync(projects, store)
    assert column(store, "SELECT total_tokens FROM session_stats ORDER BY session_id") == [9, 2]


def test_an_opencode_message_of_several_steps_has_only_the_last_ones_tokens(tmp_path):
    steps = [{"type": "step-finish", "tokens": t.opencode_tokens(sent, 1), "cost": 0.25} for sent in (10, 10, 30)]
    message = t.opencode_message("m", "assistant", steps, tokens=steps[-1]["tokens"], cost=0.75)
    usages = read(t.write_opencode(tmp_path / "opencode.db", "s", [message])).usages
    assert [(each.total_tokens, each.recorded_cost) for each in usages] == [(11, 0.25), (11, 0.25), (31, 0.25)]


def test_an_opencode_compaction_has_its_own_tokens(tmp_path):
    message = t.opencode_message("m", "compaction", [], summary="so far", tokens=t.opencode_tokens(900, 9))
    [usage] = read(t.write_opencode(tmp_path / "opencode.db", "s", [message], 2)).usages
    assert counts(usage) == (900, 0, 0, 9, 0)


def test_sessions_that_opencode_left_as_files_count_once_beside_its_database(store, projects):
    def answer(name, sent):
        return t.opencode_message(name, "assistant", [t.text(name)], at=sent, tokens=t.opencode_tokens(sent, 0))

    t.write_opencode_files(projects, "ses_left", [answer("msg_a", 1)])
    t.write_opencode_files(projects, "ses_moved", [answer("msg_b", 20)])
    t.write_opencode(projects / "opencode.db", "ses_moved", [answer("msg_b", 20), answer("msg_c", 300)])
    assert agentlake.sync(projects, store).warnings == ()
    assert (value(store, TOTAL), column(store, "SELECT DISTINCT source_agent FROM sessions")) == (321, ["opencode"])


@pytest.mark.parametrize(("name", "version"), [("kilo.db", "0.0.0"), ("copy.db", "7.7.9")])
def test_kilo_is_known_by_its_file_or_its_release(tmp_path, name, version):
    t.write_opencode(tmp_path / name, "a", [], version=version)
    path = t.write_opencode(tmp_path / name, "b", [], version=version, parent_id="a", agent="explore")
    assert [session.source_agent for session in read(path).sessions] == ["kilo", "kilo/explore"]
