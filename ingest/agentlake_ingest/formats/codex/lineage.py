"""A fork's rollout begins with a replay of its parent's, under new timestamps."""

from agentlake_ingest.formats.records import Json
from agentlake_ingest.formats.values import UUID, as_int, as_text, dig


def spawner_of(meta: Json) -> str | None:
    spawn = dig(meta, "source", "subagent", "thread_spawn")
    return as_text(dig(spawn, "parent_thread_id")) or as_text(meta.get("parent_thread_id"))


class Lineage:
    """Follows which session of a family of forks did the work that a rollout is describing."""

    def __init__(self, session_id: str, meta: Json) -> None:
        self._own = self._root = session_id
        self._seen: set[str] = set()
        #: The child of the root from which this session descends.
        self._first_fork: str | None = None
        self._turn = self._timed_turn = ""
        self.replaying = False
        #: Late releases say where a subagent's own records begin, and may not call it a fork.
        self._start = as_int(meta.get("subagent_history_start_ordinal")) or 0
        origin = meta.get("forked_from_id") or (spawner_of(meta) if self._start > 1 else None)
        self.add_meta({"id": session_id, "forked_from_id": origin})

    def add_meta(self, meta: Json) -> None:
        """A fork's own header is followed by its parent's, then by its grandparent's."""
        session_id = as_text(meta.get("id"))
        if session_id is None or session_id in self._seen:
            return
        self._seen.add(session_id)
        for ancestor in (session_id, as_text(meta.get("forked_from_id"))):
            if ancestor and ancestor != self._root:
                self._first_fork, self._root, self.replaying = self._root, ancestor, True

    def reach(self, ordinal: object) -> None:
        if self._start and type(ordinal) is int and ordinal >= self._start:
            self.replaying = False

    def start_turn(self, turn_id: object) -> None:
        """Ids of turns and of sessions sort by time, so a fork's own turns sort after it. A random id tells nothing."""
        self._turn = turn_id if type(turn_id) is str and UUID.fullmatch(turn_id) else ""
        self._timed_turn = self._turn if self._turn[14:15] == "7" else ""
        self.replaying = self.replaying and self._timed_turn <= self._own

    @property
    def scope(self) -> tuple[str, str]:
        """The same for a record and its replays. The turn tells apart sibling forks that happen to do alike."""
        return self._root, self._turn if self._first_fork and self._timed_turn > self._first_fork else ""

    @property
    def stretch(self) -> str:
        """Names the turn in every rollout that holds it. What comes before the first is named by its session."""
        return self._turn or (self._root if self.replaying else self._own)
