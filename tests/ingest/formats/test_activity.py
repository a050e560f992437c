"""Events, edits and git activity, as the first three agents record them."""

import pytest

import agentlake
from agentlake_ingest.formats.commands import git_actions, program_of
from agentlake_ingest.formats.records import FileEdit, GitEvent, SessionEvent
from tests.ingest.formats.reading import read
from tests.support import transcripts as t
from tests.support.syncing import column, execute, rows

SESSION = t.codex_id(1)
PUSHED = "To github.com:acme/app.git\n   1a2b3c4..5d6e7f8  fix -> fix\n ! [rejected]  old -> old"


def facts(path, kind, *names):
    return [tuple(getattr(fact, name) for name in names) for fact in read(path).activity if isinstance(fact, kind)]


def edits(path):
    return facts(path, FileEdit, "path", "op", "lines_added", "lines_removed")


def claude_call(name, tool, params, output="", error=False, **fields):
    call = t.claude_assistant(f"a{name}", [t.tool_use(name, tool, **params)])
    return call, t.claude_user(f"r{name}", [t.tool_result(name, output, error)], **fields)


@pytest.mark.parametrize(
    ("command", "program"),
    [("cd app && CI=1 npm test", "npm"), ("bash -lc 'sudo /usr/bin/make all'", "make"), ("(time go vet)", "go")],
)
def test_the_program_is_the_first_word_that_is_not_preparation(command, program):
    assert program_of(command) == program


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("git -C app commit -m a", "[fix (root-commit) 1a2b3c4] a", [("commit", "fix", "1a2b3c4", None)]),
        ("git commit -qm a", "", [("commit", None, None, None)]),
        ("git commit -qm a", "nothing to commit", []),
        ("cat log", "[fix 1a2b3c4] a", []),
        ("git rebase --continue", "[detached HEAD 1a2b3c4] a", []),
        ("cat > a.sh <<EOF\ngit commit -q\nEOF", "", []),
        ("git push", PUSHED, [("push", "fix", None, None)]),
        ("git push --dry-run", PUSHED, []),
        ("git push", PUSHED.replace("github.com:acme", "/srv"), []),
        (
            "gh pr create",
            "https://example.com/a/pull/7",
            [("pull_request", None, None, "https://example.com/a/pull/7")],
        ),
        ("gh pr create", "a request already exists:\nhttps://example.com/a/pull/7", []),
        ("gh pr view", "https://example.com/a/pull/7", []),
    ],
)
def test_git_activity_is_asked_for_and_shown(command, output, expected):
    found = git_actions(command, output, succeeded=True)
    assert [(each.kind, each.branch, each.sha, each.url) for each in found] == expected


def test_a_commit_that_only_a_later_poll_prints_belongs_to_its_call(tmp_path):
    records = [
        t.codex_call("c", cmd="git commit -m a"),
        t.codex_output("c", "Wall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\n"),
        t.codex_call("poll", "write_stdin", session_id=7),
        t.codex_output("poll", "[main 1a2b3c4] a", exit_code=0),
    ]
    assert facts(t.write_codex(tmp_path, SESSION, records), GitEvent, "call_id", "sha") == [("c", "1a2b3c4")]


def test_claudes_edits(tmp_path):
    change = {"old_string": "a\nb\nc", "new_string": "a\nB\nB\nc"}
    patch = {"structuredPatch": [{"lines": [" a", "-b", "+B", "-b", "+B"]}]}
    records = [
        *claude_call("1", "Edit", {"file_path": "/a", **change}, toolUseResult=patch),
        *claude_call("2", "Edit", {"file_path": "/b", **change}),
        *claude_call("3", "Edit", {"file_path": "/c", **change}, "String to replace not found", error=True),
        *claude_call("4", "Write", {"file_path": "/d", "content": "x\ny"}, "File created successfully"),
        *claude_call("5", "Write", {"file_path": "/e", "content": "x\n"}),
    ]
    assert edits(t.write_claude(tmp_path, "s", records)) == [
        ("/a", "update", 2, 2),
        ("/b", "update", 2, 1),
        ("/d", "add", 2, 0),
        ("/e", "update", 1, None),
    ]


