"""A host's registered memory, and the chunks that wait for parts of it to fill."""

from collections.abc import Callable

import numpy as np

from bierlab.transport.part import Part
from bierlab.wire.multiwrite import Kind

Payload = bytes | memoryview


class Buffer:
    def __init__(self, part: Part, memory: memoryview, release: Callable[[int], None]) -> None:
        """`release` is told the index of each chunk for other hosts, once it may be sent."""
        self._part, self.memory, self._release = part, memory, release
        self.lane = np.dtype(part.lane)
        self._unlocks = part.unlocks
        self._waits = [chunk.waits for chunk in part.chunks]
        for index, chunk in enumerate(part.chunks):
            if not chunk.waits:
                self._start(index)

    def store(self, step: int, add: bool, address: int, payload: Payload) -> None:
        if add:
            self.add(address, payload)
        else:
            self.memory[address : address + len(payload)] = payload
        if self._unlocks:
            self.landed(step, address, len(payload))

    def add(self, address: int, payload: Payload) -> None:
        lanes = np.frombuffer(self.memory[address : address + len(payload)], self.lane)
        lanes += np.frombuffer(payload, self.lane)

    def landed(self, step: int, address: int, length: int) -> None:
        for index in self._unlocks.get((step, address, length), ()):
            self._waits[index] -= 1
            if not self._waits[index]:
                self._start(index)

    def _start(self, index: int) -> None:
        chunk = self._part.chunks[index]
        if chunk.audience:
            self._release(index)
        else:
            payload = self.memory[chunk.source : chunk.source + chunk.length]
            self.store(chunk.step, chunk.kind == Kind.ADD, chunk.address, payload)
