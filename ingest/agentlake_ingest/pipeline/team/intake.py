"""Enters in the ledger what other stores have gained, changed and erased since they were last read."""

import os
from collections.abc import Collection, Mapping
from pathlib import PurePath

from msgspec.structs import replace

from agentlake_engine.errors import SourceError
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.commit.draft import now
from agentlake_ingest.commit.erasures import Rule
from agentlake_ingest.commit.ledger import Copy, Holdings, OtherStore, Place, Relay, valid_text
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.stores import fail, open_other
from agentlake_ingest.formats.values import RANDOM_ID
from agentlake_ingest.pipeline.team.feed import StoredFeed
from agentlake_ingest.pipeline.team.member import Labels, Member, open_member, source_schemas
from agentlake_ingest.pipeline.team.namesakes import Namesakes, base_of, likeness_of, local_likeness


def take_stores(changes: Changes) -> None:
    """A store that cannot be read leaves the ledger as it was."""
    draft, withdrawn = changes.draft, dict[str, bytes]()
    _make_room(changes, namesakes := Namesakes(changes))
    waiting = sorted(changes.stores)
    total = len(waiting)
    # Hubs go last, so that a session is taken from the store that read its transcript wherever that is possible.
    for hubs in (False, True):
        for source, path in list(waiting):
            draft.progress(f"Reading {source}", total - len(waiting), total)
            try:
                with open_member(draft, changes.stores[source, path]) as member:
                    if member.is_hub and not hubs:
                        continue
                    withdrawn |= dict.fromkeys(_Intake(changes, namesakes, source, path, member).run(), path)
            except SourceError as error:
                fail(changes, source, path, error)
            waiting.remove((source, path))
            del changes.stores[source, path]
    _tell_of(changes, withdrawn)


def feeds_from_store(changes: Changes, source: str, path: bytes, session_ids: Collection[str]) -> dict[str, StoredFeed]:
    """For sessions that have not changed there, and must be merged again all the same."""
    known = changes.holdings(source).origins[path].store
    assert known
    with open_member(changes.draft, open_other(os.fsdecode(path))) as member:
        names, wanted = known.ours(), set(session_ids)
        feeds = member.feeds([each for each in member.sessions if names.get(each) in wanted])
        member.link(feeds, known.aliases())
    return {names[each]: feed for each, feed in feeds.items()}


