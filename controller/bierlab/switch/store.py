"""Changing a store that packets may be reading at that moment, on other CPUs and with no lock.

Nothing that a packet can reach is changed in place. A change builds new blocks, then publishes them
by writing one aligned 32-bit link. Old blocks are reused only after every reader has finished.
"""

import mmap
import struct
import time
from collections.abc import Callable, Sequence

from bierlab.switch.layout import EPOCH_NS, NEXT, NOW_NS, Array

_LINK = struct.Struct("=I")


class Store:
    def __init__(self, memory: mmap.mmap, await_readers: Callable[[], None] | None = None) -> None:
        """Without `await_readers`, no packet is ever in flight while Python runs."""
        self.memory, self.await_readers = memory, await_readers
        self._links = memoryview(memory).cast("I")
        self._words = memoryview(memory).cast("Q")

    def link(self, at: int) -> int:
        return self._links[at >> 2]

    def publish(self, at: int, offset: int) -> None:
        self._links[at >> 2] = offset

    def links(self, at: int, count: int) -> memoryview:
        return self._links[at >> 2 :][:count]

    def word(self, at: int) -> int:
        return self._words[at >> 3]

    def set_word(self, at: int, value: int) -> None:
        self._words[at >> 3] = value

    def counts(self, at: int) -> tuple[int, int]:
        """The packets and bytes of a counter's cell."""
        return self.word(at), self.word(at + 8)

    def set_counts(self, at: int, packets: int, octets: int) -> None:
        self.set_word(at, packets % 2**64)
        self.set_word(at + 8, octets % 2**64)


class Clock:
    """The time as a switch's packets see it."""

    def __init__(self, store: Store, real_time: bool) -> None:
        self._store, self._is_real, self.epoch_ns = store, real_time, time.monotonic_ns()
        store.set_word(EPOCH_NS, self.epoch_ns)

    def now_ns(self) -> int:
        return time.monotonic_ns() - self.epoch_ns if self._is_real else self._store.word(NOW_NS)


class Pool:
    """Blocks of one size. Its user keeps within the array, less what one change needs."""

    def __init__(self, store: Store, array: Array) -> None:
        self._store, self._item_bytes = store, array.item_bytes
        self._unused = iter(array.offsets)
        self._free: list[int] = []
        self._retired: list[int] = []

    def put(self, content: bytes) -> int:
        offset = self._free.pop() if self._free else next(self._unused, 0) or self._reclaim()
        self._store.memory[offset : offset + len(content)] = content
        return offset

    def put_zeros(self) -> int:
        return self.put(bytes(self._item_bytes))

    def replace_list(self, at: int, items: Sequence[bytes]) -> None:
        """Link new blocks from `at`, each with the link to the next and then one of `items`."""
        first, old = 0, self._store.link(at)
        for item in reversed(items):
            first = self.put(_LINK.pack(first) + item)
        self._store.publish(at, first)
        while old:
            self.retire(old)
            old = self._store.link(old + NEXT)

    def retire(self, offset: int) -> None:
        (self._retired if self._store.await_readers else self._free).append(offset)

    def _reclaim(self) -> int:
        assert self._store.await_readers
        self._store.await_readers()
        self._free, self._retired = self._retired, []
        return self._free.pop()
