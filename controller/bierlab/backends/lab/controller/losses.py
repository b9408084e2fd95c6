"""Frames that were lost and that no program dropped, read from accounting.py's counter.

Each figure is what one place passed on, less what the next took in. The second is read later, so
frames on their way do not count as lost: a figure is exact in a quiet lab, and low under traffic.
"""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

from bierlab.backends.lab.controller.accounting import COUNTER, Cells
from bierlab.control.bift import MAX_BLOCKS, MAX_PORT
from bierlab.control.device import Device
from bierlab.errors import RunFailed
from bierlab.switch.entries import CloneSession, MulticastGroup
from bierlab.topology.graph import Arc, Topology

_SESSIONS = 16
_PASSAGE_S = 0.05
"""What a frame is given to get through a queue, or across a link."""


def cells_for(topology: Topology) -> Cells:
    """Room for the controller's groups, and no more: each cell makes a reading slower."""
    ports = {end for link in topology.links for end in (link.a, link.b)}
    ports |= {port for ocs in topology.optical for port in ocs.ports}
    most = max(Counter(port.node for port in ports).values(), default=1)
    highest = min(max((port.number for port in ports), default=0), MAX_PORT)
    return Cells.of(groups=1 << min(most, MAX_BLOCKS), sessions=_SESSIONS, ports=highest + 1)


class Losses:
    def __init__(self, cells: Cells, devices: Mapping[str, Device]) -> None:
        """`devices` are the switches that answer, and may change."""
        self._cells, self._devices = cells, devices
        self._copies: dict[str, dict[int, int]] = {}
        self._offsets: dict[Arc, int] = {}

    def in_queues(self, switch: str, known: int = 0) -> int:
        """The copies that found an egress queue full, which are at least those `known`."""
        cells, packets = self._cells, self._packets(switch)
        queued = sum(packets[cell] * copies for cell, copies in self._fan_outs(switch).items())
        if queued - sum(packets[cell] for cell in cells.sent) <= known:
            return known
        time.sleep(_PASSAGE_S)
        packets = self._packets(switch)
        return max(known, queued - sum(packets[cell] for cell in cells.sent))

    def on_links(self, switch: str) -> Counter[str]:
        """By neighbour, the frames that a switch has sent and that have not arrived."""
        arcs = [arc for arc in self._offsets if arc.src.node == switch]
        sent, lost = self._packets(switch), Counter[str]()
        time.sleep(_PASSAGE_S if arcs else 0)
        for arc in arcs:
            with suppress(RunFailed):
                missing = sent[self._cells.sent[arc.src.number]] - self._received(arc)
                lost[arc.dst.node] += max(0, missing - self._offsets[arc])
        return +lost

    def watch(self, arcs: Iterable[Arc]) -> None:
        """Count these links from now, as the counters at their ends need not be of one age."""
        for arc in arcs:
            self._offsets.pop(arc, None)
            if {arc.src.node, arc.dst.node} <= self._devices.keys():
                with suppress(RunFailed):
                    received, sent = self._received(arc), self._packets(arc.src.node)
                    self._offsets[arc] = sent[self._cells.sent[arc.src.number]] - received

    def _received(self, arc: Arc) -> int:
        return self._packets(arc.dst.node)[self._cells.received[arc.dst.number]]

    def _packets(self, switch: str) -> Counter[int]:
        if switch not in self._devices:
            raise RunFailed(f"switch {switch} does not answer")
        counts = self._devices[switch].counter(COUNTER)
        return Counter({cell: packets for cell, (packets, _) in counts.items()})

    def _fan_outs(self, switch: str) -> dict[int, int]:
        """The copies that a packet in each cell stands for. A lab's groups never change."""
        if switch not in self._copies:
            regions = {MulticastGroup: self._cells.queued, CloneSession: self._cells.cloned}
            self._copies[switch] = {self._cells.queued[0]: 1} | {
                regions[type(entry)][entry.id]: len(entry.replicas)
                for entry in self._devices[switch].read()
                if isinstance(entry, MulticastGroup | CloneSession)
                and entry.id < len(regions[type(entry)])
            }
        return self._copies[switch]
