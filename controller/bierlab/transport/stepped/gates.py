"""Circuit changes within jobs: each rank stops at a gate until the conductor has made the change.

A rank's status counts the gates that it has reached, and the verdict the changes that are made.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from bierlab.errors import RunFailed
from bierlab.routing.domains import DATA, MANAGEMENT
from bierlab.topology.graph import Link
from bierlab.transport.agent import Frame
from bierlab.transport.part import Part
from bierlab.transport.rank import RankAgent, Step, Supply
from bierlab.transport.stepped.conductor import Change
from bierlab.transport.stepped.signals import CONDUCTOR, Protocol
from bierlab.wire.frames import Origin


class Gates(NamedTuple):
    """What all ranks know of a run's changes."""

    protocol: Protocol
    drained: Sequence[frozenset[int]]
    """By change, the transfers that must have had their last answer."""
    sub_domains: Mapping[int, int]
    """By transfer, that of its wiring."""


def gate_of(change: int) -> int:
    """What a step listens for, in place of a transfer, to wait for a change."""
    return -1 - change


class GatedRank(RankAgent):
    def __init__(
        self,
        gates: Gates,
        origin: Origin,
        steps: Sequence[Step],
        supply: Supply,
        memory: memoryview,
    ) -> None:
        self._gates, self._origin, self._protocol = gates, origin, gates.protocol
        self._made = self._passed = self._reached = 0
        self._reached_s, self._heard_s, self._ask_s = 0.0, 0.0, inf
        self._status(0.0, False)  # Scapy builds its template before the clock starts.
        super().__init__(origin, steps, supply, memory)

    @property
    def wake_s(self) -> float:
        return 0.0 if self._made > self._passed else min(super().wake_s, self._ask_s)

    def open(self, transfer: int, part: Part, op: int, memory: memoryview) -> None:
        if sub_domain := self._gates.sub_domains.get(transfer):
            managed = part.paths.feedback_sub_domain == MANAGEMENT
            paths = part.paths._replace(
                sub_domain=sub_domain,
                variants=len(part.retraced),
                feedback_sub_domain=MANAGEMENT if managed else DATA,
            )
            part = replace(part, paths=paths)
        super().open(transfer, part, op, memory)

    def receive(self, frame: bytes | memoryview, now_s: float) -> None:
        if verdict := self._protocol.verdict.read(frame):
            self._made, self._heard_s = max(self._made, verdict.rows[0][0]), now_s
        elif not self._protocol.status.read(frame):
            super().receive(frame, now_s)

    def poll(self, now_s: float) -> list[Frame]:
        if self._made > self._passed:
            self._passed, self._ask_s = self._made, inf
            self.go_on(gate_of(self._made - 1), now_s)
        frames = super().poll(now_s)
        if self._reached == self._passed and self._is_drained():
            self._reached, self._reached_s, self._heard_s = self._reached + 1, now_s, now_s
            frames.append(self._report(now_s, ask=False))
        elif self._ask_s <= now_s:
            frames.append(self._report(now_s, ask=True))
        return frames

    def _is_drained(self) -> bool:
        """Whether it stands at the next gate, and will send no more on the old circuits."""
        at_gate = self.awaits(gate_of(self._passed))
        return at_gate and self.is_answered(self._gates.drained[self._passed])

    def _report(self, now_s: float, ask: bool) -> Frame:
        """It asks again once the verdict is overdue, and then ever less often."""
        protocol = self._protocol
        if now_s - self._heard_s > protocol.patience_s:
            raise RunFailed(
                f"rank {self.rank} has not heard the conductor for {protocol.patience_s:g} s: "
                "the first host is dead or cut off"
            )
        overdue_s = now_s - self._reached_s - protocol.reconfig_s
        pause_s = max(overdue_s / 4, -overdue_s) + 2 * protocol.round_trip_s
        self._ask_s = now_s + min(pause_s, protocol.heartbeat_s)
        return self._status(now_s, ask)

    def _status(self, now_s: float, ask: bool) -> Frame:
        return self._protocol.status.frame(
            self._origin, (CONDUCTOR,), [(self._reached, now_s)], ask
        )


class Gatekeeper:
    """The conductor of jobs. It makes a change once every rank has reached its gate."""

    def __init__(
        self,
        first_circuits: list[Link],
        changes: Sequence[Change],
        origin: Origin,
        hosts: int,
        protocol: Protocol,
    ) -> None:
        self.first_circuits, self.protocol = first_circuits, protocol
        self._changes, self._origin = changes, origin
        self._reached = dict.fromkeys(range(1, hosts + 1), 0)
        self._made, self._ahead_s = 0, inf
        self._outbox: list[Frame] = []
        self.starts_s: list[float] = []
        """When each change began, by the hosts' clocks."""
        self._verdict(tuple(self._reached))  # Scapy builds its template before the clock starts.

    def receive(self, frame: bytes | memoryview, now_s: float) -> list[Change]:
        message = self.protocol.status.read(frame)
        if message is None or message.sender not in self._reached:
            return []
        ((count, sent_s),) = message.rows
        self._reached[message.sender] = max(self._reached[message.sender], count)
        self._ahead_s = min(self._ahead_s, now_s - sent_s)
        if message.ask:
            self._outbox.append(self._verdict((message.sender,)))
        if not len(self.starts_s) < min(len(self._changes), *self._reached.values()):
            return []
        self.starts_s.append(now_s - self._ahead_s)
        return [self._changes[len(self.starts_s) - 1]]

    def lit(self, change: Change) -> None:
        self._made += 1
        self._outbox.append(self._verdict(tuple(self._reached)))

    def frames(self) -> list[Frame]:
        out, self._outbox = self._outbox, []
        return out

    def _verdict(self, to: tuple[int, ...]) -> Frame:
        return self.protocol.verdict.frame(self._origin, to, [(self._made, self._made)])
