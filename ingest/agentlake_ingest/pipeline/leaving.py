"""Chooses the sessions that a rule of ``forget``, or an excluded project, leaves out of a store."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

import pyarrow as pa

from agentlake_engine.schema.core import MESSAGES, SESSIONS
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.erasures import Rule
from agentlake_ingest.commit.layout import may_hold, plain_rows, read_table, rows_with
from agentlake_ingest.derive.context import holders_of, lineage
from agentlake_ingest.redact import Redactor
from agentlake_ingest.redact.placeholders import OPENING


class Chooser:
    """Looks at the session tables alone, so that nothing is derived from a session that has to go."""

    def __init__(self, draft: Draft, redactor: Redactor | None) -> None:
        self._draft, self._redactor = draft, redactor
        self._children: dict[str | None, list[str]] = defaultdict(list)
        self._parents: dict[str, str] = {}
        for session_id, kin in lineage(draft).items():
            if kin.subagent and kin.parent:
                self._children[kin.parent].append(session_id)
                self._parents[session_id] = kin.parent

    @cached_property
    def projects(self) -> dict[str, str]:
        """Of every stored session."""
        rows = read_table(self._draft.store, self._draft.table(SESSIONS), ["session_id", "project"]).to_pydict()
        return dict(zip(rows["session_id"], rows["project"], strict=True))

    def users(self, session_ids: Collection[str]) -> dict[str, str | None]:
        return {session_id: holder.user for session_id, holder in holders_of(self._draft, session_ids).items()}

    def with_subagents(self, session_ids: Iterable[str]) -> set[str]:
        """Those that are stored, at any depth, even of a session that is not."""
        children, waiting = dict(self._children), list(session_ids)
        found = set(waiting)
        while waiting:
            new = children.pop(waiting.pop(), [])
            found.update(new)
            waiting += new
        return found

    def by_rule(self, rule: Rule, among: Collection[str] | None = None) -> set[str]:
        found = self._stored(among)
        if rule.user is not None:
            found = {each for each, user in self.users(found).items() if user == rule.user}
        if rule.project is not None:
            texts = [text.lower() for text in self._spellings(rule.project)]
            found = {each for each in found if any(text in self.projects[each].lower() for text in texts)}
        if rule.before is not None:
            tops = {each: self._top(each) for each in found}
            ends = self._ends(self._stored(self.with_subagents(tops.values())), rule.before)
            active = {self._top(each) for each, end in ends.items() if end >= rule.before}
            found = {each for each in found if tops[each] not in active}
        return self.with_subagents(found)

    def by_pattern(self, pattern: str, among: Collection[str] | None = None) -> set[str]:
        patterns = list(map(project_pattern, self._spellings(pattern)))
        # With the last slash, `private/*` takes in `private` itself.
        paths = ((each, f"{_slashed(self.projects[each])}/") for each in self._stored(among))
        return self.with_subagents(each for each, path in paths if any(one.search(path) for one in patterns))

    def _spellings(self, text: str) -> set[str]:
        """A name that the user has redacted is stored as its placeholder."""
        if self._redactor and any(OPENING in project for project in self.projects.values()):
            return {text, self._redactor.text(text)}
        return {text}

    def _stored(self, among: Collection[str] | None) -> set[str]:
        return set(self.projects) if among is None else self.projects.keys() & among

    def _top(self, session_id: str) -> str:
        chain = {session_id}
        while (parent := self._parents.get(session_id)) is not None:
            if parent in chain:
                return min(chain)
            chain.add(session_id := parent)
        return session_id

    def _ends(self, session_ids: Collection[str], limit: int) -> Mapping[str, int]:
        """When each was last written to. For one that began after ``limit``, its beginning says enough."""
        store, sessions, messages = self._draft.store, self._draft.table(SESSIONS), self._draft.table(MESSAGES)
        rows = plain_rows(sessions, read_table(store, sessions, ["session_id", "created_at"]))
        ends = {row["session_id"]: row["created_at"] for row in rows if row["session_id"] in session_ids}
        early = sorted(each for each, start in ends.items() if start < limit)
        for segment in may_hold(messages, early):
            times = rows_with(store, messages, segment, "session_id", pa.array(early, pa.large_string()), ["timestamp"])
            last = times.group_by("session_id").aggregate([("timestamp", "max")])
            for each, end in zip(last["session_id"], last["timestamp_max"].cast(pa.int64()), strict=True):
                ends[each.as_py()] = max(ends[each.as_py()], end.as_py())
        return ends


def project_pattern(pattern: str) -> re.Pattern[str]:
    """A plain word is any part of a path. Anything else stands for whole folders, and for all that is below them."""
    text = _slashed(pattern).rstrip("/")
    if not set(_slashed(pattern)) & set("/*?"):
        text = f"*{text}*"
    # Each piece is taken where it first fits, as fnmatch does, so that many stars cannot make the search slow.
    first, *rest = (".".join(map(re.escape, piece.split("?"))) for piece in text.split("*"))
    pieces = [first, *(f"(?>.*?{piece})" for piece in rest[:-1]), *(f".*{piece}" for piece in rest[-1:])]
    start = "^" if text.startswith("/") or not first else "(?:^|/)"
    return re.compile(f"{start}{''.join(pieces)}(?:/|$)", re.I | re.S)


def _slashed(path: str) -> str:
    return path.replace("\\", "/")