@pytest.mark.parametrize(("recorded", "removed"), [(False, None), (True, 2)])
def test_codexs_event_knows_more_than_its_patch(tmp_path, recorded, removed):
    patch = "*** Begin Patch\n*** Add File: a\n+x\n*** Delete File: b\n*** End Patch"
    changes = {"a": {"type": "add", "content": "x\n"}, "b": {"type": "delete", "content": "y\nz\n"}}
    records = [
        t.codex_item("custom_tool_call", call_id="c", name="apply_patch", input=patch),
        *[t.codex_event("patch_apply_end", call_id="c", changes=changes)] * recorded,
        t.codex_output("c", "Success. Updated the following files:"),
    ]
    expected = [(f"{t.PROJECT}/a", "add", 1, 0), (f"{t.PROJECT}/b", "delete", 0, removed)]
    assert edits(t.write_codex(tmp_path, SESSION, records)) == expected


def test_events(tmp_path):
    claude = [
        {"type": "system", "subtype": "api_error", "error": {"status": 529}, "timestamp": t.iso()},
        t.claude_assistant("e", "Try later", model="<synthetic>", isApiErrorMessage=True, apiErrorStatus=429),
        {"type": "system", "subtype": "compact_boundary"},
        *claude_call("1", "Bash", {}, "The user doesn't want to proceed", error=True),
        t.claude_user("i", "[Request interrupted by user for tool use]"),
        t.claude_assistant("m", "hi", model="another"),
    ]
    codex = [
        t.codex_event("error", message="broken"),
        t.codex_event("task_complete", error={"message": "broken"}),
        t.codex_line("compacted", {}),
        t.codex_event("context_compacted"),
        t.codex_event("turn_aborted", reason="interrupted"),
    ]
    errors = [{"name": "APIError", "data": {"statusCode": 429}}, {"name": "MessageAbortedError"}]
    opencode = [t.opencode_message(each["name"], "assistant", [], error=each) for each in errors]
    paths = (
        t.write_claude(tmp_path, "s", claude),
        t.write_codex(tmp_path, SESSION, codex),
        t.write_opencode(tmp_path / "opencode.db", "s", opencode),
    )
    assert [" ".join(kind for (kind,) in facts(path, SessionEvent, "kind")) for path in paths] == [
        "api_error rate_limit compaction permission_denied interruption model_change",
        "api_error compaction interruption",
        "rate_limit interruption",
    ]


def test_a_resumed_session_adds_only_its_own_work_to_the_totals(store, projects):
    def work(name):
        write = claude_call(name, "Write", {"file_path": f"/{name}", "content": "x\n"}, "File created")
        return [t.claude_user(f"u{name}", name), *write, *claude_call(f"{name}!", "Bash", {}, "broken", error=True)]

    t.write_claude(projects, "first", work("a"))
    t.write_claude(projects, "resumed", [*work("a"), *work("b"), *work("c")])
    agentlake.sync(projects, store)
    totals = "SELECT turns, calls, failures, total_tokens, lines_added FROM session_stats ORDER BY session_id"
    assert rows(store, totals) == [(1, 2, 1, 30, 1), (2, 4, 2, 60, 2)]
    assert rows(store, "SELECT prompt, turn, calls FROM turns ORDER BY 1") == [("a", 1, 2), ("b", 1, 2), ("c", 2, 2)]


@pytest.mark.parametrize(("generation", "table"), [(1, "session"), (2, "session_v2")])
def test_an_opencode_session_is_in_the_repository_of_its_project(store, projects, generation, table):
    path = t.write_opencode(
        projects / "opencode.db", "s", [t.opencode_message("m", "user", [t.text("hi")])], generation
    )
    execute(path, f"ALTER TABLE {table} ADD project_id DEFAULT 'p'; CREATE TABLE project AS SELECT 'p' id, '' worktree")
    for worktree, repo in (("/", t.PROJECT), ("/srv/main", "/srv/main")):
        execute(path, f"UPDATE project SET worktree = '{worktree}'")
        agentlake.sync(projects, store)
        assert column(store, "SELECT repo FROM sessions") == [repo]