class _Intake:
    """``theirs`` is a session's id in the other store, and ``name`` its id here."""

    def __init__(self, changes: Changes, namesakes: Namesakes, source: str, path: bytes, member: Member) -> None:
        self.changes, self.namesakes, self.source, self.path, self.member = changes, namesakes, source, path, member
        self.draft, self.holdings = changes.draft, changes.holdings(source)
        self.origin = self.holdings.origins[path]
        self.known = self.origin.store or OtherStore()
        self.names = self.known.ours()
        self.feeds: dict[str, StoredFeed] = {}
        #: Those that it did not have when it was last read.
        self.new: set[str] = set()
        self.notices: list[Notice] = []

    def run(self) -> set[str]:
        """Returns the sessions that it has erased."""
        member, origin = self.member, self.origin
        if origin.stamp:
            self.new = member.sessions.keys() - self.known.names.keys()
        wanted = self._wanted()
        self._name([each for each in wanted if each not in self.names])
        aliases = {theirs: name for theirs, name in self.names.items() if name != theirs}
        copies = {each: self._copy(each, aliases) for each in wanted if self.names[each] not in self.draft.forgotten}
        changed = [each for each, copy in copies.items() if self._has_changed(self.names[each], copy)]
        self._fetch(changed)
        member.link(self.feeds, aliases)
        # Nothing below reads the other store, and so nothing fails.
        withdrawn = self._let_go({self.names[each] for each in copies})
        self._enter(copies, set(changed))
        names = dict.fromkeys(member.sessions) | {each: aliases.get(each, "") for each in self.names}
        origin.store = OtherStore(member.manifest.store_id, names, tuple(sorted(member.segments)))
        origin.stamp, origin.notices = member.manifest.id, tuple(self.notices)
        if schemas := source_schemas(member.manifest):
            message = f"its source tables were left out ({', '.join(schemas)}); query them in that store"
            origin.notices += (Notice(place="", message=message),)
        return withdrawn

    def _wanted(self) -> list[str]:
        member, rules = self.member, self.draft.erasures.rules
        gone = {rule.user for rule in rules if rule == Rule(user=rule.user)}
        wanted = [each for each in member.sessions if self._labels(each)[0] not in gone]
        if left_out := len(member.sessions) - len(wanted):
            self.notices.append(Notice(place="", message="left out a session of a forgotten user", count=left_out))
        if member.sessions and not member.labels and not self._is_whole_source():
            message = "its sessions have no user_name, since its format has no labels; upgrade agentlake there"
            self.notices.append(Notice(place="", message=message))
        if not member.is_hub:
            return wanted
        # Hubs that read each other would keep alive for ever what its own machine has erased.
        ledger, own = self.draft.ledger, self.draft.base.store_id
        homes = {origin.store.id for _, _, origin in ledger.origins() if origin.store}
        direct = {(copy.relay.route, base_of(place.session_id)) for place, copy in ledger.copies() if copy.relay}

        def is_second_hand(theirs: str) -> bool:
            *before, _ = member.route(theirs)
            if not before or own in before:
                return bool(before)
            erased = before[0] in homes and self.names.get(theirs, theirs) in self.draft.erasures.dropped
            return erased or ((before[0],), base_of(theirs)) in direct

        return [each for each in wanted if not is_second_hand(each)]

    def _name(self, newcomers: list[str]) -> None:
        member, namesakes, used = self.member, self.namesakes, set(self.names.values())
        rivals = {each: found for each in newcomers if (found := namesakes.rivals(each) - used)}
        held = self.draft.ledger.copies(rivals) if rivals else ()
        twins = {(place.session_id, copy.fingerprint) for place, copy in held if copy.relay}
        contested = {
            each
            for each, found in rivals.items()
            if (each, self._copy(each, {}).fingerprint) not in twins
            and not (found == {each} and each in self.draft.forgotten and RANDOM_ID.search(each))
        }
        contested |= used.intersection(newcomers)
        self._fetch(contested)
        namesakes.study({name for each in contested for name in rivals.get(each, ())})
        used.update(set(newcomers) - contested)
        for theirs in sorted(newcomers):
            name = theirs
            if theirs in contested:
                likeness = likeness_of(self.changes, member.sessions[theirs].format, self.feeds[theirs])
                free = rivals.get(theirs, set()) - used
                if same := likeness and namesakes.same_as(likeness, free):
                    name = same
                elif theirs in used or theirs in free:
                    own = likeness.session_id if likeness else theirs
                    name = namesakes.free_name(own, self._labels(theirs)[1], used)
            self.names[theirs] = name
            used.add(name)

    def _fetch(self, session_ids: Collection[str]) -> None:
        if lacking := set(session_ids) - self.feeds.keys():
            self.feeds |= self.member.feeds(lacking, self.new, self.known.segments)

    def _copy(self, theirs: str, aliases: Mapping[str, str]) -> Copy:
        member, (format_name, fingerprint) = self.member, self.member.sessions[theirs]
        relay = Relay(*self._labels(theirs), member.route(theirs), member.erasures.dropped.get(theirs, 0))
        return Copy(format_name, f"{fingerprint:x}{member.parent_alias(theirs, aliases) or ''}", relay=relay)

    def _labels(self, theirs: str) -> Labels:
        """Without labels of its own, a store that is one of several is known only by where it lies."""
        if labels := self.member.labels.get(theirs):
            return labels
        source = self.draft.sources[self.source]
        if self._is_whole_source():
            return source.user, source.machine
        return None, valid_text(PurePath(os.fsdecode(self.path)).relative_to(source.path).as_posix())

    def _is_whole_source(self) -> bool:
        return os.fsdecode(self.path) == self.draft.sources[self.source].path

    def _has_changed(self, name: str, copy: Copy) -> bool:
        before = self.origin.copies.get(name)
        return before is None or before.fingerprint != copy.fingerprint or _has_dropped(before, copy)

    def _enter(self, copies: Mapping[str, Copy], changed: Collection[str]) -> None:
        changes = self.changes
        for theirs, copy in copies.items():
            name = self.names[theirs]
            if before := self.origin.copies.get(name) or self.holdings.kept.get(name):
                copy = replace(before, format=copy.format, fingerprint=copy.fingerprint, relay=copy.relay)
                changes.unkept.update([name] * _has_dropped(before, copy))
                changes.touched.update([name] * (before.relay != copy.relay))
            self.origin.copies[name] = copy
            self.namesakes.take(name, copy.format, self.feeds.get(theirs))
            if theirs in changed:
                changes.dirty.add(name)
                changes.feeds[Place(self.source, self.path, name)] = self.feeds[theirs]

    def _let_go(self, staying: Collection[str]) -> set[str]:
        """A session that it has erased or passes on no more is withdrawn. One that it merely lacks is kept."""
        member, kept, copies = self.member, self.holdings.kept, self.origin.copies
        theirs_of, withdrawn = {name: theirs for theirs, name in self.names.items()}, set()

        def is_erased(theirs: str, copy: Copy) -> bool:
            dropped = member.erasures.dropped.get(theirs)
            return theirs in member.forgotten or bool(dropped and copy.relay and dropped > copy.relay.dropped)

        for name in copies.keys() - staying:
            if theirs_of[name] in member.sessions:
                del copies[name]
                self.changes.dirty.add(name)
            elif is_erased(theirs_of[name], copies[name]):
                del copies[name]
                withdrawn.add(name)
            else:
                self.changes.release(self.holdings, self.origin, [name])
        for name, copy in list(kept.items()):
            # The store may have been away or elsewhere when it erased the session.
            ours = copy.relay and (copy.relay.route[-1:] == (member.manifest.store_id,) or name in theirs_of)
            theirs = theirs_of.get(name) or base_of(name)
            if ours and name not in staying and theirs not in member.sessions and is_erased(theirs, copy):
                del kept[name]
                withdrawn.add(name)
        self.changes.dirty |= withdrawn
        self.changes.unkept |= withdrawn
        return withdrawn


