"""Walks a table's b-tree, and finds the ranges of rowids whose pages are not as they were.

The leaves of a table divide all possible rowids among themselves. A leaf that stands for the same range as before, and
has the same bytes in itself and in its overflow pages, holds the same rows, so no row of that range came or went.
"""

import struct
from array import array
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import accumulate

import msgspec
from xxhash import xxh3_64_intdigest

from agentlake_ingest.mirror.pages import DoubtError, Pages
from agentlake_ingest.mirror.reading import FIRST_KEY, LAST_KEY, Range

_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_LEAVES = (_INDEX_LEAF, _TABLE_LEAF)
_FILE_HEADER_BYTES = 100
#: SQLite takes a deeper tree for corrupt.
_DEEPEST = 20
_pack_place = struct.Struct("<Iqq").pack

#: A page, and the first and last rowid that it stands for. In a WITHOUT ROWID table every page stands for all.
Place = tuple[int, int, int]
#: Given pages and their old hashes, those of them that may have changed.
Differing = Callable[["array[int]", "array[int]"], Set[int]]


class Node(msgspec.Struct, array_like=True):
    """A root or interior page, and after it the leaves just below it. Each is followed by its overflow pages.

    The fields are arrays in this machine's byte order. Rowids may be withheld, so they are only in hashes.
    """

    #: For the page and each leaf: a hash of its place, and how many of ``pages`` are its own.
    places: bytes
    lengths: bytes
    pages: bytes
    hashes: bytes
    #: Whether the pages below it are nodes of their own.
    has_branches: bool


class Walk:
    """``nodes`` and ``changed`` are the outcome. ``old`` gives the node that a page had in this table, if any."""

    def __init__(self, pages: Pages, root: int, old: Callable[[int], Node | None], differing: Differing) -> None:
        self._pages, self._old, self._differing = pages, old, differing
        self._unread = pages.count
        self.nodes: dict[int, Node] = {}
        self.changed: list[Range] = []
        try:
            self._visit((root, FIRST_KEY, LAST_KEY), _DEEPEST)
        except (IndexError, struct.error, OSError) as error:
            raise DoubtError from error

    def _visit(self, place: Place, depth: int) -> None:
        number = place[0]
        if not depth or number in self.nodes:
            raise DoubtError
        known: dict[int, tuple[array[int], array[int]]] = {}
        if node := self._old(number):
            places, pages, hashes = array("Q", node.places), array("I", node.pages), array("Q", node.hashes)
            differing = self._differing(pages, hashes)
            if not differing and places[0] == _hash_place(place) and not node.has_branches:
                self.nodes[number] = node
                return
            ends = list(accumulate(array("I", node.lengths)))
            for each, start, end in zip(places, [0, *ends], ends, strict=False):
                if differing.isdisjoint(own := pages[start:end]):
                    known[each] = own, hashes[start:end]
        children = list(_children(self._pages.read(number), *place))
        has_branches = bool(children) and self._pages.read(children[0][0])[0] not in _LEAVES
        self.nodes[number] = self._node([place] if has_branches else [place, *children], known, has_branches)
        for child in children if has_branches else ():
            self._visit(child, depth - 1)

    def _node(
        self, members: Sequence[Place], known: dict[int, tuple["array[int]", "array[int]"]], has_branches: bool
    ) -> Node:
        places, lengths, pages, hashes = array("Q", map(_hash_place, members)), array("I"), array("I"), array("Q")
        for member, place in zip(members, places, strict=True):
            own, own_hashes = known.get(place) or self._read(*member, is_leaf=member is not members[0])
            lengths.append(len(own))
            pages += own
            hashes += own_hashes
        return Node(places.tobytes(), lengths.tobytes(), pages.tobytes(), hashes.tobytes(), has_branches)

    def _read(self, number: int, first: int, last: int, *, is_leaf: bool) -> tuple["array[int]", "array[int]"]:
        """A page that is new or has changed, with its overflow pages."""
        data = self._pages.read(number)
        kind, cells = _header(data, number)
        if is_leaf and kind not in _LEAVES:
            raise DoubtError
        pages, hashes = array("I", [number]), array("Q", [xxh3_64_intdigest(data)])
        if kind == _TABLE_INTERIOR:
            return pages, hashes
        self._add(first, last)
        for following, count in _overflows(data, kind, cells, self._pages.usable):
            self._unread -= count
            if self._unread < 0:
                raise DoubtError
            for _ in range(count):
                overflow = self._pages.read(following)
                pages.append(following)
                hashes.append(xxh3_64_intdigest(overflow))
                following = int.from_bytes(overflow[:4])
        return pages, hashes

    def _add(self, first: int, last: int) -> None:
        if self.changed and self.changed[-1][1] + 1 >= first:
            first = self.changed.pop()[0]
        self.changed.append((first, last))


def _hash_place(place: Place) -> int:
    return xxh3_64_intdigest(_pack_place(*place))


def _header(data: bytes, number: int) -> tuple[int, tuple[int, ...]]:
    """The page's kind, and where its cells start."""
    start = _FILE_HEADER_BYTES if number == 1 else 0
    kind, count = struct.unpack_from(">B2xH", data, start)
    if kind not in (_INDEX_INTERIOR, _TABLE_INTERIOR, *_LEAVES):
        raise DoubtError
    return kind, struct.unpack_from(f">{count}H", data, start + (8 if kind in _LEAVES else 12))


def _children(data: bytes, number: int, first: int, last: int) -> Iterator[Place]:
    kind, cells = _header(data, number)
    if kind in _LEAVES:
        return
    for cell in cells:
        child = int.from_bytes(data[cell : cell + 4])
        if kind == _INDEX_INTERIOR:
            yield child, first, last
            continue
        key = _varint(data, cell + 4)[0]
        key -= (key > LAST_KEY) << 64
        if not first <= key < last:
            raise DoubtError
        yield child, first, key
        first = key + 1
    yield struct.unpack_from(">I", data, (_FILE_HEADER_BYTES if number == 1 else 0) + 8)[0], first, last


def _overflows(data: bytes, kind: int, cells: Sequence[int], usable: int) -> Iterator[tuple[int, int]]:
    """For each cell that does not fit its page: the first overflow page, and how many there are."""
    most = usable - 35 if kind == _TABLE_LEAF else (usable - 12) * 64 // 255 - 23
    least = (usable - 12) * 32 // 255 - 23
    starts = [cell + 4 for cell in cells] if kind == _INDEX_INTERIOR else cells
    # Most sizes show in their first two bytes that they are small.
    small = min(most >> 7, 127) + 128 if most > 127 else 0
    for start in [start for start in starts if data[start] >= small or (data[start] > 127 and data[start + 1] > 127)]:
        size, position = _varint(data, start)
        if size > most:
            position = _varint(data, position)[1] if kind == _TABLE_LEAF else position
            local = least + (size - least) % (usable - 4)
            local = local if local <= most else least
            yield struct.unpack_from(">I", data, position + local)[0], -((local - size) // (usable - 4))


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = 0
    for position in range(start, start + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    return value << 8 | data[start + 8], start + 9
