"""Why a frame goes where it goes: each switch's explanation, from the first to the last.

Nothing is sent, and no counter or register changes. So a frame that meets one switch twice is
explained twice from the same state.
"""

from collections import deque
from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from bierlab.switch.explain.steps import Explanation
from bierlab.topology.graph import Link, Port, Topology

MAX_VISITS = 1024


class Explainer(Protocol):
    def explain(self, port: int, frame: bytes) -> Explanation: ...


class Visit(NamedTuple):
    at: Port
    came_from: str
    frame: bytes
    explanation: Explanation | None
    """None at a host."""
    lost: tuple[str, ...] = ()
    """What became of each copy that left and reached nothing."""

    @property
    def title(self) -> str:
        if self.explanation is None:
            return f"{self.at.node} receives {len(self.frame)} bytes from {self.came_from}"
        return (
            f"{self.at.node}, port {self.at.number}: {len(self.frame)} bytes from {self.came_from}"
        )

    def __str__(self) -> str:
        lines = [*self.explanation.lines(), *self.lost] if self.explanation else []
        return "\n  ".join([self.title, *lines])


class Journey(NamedTuple):
    visits: list[Visit]
    cut_short: bool = False
    """Whether the frame was still travelling after MAX_VISITS."""

    @property
    def receivers(self) -> list[str]:
        """A host for each copy that arrives."""
        return [visit.at.node for visit in self.visits if visit.explanation is None]

    @property
    def remarks(self) -> list[str]:
        endless = f"still travelling after {MAX_VISITS} hops, so probably in a loop"
        return [endless] * self.cut_short if self.visits else ["the sender's link is down"]

    def __str__(self) -> str:
        return "\n".join([*map(str, self.visits), *self.remarks])


def follow(
    topology: Topology,
    switches: Mapping[str, Explainer],
    host: str,
    frame: bytes,
    down: Collection[Link] = (),
) -> Journey:
    """What would become of `frame` if `host` sent it. `switches` may be a `Sim`'s."""
    arcs = {arc.src: arc for arc in topology.arcs}
    working = {port: arc.dst for port, arc in arcs.items() if arc.link not in down}
    first = Port(topology.host(host).name, 0)
    waiting, visits = deque([(first, frame)] if first in working else []), list[Visit]()
    while waiting and len(visits) < MAX_VISITS:
        source, frame = waiting.popleft()
        at = working[source]
        explanation = switches[at.node].explain(at.number, frame) if at.number else None
        copies = (
            [(Port(at.node, n), copy) for n, copy in explanation.outputs] if explanation else []
        )
        waiting += [(port, copy) for port, copy in copies if port in working]
        lost = tuple(
            f"port {port.number} " + ("has a link that is down" if port in arcs else "has no link")
            for port, _ in copies
            if port not in working
        )
        visits.append(Visit(at, source.node, frame, explanation, lost))
    return Journey(visits, bool(waiting))
