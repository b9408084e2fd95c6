"""The actions among which an action profile picks, as lists in the store."""

import heapq
import struct
from collections.abc import Collection
from itertools import count
from typing import NamedTuple

from bierlab.switch import layout
from bierlab.switch.status import Code, Refused
from bierlab.switch.store import Pool, Store


class Candidate(NamedTuple):
    handle: int
    call: bytes
    watch_port: int | None


class Handles:
    """BMv2 gives each unit of weight the lowest free number, and orders a group by those.

    With the same order, a flow takes the same member on both switches.
    """

    def __init__(self) -> None:
        self._free: list[int] = []
        self._unused = count()

    def take(self) -> int:
        return heapq.heappop(self._free) if self._free else next(self._unused)

    def resize(self, handles: list[int], length: int) -> None:
        handles += [self.take() for _ in range(length - len(handles))]
        while len(handles) > length:
            heapq.heappush(self._free, handles.pop())


class Lists:
    """The choices in the store: for each, its candidates whose ports are up."""

    def __init__(self, store: Store, plan: layout.ProfileLayout, name: str) -> None:
        self._links, self._blocks = Pool(store, plan.choices), Pool(store, plan.candidates)
        self._room, self._capacity, self._name = plan.capacity, plan.capacity, name
        self._down: frozenset[int] = frozenset()
        self.candidates: dict[int, list[Candidate]] = {}

    def check_room(self, weight: int, replaced: int) -> None:
        if weight + 1 > self._room + self._cost(replaced):
            raise Refused(
                f"{self._name} is full: its members, groups and weights come to {self._capacity}",
                Code.RESOURCE_EXHAUSTED,
            )

    def put(self, choice: int, candidates: list[Candidate]) -> int:
        """With a `choice` of 0, a new one is made."""
        self._room += self._cost(choice) - len(candidates) - 1
        choice = choice or self._links.put_zeros()
        self.candidates[choice] = sorted(candidates)
        self._publish(choice)
        return choice

    def remove(self, choice: int) -> list[Candidate]:
        self._room += self._cost(choice)
        self._blocks.replace_list(choice, [])
        self._links.retire(choice)
        return self.candidates.pop(choice)

    def set_ports_down(self, ports: Collection[int]) -> None:
        changed, self._down = self._down.symmetric_difference(ports), frozenset(ports)
        for choice, candidates in self.candidates.items() if changed else ():
            if any(each.watch_port in changed for each in candidates):
                self._publish(choice)

    def _cost(self, choice: int) -> int:
        return len(self.candidates[choice]) + 1 if choice else 0

    def _publish(self, choice: int) -> None:
        calls = [each.call for each in self.candidates[choice] if each.watch_port not in self._down]
        blocks = [struct.pack("=I", len(calls) - n) + call for n, call in enumerate(calls)]
        self._blocks.replace_list(choice, blocks)
