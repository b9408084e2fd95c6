"""One table in a store, laid out as `layout` describes and as `lowering.controls` reads it."""

import struct
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

from bierlab.switch import layout
from bierlab.switch.entries import Lpm, Match, Range, Ternary
from bierlab.switch.layout import Row, TableLayout
from bierlab.switch.status import Code, Refused
from bierlab.switch.store import Pool, Store

_LINKS = struct.Struct("=4I")
_ONES = 2**64 - 1

Key = tuple[tuple[Match, ...], int]
"""What identifies an entry: its matches and its priority."""


class _Pattern(NamedTuple):
    shape: tuple[int, bytes]
    """The negated priority or prefix length, so that the best sorts first, and the mask."""
    value: bytes
    bounds: bytes


class Stored(NamedTuple):
    row: Row
    record: int
    direct: int


def masked(match: Match, bits: int) -> tuple[int, int]:
    """A value and a mask. A range has neither."""
    ones = (1 << bits) - 1
    if isinstance(match, Lpm):
        return match.value, ones ^ ones >> match.prefix_len
    if isinstance(match, Ternary):
        return match
    return (match, ones) if isinstance(match, int) else (0, 0)


class Records:
    def __init__(self, store: Store, table: TableLayout, initial: Iterable[Row]) -> None:
        self._store, self.layout = store, table
        self._records, self._shapes = Pool(store, table.records), Pool(store, table.shapes)
        self._direct = table.direct and Pool(store, table.direct)
        self._action_numbers = {name: number for number, name in enumerate(table.actions)}
        self._entries: dict[Key, Stored] = {}
        self._order: list[tuple[int, bytes]] = []
        self._shape_at: dict[tuple[int, bytes], int] = {}
        self._users: Counter[tuple[int, bytes]] = Counter()
        self.set_default(table.default)
        for row in initial:
            if (row.key, row.priority) not in self._entries:
                self.insert(row)

    def all(self) -> Iterable[Stored]:
        return self._entries.values()

    def set_default(self, row: Row) -> None:
        old = self._store.link(self.layout.default_at)
        record = self._record(row, 0, 0, 0, bytes(self.layout.params_at - layout.RECORD_KEY))
        self._store.publish(self.layout.default_at, record)
        self.default = row
        if old:
            self._records.retire(old)

    def insert(self, row: Row) -> None:
        if (row.key, row.priority) in self._entries:
            raise Refused(f"{self.layout.name} already has this entry", Code.ALREADY_EXISTS)
        if len(self._entries) >= self.layout.size:
            raise Refused(
                f"{self.layout.name} is full, with {self.layout.size} entries",
                Code.RESOURCE_EXHAUSTED,
            )
        pattern = self._pattern(row)
        self._join_shape(pattern.shape)
        direct = self._direct.put_zeros() if self._direct else 0
        self._link_in(row, pattern, direct, self._link_to(0, pattern), None)

    def modify(self, row: Row) -> None:
        old, pattern = self.stored((row.key, row.priority)), self._pattern(row)
        self._link_in(row, pattern, old.direct, self._link_to(old.record, pattern), old.record)
        self._records.retire(old.record)

    def delete(self, key: Key) -> None:
        old = self.stored(key)
        pattern = self._pattern(old.row)
        self._store.publish(self._link_to(old.record, pattern), self._store.link(old.record))
        del self._entries[key]
        self._records.retire(old.record)
        if self._direct:
            self._direct.retire(old.direct)
        self._leave_shape(pattern.shape)

    def stored(self, key: Key) -> Stored:
        if key not in self._entries:
            raise Refused(f"{self.layout.name} has no such entry", Code.NOT_FOUND)
        return self._entries[key]

    def _link_in(self, row: Row, pattern: _Pattern, direct: int, at: int, old: int | None) -> None:
        following, shape = self._store.link(old or at), self._shape_at[pattern.shape]
        record = self._record(row, following, shape, direct, pattern.value + pattern.bounds)
        self._store.publish(at, record)
        self._entries[row.key, row.priority] = Stored(row, record, direct)

    def _record(self, row: Row, following: int, shape: int, direct: int, key: bytes) -> int:
        action = self._action_numbers[row.action] if row.action else row.choice
        params = layout.packed(row.params, self.layout.actions.get(row.action, ()))
        return self._records.put(_LINKS.pack(following, shape, action, direct) + key + params)

    def _pattern(self, row: Row) -> _Pattern:
        rank, masks, values, bounds = 0, [], [], []
        for field, match in zip(self.layout.key, row.key, strict=True):
            value, mask = masked(match, field.bits)
            if field.kind == "range":
                ends = match if isinstance(match, Range) else (0, (1 << field.bits) - 1)
                bounds += [end.to_bytes(field.size_bytes, "big") for end in ends]
            elif isinstance(match, Lpm):
                rank = match.prefix_len
            masks.append((mask & field.mask).to_bytes(field.size_bytes, "big"))
            values.append((value & mask & field.mask).to_bytes(field.size_bytes, "big"))
        shape = -(row.priority or rank), b"".join(masks)
        return _Pattern(shape, b"".join(values), b"".join(bounds))

    def _bucket(self, shape: int, value: bytes) -> int:
        mixed = shape * layout.HASH_FACTOR & _ONES
        for (limb,) in struct.iter_unpack(">Q", value):
            mixed = (mixed ^ mixed >> 32 ^ limb) * layout.HASH_FACTOR & _ONES
        buckets = self.layout.buckets
        return buckets.start + 4 * (mixed >> 65 - buckets.length.bit_length())

    def _link_to(self, record: int, pattern: _Pattern) -> int:
        """With a `record` of 0, the end of the chain."""
        at = self._bucket(self._shape_at[pattern.shape], pattern.value)
        while self._store.link(at) != record:
            at = self._store.link(at) + layout.NEXT
        return at

    def _link_to_shape(self, index: int) -> int:
        return self._shape_at[self._order[index - 1]] if index else self.layout.first_shape_at

    def _join_shape(self, shape: tuple[int, bytes]) -> None:
        self._users[shape] += 1
        if shape not in self._shape_at:
            index = bisect_right(
                self._order, shape[0], key=itemgetter(0)
            )  # the older of equals wins
            at = self._link_to_shape(index)
            block = struct.pack("=I4x", self._store.link(at)) + shape[1]
            self._shape_at[shape] = self._shapes.put(block)
            self._store.publish(at, self._shape_at[shape])
            self._order.insert(index, shape)

    def _leave_shape(self, shape: tuple[int, bytes]) -> None:
        self._users[shape] -= 1
        if not self._users[shape]:
            index = self._order.index(shape, bisect_left(self._order, shape[0], key=itemgetter(0)))
            offset = self._shape_at.pop(shape)
            self._store.publish(self._link_to_shape(index), self._store.link(offset))
            del self._order[index], self._users[shape]
            self._shapes.retire(offset)
