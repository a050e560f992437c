"""Takes sessions or a whole source out of a store."""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from agentlake_engine.errors import NotFoundError
from agentlake_engine.schema.core import SESSIONS
from agentlake_engine.store.folder import CHECKED, Store
from agentlake_engine.store.objects import is_remote
from agentlake_ingest.commit.damage import require_whole
from agentlake_ingest.commit.draft import Draft, now, open_draft
from agentlake_ingest.commit.erasures import Rule, remove_leftovers, unsafe_files
from agentlake_ingest.commit.ledger import valid_text
from agentlake_ingest.commit.lock import writer_lock
from agentlake_ingest.commit.manifests import current_manifest
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.naming import find_source
from agentlake_ingest.discover.stores import empty_caches
from agentlake_ingest.pipeline.complete import complete
from agentlake_ingest.pipeline.erase import erase_sessions, forks_of
from agentlake_ingest.pipeline.leaving import Chooser
from agentlake_ingest.pipeline.upgrade import begin
from agentlake_ingest.progress import Progress, silent

_VALUES_LISTED = 12


@dataclass(frozen=True)
class ForgetReport:
    #: The sessions, with their subagents.
    sessions: tuple[str, ...]
    #: Other sessions that may still hold copies of their history.
    forks: tuple[str, ...]
    #: Older snapshots that a running reader holds. Their files go with the first sync after it lets go.
    held_snapshots: int
    #: Damaged files that a repair had set aside, deleted because they may have held one.
    deleted_files: tuple[str, ...] = ()
    #: Nothing was changed, and the rest says what would be.
    dry_run: bool = False


@dataclass(frozen=True)
class RemoveReport:
    source: str
    tables: int
    #: Those that no other source holds.
    sessions: int
    held_snapshots: int


def forget_sessions(
    store: Store, which: str | Rule, *, dry_run: bool = False, progress: Progress = silent
) -> ForgetReport:
    """Forgetting twice is no error, and removes the files that a reader held the first time."""
    with writer_lock(store):
        with open_draft(store, current_manifest(store), progress) as draft:
            changes = _upgraded(draft)
            chooser = Chooser(draft, changes.redactor)
            going = (
                _by_rule(draft, chooser, which)
                if isinstance(which, Rule)
                else chooser.with_subagents([valid_text(which)])
            )
            forks = forks_of(draft, going) if going else set()
            # A damaged file may hold sessions of which the store has nothing else, and a rule cannot be tried on those.
            unsafe = unsafe_files(store, draft.set_aside, None if isinstance(which, Rule) else going)
            is_known = isinstance(which, Rule) or not going.isdisjoint({*chooser.projects, *draft.forgotten})
            # A session may be only in a database's log, and just the attempt to erase it tells.
            if (not dry_run or not is_known) and not erase_sessions(changes, going) and not is_known:
                raise NotFoundError(
                    f"there is no session {valid_text(str(which))}",
                    hint="Give the whole id, as `agentlake search` or the table sessions shows it.",
                )
            if not dry_run:
                draft.erasures.excluded -= going
                if isinstance(which, Rule):
                    _remember(draft, which, going)
                complete(changes)
                draft.commit()
        if not dry_run:
            remove_leftovers(store, unsafe)
            empty_caches(draft.ledger)
    held = 0 if dry_run else draft.held_snapshots
    return ForgetReport(tuple(sorted(going)), tuple(sorted(forks)), held, tuple(map(str, unsafe)), dry_run)


def lift_rule(store: Store, rule: Rule, progress: Progress = silent) -> None:
    """What the rule has erased stays erased. Its time need not be given again, only that it has one."""
    with writer_lock(store), open_draft(store, current_manifest(store), progress) as draft:
        changes, rules = _upgraded(draft), draft.erasures.rules
        if not (found := [each for each in rules if _is_alike(each, rule)]):
            raise NotFoundError("the store has no such rule", hint="`agentlake sync` lists those that it has.")
        rules.remove(found[0])
        for holdings, path, origin in draft.ledger.origins():
            if origin.store:
                holdings.read_again(path)
        complete(changes)
        draft.commit()


def remove_source(store: Store, name_or_path: str, progress: Progress = silent) -> RemoveReport:
    with writer_lock(store), open_draft(store, current_manifest(store), progress) as draft:
        name, changes = find_source(draft, name_or_path).name, _upgraded(draft)
        changes.dirty = changes.disowned = changes.holdings(name).session_ids()
        tables, sessions = len(draft.source_tables(name)), draft.table(SESSIONS).rows
        if is_remote(draft.sources[name].path):
            empty_caches(draft.ledger)
        del draft.sources[name], draft.ledger.sources[name]
        draft.set_source_tables(name, [])
        complete(changes)
        draft.commit()
        store.path(f"{CHECKED}/{name}").unlink(missing_ok=True)
    return RemoveReport(name, tables, sessions - draft.table(SESSIONS).rows, draft.held_snapshots)


def _upgraded(draft: Draft) -> Changes:
    """What is out of date is made again first, so that the rest sees only tables of today's format."""
    require_whole(draft)
    complete(changes := begin(draft))
    return Changes(draft, redactor=changes.redactor, before={table.name: table for table in draft.core_tables()})


def _by_rule(draft: Draft, chooser: Chooser, rule: Rule) -> set[str]:
    """A name that the store has never had is a slip, and must not become a rule."""
    rules = draft.erasures.rules
    if rule.user is not None and all(rule.user != each.user for each in rules):
        users = {*chooser.users(chooser.projects).values(), *(source.user for source in draft.sources.values())}
        if rule.user not in users:
            raise _unknown("user", rule.user, users)
    is_new = rule.project is not None and all(rule.project != each.project for each in rules)
    if is_new and not chooser.by_rule(Rule(project=rule.project)):
        raise _unknown("project", rule.project, chooser.projects.values())
    return chooser.by_rule(rule)


def _unknown(what: str, wanted: str | None, values: Collection[str | None]) -> NotFoundError:
    known = sorted(set(filter(None, values)))
    more = f" and {len(known) - _VALUES_LISTED:,} more" * (len(known) > _VALUES_LISTED)
    listed = ", ".join(known[:_VALUES_LISTED]) + more or "none"
    return NotFoundError(f"no {what} matches {wanted!r}", hint=f"The store has {listed}.")


def _remember(draft: Draft, rule: Rule, going: set[str]) -> None:
    """A daily `--before 90d` stays one rule, and a time that is yet to come does not shut out new sessions."""
    erasures = draft.erasures
    alike = [each for each in erasures.rules if _is_alike(each, rule)]
    if rule.before is not None:
        rule = replace(rule, before=max([min(rule.before, now()), *(each.before or 0 for each in alike)]))
    erasures.rules = (
        [*(each for each in erasures.rules if each not in alike), rule] if alike != [rule] else erasures.rules
    )
    erasures.chosen |= going


def _is_alike(one: Rule, other: Rule) -> bool:
    return (one.user, one.project, one.before is None) == (other.user, other.project, other.before is None)
