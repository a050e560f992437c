"""Any sequence of changes and syncs gives what one fresh sync does, and loses nothing without a word."""

import re
import shutil
import tempfile
from itertools import count
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

import agentlake
import agentlake.lake  # Raises the recursion limit, which Hypothesis forbids once it runs.
from agentlake_ingest.formats import registry
from tests.support import transcripts as t
from tests.support.databases import enlarged
from tests.support.syncing import (
    SWARM_TABLES,
    column,
    contents,
    exchange,
    execute,
    manifest_of,
    rows,
    unlisted_files,
    write_swarm,
)
from tests.support.transcripts import opencode_message, text, write_claude, write_opencode

WORDS = ["walrus", "otter", "検索"]
words = st.sampled_from(WORDS)
machines = st.sampled_from(["laptop", "desktop"])
sessions = st.sampled_from(["a", "b", "c"])
agents = st.sampled_from(["claude", "codex"])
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
    "DELETE FROM agent_tasks WHERE id = 't{1}'; INSERT INTO agent_tasks VALUES ('t{1}', '{0}')",
    "VACUUM",
    "PRAGMA journal_mode = WAL",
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
        self.sources = [self.root / "laptop", self.root / "desktop", enlarged(self.swarm), enlarged(self.opencode)]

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
        agentlake.sync(self.sources, self.store, index="notes.body", drop_kept="all")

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


class Mishaps(RuleBasedStateMachine):
    """Two transcripts of prompts that are all different, and what can happen to them and to the store."""

    def __init__(self):
        super().__init__()
        self.root, self.serial, self.version = Path(tempfile.mkdtemp()), count(1), registry.SHARED_VERSION
        self.store, self.folder = self.root / "lake", self.root / "projects"
        #: By agent: its file's prompts, and every earlier state of it.
        self.files, self.backups = {"claude": [], "codex": []}, {"claude": [], "codex": []}
        self.stored, self.scrubbed = set(), set()
        for agent in self.files:
            self.append(agent, 3)
        self.sync()

    def write(self, agent, prompts):
        self.files[agent] = prompts
        self.backups[agent].append(prompts)
        if agent == "claude":
            return write_claude(self.folder, "s", [t.claude_user(f"u{n}", str(n), n) for n in prompts])
        return t.write_codex(self.folder, t.codex_id(1), [t.codex_message("user", str(n), n) for n in prompts])

    def check(self, said):
        """What goes was taken out by hand or could not be saved, and is counted in what the store says."""
        texts = [int(each) for each in column(self.store, "SELECT search_text FROM messages")]
        gone = self.stored - set(texts)
        assert len(texts) == len(set(texts))
        assert len(gone) <= sum(map(int, re.findall(r"(?:dropped|holds:|^) ?(\d+) (?:of \d+ )?message", said, re.M)))
        assert gone <= self.scrubbed or "dropped" not in said
        self.stored = set(texts)

    @rule(agent=agents, length=st.integers(1, 3))
    def append(self, agent, length):
        self.write(agent, self.files[agent] + [next(self.serial) for _ in range(length)])

    @rule(agent=agents, length=numbers)
    def truncate(self, agent, length):
        self.write(agent, self.files[agent][: length % 5])

    @rule(agent=agents, which=numbers)
    def restore_a_backup(self, agent, which):
        restored = self.backups[agent][which % len(self.backups[agent])]
        if set(restored) - set(self.files[agent]):
            # It may lack lines from the middle of what is stored, which looks the same as taking them out.
            self.scrubbed |= self.stored - set(restored)
        self.write(agent, restored)

    @rule(agent=agents)
    def zero_the_tail(self, agent):
        prompts = self.files[agent]
        size, path = self.write(agent, prompts).stat().st_size, self.write(agent, prompts[:-2])
        path.write_bytes(path.read_bytes().ljust(size, b"\0"))

    @rule(agent=agents)
    def delete(self, agent):
        self.write(agent, []).unlink()

    @rule(agent=agents, line=numbers)
    def scrub(self, agent, line):
        self.sync()
        if len(prompts := self.files[agent]) > 2:
            self.scrubbed.add(taken := prompts[line % (len(prompts) - 1)])
            self.write(agent, [each for each in prompts if each != taken])
            self.sync()
            assert taken not in self.stored

    @rule(which=numbers, where=st.floats(0, 0.99))
    def damage_and_repair(self, which, where):
        self.sync()
        manifest = manifest_of(self.store)
        files = [manifest.ledger, *(segment.file for table in manifest.tables for segment in table.segments)]
        path = self.store / files[which % len(files)].path
        data = bytearray(path.read_bytes())
        data[int(len(data) * where)] ^= 1
        path.write_bytes(data)
        self.check("\n".join(agentlake.verify(self.store, repair=True).lost))
        assert agentlake.verify(self.store).ok

    @rule()
    def upgrade(self):
        self.sync()
        before = contents(self.store)
        registry.SHARED_VERSION += 1
        self.sync()
        assert contents(self.store) == before

    @rule()
    def sync(self):
        self.check("\n".join(agentlake.sync(self.folder, self.store).warnings))
        assert {each for prompts in self.files.values() for each in prompts} <= self.stored

    def teardown(self):
        try:
            self.sync()
        finally:
            registry.SHARED_VERSION = self.version
            shutil.rmtree(self.root)


TestMishaps = Mishaps.TestCase
TestMishaps.settings = settings(max_examples=5, stateful_step_count=25, phases=[Phase.generate])
