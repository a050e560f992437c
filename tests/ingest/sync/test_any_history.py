"""Any sequence of changes and syncs gives the tables and search hits of one fresh sync."""

import shutil
import tempfile
from itertools import count
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

import agentlake
import agentlake.lake  # Raises the recursion limit, which Hypothesis forbids once it runs.
from tests.support.syncing import SWARM_TABLES, contents, exchange, execute, rows, unlisted_files, write_swarm
from tests.support.transcripts import opencode_message, text, write_claude, write_opencode

WORDS = ["walrus", "otter", "検索"]
words = st.sampled_from(WORDS)
machines = st.sampled_from(["laptop", "desktop"])
sessions = st.sampled_from(["a", "b", "c"])
numbers = st.integers(0, 20)
#: Each takes a word and a number.
STATEMENTS = [
    "INSERT INTO notes (rowid, body) SELECT {1} - 10, '{0}' WHERE {1} - 10 NOT IN (SELECT rowid FROM notes)",
    "UPDATE notes SET body = '{0} again' WHERE rowid % 3 = {1} % 3",
    "UPDATE notes SET body = {1} WHERE body = '{0}'",
    "DELETE FROM notes WHERE rowid % 4 = {1} % 4",
    "DROP TABLE IF EXISTS extra; CREATE TABLE extra AS SELECT {1} AS column_{1}",
    "DROP TABLE IF EXISTS extra",
    "UPDATE session_logs SET content = replace(content, '{0}', 'scrubbed'), taskId = 't{1}'",
    "DELETE FROM session_logs WHERE rowid % 5 = {1} % 5",
]
SEARCHES = [
    "SELECT session_id, message_id FROM messages WHERE contains_tokens(search_text, ?)",
    "SELECT session_id, id FROM contains_tokens('parts', ?)",
    "SELECT session_id, message_id, round(_score, 3) FROM fts('messages', ?)",
    "SELECT body FROM swarm.notes WHERE contains_tokens(body::VARCHAR, ?)",
]


class Sources(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root, self.serial = Path(tempfile.mkdtemp()), count()
        self.store, self.swarm, self.opencode = (self.root / name for name in ("lake", "swarm.db", "opencode.db"))
        self.files, self.cleaned_up = {}, set()
        for folder in ("laptop", "desktop", "history"):
            write_claude(self.root / folder, folder, exchange(folder))
        execute(self.swarm, f"{SWARM_TABLES} CREATE TABLE notes (body TEXT); INSERT INTO notes VALUES ('otter')")
        write_opencode(self.opencode, "first", [opencode_message("first", "user", [text("walrus")])])
        self.sources = [self.root / "laptop", self.root / "desktop", self.swarm, self.opencode]

    def write(self, machine, session, records):
        if records and session not in self.cleaned_up:
            self.files[machine, session] = records
            write_claude(self.root / machine, session, records)

    def pick(self, number):
        return list(self.files.items())[number % len(self.files)]

    @rule(machine=machines, session=sessions, word=words, length=st.integers(1, 4), at=numbers)
    def append(self, machine, session, word, length, at):
        added = exchange(f"x{next(self.serial)}", word, at)[:length]
        self.write(machine, session, self.files.get((machine, session), []) + added)

    @precondition(lambda self: self.files)
    @rule(which=numbers, machine=machines, session=sessions, length=st.integers(1, 8))
    def copy_or_fork(self, which, machine, session, length):
        self.write(machine, session, self.pick(which)[1][:length])

    @precondition(lambda self: self.files)
    @rule(which=numbers, line=numbers, word=st.none() | words)
    def rewrite(self, which, line, word):
        (machine, session), records = self.pick(which)
        line %= len(records)
        instead = [{**exchange("any", word)[0], "uuid": records[line]["uuid"]}] if word else []
        self.write(machine, session, [*records[:line], *instead, *records[line + 1 :]])

    @precondition(lambda self: self.files)
    @rule(which=numbers)
    def clean_up(self, which):
        """The store keeps the session, so the fresh sync is given it in another folder."""
        (machine, session), _ = self.pick(which)
        self.sync_all()
        path = self.root / machine / "-srv-my-app" / f"{session}.jsonl"
        (self.root / "history" / machine / path.parent.name).mkdir(parents=True, exist_ok=True)
        path.rename(self.root / "history" / machine / path.parent.name / path.name)
        self.cleaned_up.add(session)
        del self.files[machine, session]

    @rule(statement=st.sampled_from(STATEMENTS), word=words, number=numbers)
    def change_database(self, statement, word, number):
        execute(self.swarm, statement.format(word, number))

    @rule(session=st.sampled_from(["a", "logged"]), word=words)
    def log(self, session, word):
        write_swarm(self.swarm, session, exchange(f"x{next(self.serial)}", word))

    @rule(word=words, other=words)
    def use_opencode(self, word, other):
        name = f"o{next(self.serial)}"
        write_opencode(self.opencode, name, [opencode_message(name, "user", [text(word)])])
        execute(self.opencode, f"UPDATE part SET data = replace(data, '{other}', 'edited')")

    @rule(which=numbers)
    def sync_one(self, which):
        agentlake.sync(self.sources[which % len(self.sources)], self.store)

    @rule()
    def sync_all(self):
        agentlake.sync(self.sources, self.store, index="notes.body")

    def teardown(self):
        try:
            self.sync_all()
            agentlake.sync(self.root / "history" / "-srv-my-app", self.store)
            fresh = self.root / "fresh"
            agentlake.sync([self.root / "history", *reversed(self.sources)], fresh, index="notes.body")
            assert contents(self.store) == contents(fresh)
            for query, word in zip(SEARCHES, WORDS * 2, strict=False):
                assert sorted(rows(self.store, query, word), key=repr) == sorted(rows(fresh, query, word), key=repr)
            assert unlisted_files(self.store) == []
        finally:
            shutil.rmtree(self.root)


TestSources = Sources.TestCase
TestSources.settings = settings(max_examples=6, stateful_step_count=30, phases=[Phase.generate])