def _has_dropped(before: Copy, now: Copy) -> bool:
    return bool(before.relay and now.relay and now.relay.dropped > before.relay.dropped)


def _make_room(changes: Changes, namesakes: Namesakes) -> None:
    """A session of this machine cannot take another id, so an unrelated one from another store gives way to it."""
    ledger = changes.draft.ledger
    copies = list(ledger.copies(changes.dirty))
    arrivals = {place.session_id: place for place, copy in copies if not copy.relay and not copy.rows}
    relayed = [(place, copy) for place, copy in copies if copy.relay and place.path and place.session_id in arrivals]
    namesakes.study([place.session_id for place, _ in relayed])
    aliases: dict[str, str] = {}
    for place, copy in relayed:
        name, holdings = place.session_id, ledger.sources[place.source]
        assert place.path and copy.relay
        if name not in aliases:
            own = local_likeness(changes, arrivals[name])
            is_same = own is None or namesakes.same_as(own, [name])
            aliases[name] = name if is_same else namesakes.free_name(name, copy.relay.machine, ())
        if (alias := aliases[name]) != name:
            _rename(holdings, place.path, name, alias)
            namesakes.take(alias)
            changes.unkept.add(name)
            changes.stores.setdefault((place.source, place.path), open_other(os.fsdecode(place.path)))


def _rename(holdings: Holdings, path: bytes, name: str, alias: str) -> None:
    origin = holdings.origins[path]
    assert origin.store
    origin.store.names |= {theirs: alias for theirs, ours in origin.store.ours().items() if ours == name}
    origin.copies[alias] = origin.copies.pop(name)
    holdings.read_again(path, [alias])


def _tell_of(changes: Changes, withdrawn: Mapping[str, bytes]) -> None:
    draft = changes.draft
    held = {place.session_id for place, _ in draft.ledger.copies(withdrawn)} if withdrawn else set()
    draft.erasures.dropped |= dict.fromkeys(withdrawn.keys() - held, now())
    changes.erased |= withdrawn.keys() - held
    if gone := len(withdrawn) - len(held):
        draft.warnings.append(f"erased {gone:,} session{'s' * (gone != 1)} that another store has erased")
    if held:
        first = min(held)
        draft.warnings.append(
            f"{valid_text(os.fsdecode(withdrawn[first]))} has erased session {first}, which stays since another source"
            f" holds it{f', as do {len(held) - 1:,} more' * (len(held) > 1)}; `agentlake forget` erases it here"
        )
