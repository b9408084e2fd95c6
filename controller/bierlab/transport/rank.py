"""The Agent that carries out one rank's part of jobs, each step as soon as it may."""

from collections.abc import Sequence
from enum import Enum, auto
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from bierlab.arrays import Floats
from bierlab.transport.agent import Frame
from bierlab.transport.nic import Nic, Operation
from bierlab.transport.part import Part
from bierlab.transport.report import Report, total
from bierlab.wire.frames import Origin, fields_of

_ROUNDING = 1 + 1e-12


class Action(Enum):
    WAIT = auto()
    COMPUTE = auto()
    """Like WAIT, but one at a time."""
    EXCHANGE = auto()
    """Start an operation, and go on when it is through."""
    LISTEN = auto()
    """Go on when an operation that only others start has arrived."""


class Step(NamedTuple):
    action: Action
    after: tuple[int, ...]
    """Other steps of the rank."""
    time_s: float = 0.0
    """How long it takes or, of an exchange, how long its sending is held back."""
    transfer: int = -1
    """The number of its operation."""
    earliest_s: float = 0.0
    """An exchange sends nothing before this time."""


class Supply(Protocol):
    """Opens each operation on all its ranks, before the first of them starts it."""

    def join(self, agent: "RankAgent") -> None: ...

    def need(self, transfer: int) -> None: ...

    def release(self, transfer: int) -> None:
        """One of its ranks needs nothing more, but must go on answering the others."""


def times_of(memory: memoryview, steps: int) -> Floats:
    """An agent notes each step's start and end at the head of its host's memory."""
    return np.frombuffer(memory, np.float64, 2 * steps).reshape(steps, 2)


class RankAgent:
    def __init__(
        self, origin: Origin, steps: Sequence[Step], supply: Supply, memory: memoryview
    ) -> None:
        self.nic, self.rank, self.memory = Nic(origin), origin.bfr_id - 1, memory
        self._steps, self._supply, self._times_s = steps, supply, times_of(memory, len(steps))
        self._waiting, self._left = [len(step.after) for step in steps], len(steps)
        self._followers: list[list[int]] = [[] for _ in steps]
        for number, step in enumerate(steps):
            for earlier in step.after:
                self._followers[earlier].append(number)
        self._timers: list[tuple[float, int]] = []
        self._queue: list[tuple[float, int]] = []
        """Steps to compute, with the times at which they became ready."""
        self._free_s, self._begun = 0.0, False
        self._open: dict[int, Operation] = {}
        self._awaited: dict[int, int] = {}
        """Steps by their operations."""
        self._unanswered: list[int] = []
        self._closed = Report()
        supply.join(self)

    @property
    def wake_s(self) -> float:
        if not self._begun:
            return 0.0
        return self._timers[0][0] if self._timers else inf

    @property
    def done(self) -> bool:
        return not (self._left or self._unanswered)

    @property
    def report(self) -> Report:
        """Without landings, which are large."""
        return total([self._closed, *(_counts(each) for each in self._open.values())])

    def open(self, transfer: int, part: Part, op: int, memory: memoryview) -> None:
        self._open[transfer] = self.nic.open(part, op, memory)

    def close(self, transfer: int) -> Report:
        self.nic.close(operation := self._open.pop(transfer))
        self._closed = total([self._closed, _counts(operation)])
        return operation.report

    def awaits(self, transfer: int) -> bool:
        return transfer in self._awaited

    def is_answered(self, transfers: frozenset[int]) -> bool:
        """Whether none of these, once through, still lacks an ACK."""
        return transfers.isdisjoint(self._unanswered)

    def go_on(self, transfer: int, now_s: float) -> None:
        """End the step that awaits it."""
        self._finish(self._awaited.pop(transfer), now_s)

    def receive(self, frame: bytes | memoryview, now_s: float) -> None:
        self._closed.ignore("stale operation" if fields_of(frame) else "malformed")

    def poll(self, now_s: float) -> list[Frame]:
        """All that is due comes first, so that ties for the computing go by the steps' order."""
        if not self._begun:
            self._begun = True
            for number in [number for number, waits in enumerate(self._waiting) if not waits]:
                self._ready(number, 0.0)
        while self._pass_timer(now_s) or self._pass_operations(now_s) or self._compute_next():
            pass
        self._release()
        return []

    def _ready(self, number: int, at_s: float) -> None:
        step, self._times_s[number, 0] = self._steps[number], at_s
        if step.action is Action.WAIT:
            heappush(self._timers, (at_s + step.time_s, number))
        elif step.action is Action.COMPUTE:
            heappush(self._queue, (at_s, number))
        else:
            self._awaited[step.transfer] = number
        if step.action is Action.EXCHANGE:
            self._supply.need(step.transfer)
            self.nic.start(self._open[step.transfer], max(at_s + step.time_s, step.earliest_s))

    def _finish(self, number: int, at_s: float) -> None:
        self._times_s[number, 1], self._left = at_s, self._left - 1
        self._closed.finished_s = max(self._closed.finished_s, at_s)
        for follower in self._followers[number]:
            self._waiting[follower] -= 1
            self._times_s[follower, 0] = max(self._times_s[follower, 0], at_s)
            if not self._waiting[follower]:
                self._ready(follower, float(self._times_s[follower, 0]))

    def _pass_timer(self, now_s: float) -> bool:
        """It ends when it was due, so that a host that wakes late does not add up the delays."""
        if due := bool(self._timers) and self._timers[0][0] <= now_s * _ROUNDING:
            at_s, number = heappop(self._timers)
            if self._steps[number].action is Action.COMPUTE:
                self._free_s = at_s
            self._finish(number, at_s)
        return due

    def _pass_operations(self, now_s: float) -> bool:
        through = [each for each in self._awaited if (op := self._sound(each)) and op.through]
        for transfer in through:
            self._unanswered.append(transfer)
            self.go_on(transfer, now_s)
        return bool(through)

    def _compute_next(self) -> bool:
        if begins := bool(self._queue) and self._free_s < inf:
            ready_s, number = heappop(self._queue)
            self._times_s[number, 0] = start_s = max(ready_s, self._free_s)
            heappush(self._timers, (start_s + self._steps[number].time_s, number))
            self._free_s = inf
        return begins

    def _release(self) -> None:
        for transfer in [
            each for each in self._unanswered if (op := self._sound(each)) and op.done
        ]:
            self._unanswered.remove(transfer)
            self._supply.release(transfer)

    def _sound(self, transfer: int) -> Operation | None:
        """The operation, if it is open. Raises RunFailed if it has given up."""
        if operation := self._open.get(transfer):
            operation.check()
        return operation


def _counts(operation: Operation) -> Report:
    """A rank has finished when its last step has."""
    (report := operation.report).take_landings()
    report.finished_s = 0.0
    return report


class Loaded(NamedTuple):
    """An operation, and its place in the host's memory."""

    part: Part
    op: int
    buffer: slice


class Preloaded(NamedTuple):
    """The Supply of a host in real time, which has no time to build anything while it runs."""

    operations: dict[int, Loaded]

    def join(self, agent: RankAgent) -> None:
        for transfer, (part, op, buffer) in self.operations.items():
            agent.open(transfer, part, op, agent.memory[buffer])

    def need(self, transfer: int) -> None:
        pass

    def release(self, transfer: int) -> None:
        pass
