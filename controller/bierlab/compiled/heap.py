"""A priority queue for compiled code."""

from math import inf

from bierlab.compiled.arena import Arena
from bierlab.compiled.memory import Array
from bierlab.compiled.primitives import bytes_at, copy
from bierlab.compiled.structs import Struct


class Item(Struct):
    key: float
    order: int
    value: int

    def set(self, key: float, order: int, value: int) -> None:
        self.key, self.order, self.value = key, order, value

    def precedes(self, key: float, order: int) -> bool:
        return (self.key < key) | (self.key == key) & (self.order < order)


class Heap(Struct):
    """The least key comes first, and of equal keys the one that was pushed first."""

    items: Array[Item]
    length: int
    room: int
    pushed: int

    @property
    def least(self) -> float:
        return self.items[0].key if self.length else inf

    @property
    def first(self) -> int:
        return self.items[0].value

    def push(self, arena: Arena, key: float, value: int) -> None:
        self.pushed += 1
        self.push_ordered(arena, key, self.pushed, value)

    def push_ordered(self, arena: Arena, key: float, order: int, value: int) -> None:
        """For a heap in which, of equal keys, the one of the least `order` comes first."""
        if self.length == self.room:
            old, self.room = self.items, 2 * self.room + 4
            self.items = arena.take(self.room * Item.size_bytes)
            copy(bytes_at(self.items.at_), bytes_at(old.at_), self.length * Item.size_bytes)
        self.length += 1
        self._raise(self.length - 1, key, order, value)

    def pop(self) -> int:
        items, value, hole = self.items, self.first, 0
        self.length = length = self.length - 1
        last = items[length]
        key, order, moved = last.key, last.order, last.value
        last.key, last.order = inf, self.pushed + 1  # A sibling that never comes first.
        while 2 * hole + 1 < length:
            child = 2 * hole + 1
            child += items[child + 1].precedes(items[child].key, items[child].order)
            items[hole].set(items[child].key, items[child].order, items[child].value)
            hole = child
        self._raise(hole, key, order, moved)
        return value

    def _raise(self, hole: int, key: float, order: int, value: int) -> None:
        items = self.items
        while hole:
            parent = items[hole - 1 >> 1]
            if parent.precedes(key, order):
                break
            items[hole].set(parent.key, parent.order, parent.value)
            hole = hole - 1 >> 1
        items[hole].set(key, order, value)
