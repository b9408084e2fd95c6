"""Flows as a fluid: from its start, each takes its max-min fair share of the links it crosses."""

from dataclasses import replace

import numpy as np

from bierlab.arrays import Floats, Ints, expand, largest
from bierlab.routing.loads import Loads
from bierlab.routing.routing import Routing
from bierlab.transport.routed import Routed

_CELLS_AT_ONCE = 1 << 21
_IDLE = 0.01
"""What a flow frees may idle for this share of the youngest flow's age, so that ends coincide."""
_TIE = 1.001
"""Shares this close count as one."""


class Sharing:
    def __init__(self, routed: Routed, routing: Routing, byte_s: Floats) -> None:
        flow, self._arc, wire_bytes = _crossings(routed, routing)
        flows, self._arcs = len(routed.writes), len(byte_s)
        busy_s = wire_bytes * byte_s[self._arc]
        self._start_s = routed.writes.start_s.clip(0)
        self._first = np.searchsorted(flow, np.arange(flows + 1))
        self.alone_s = largest(busy_s, flow, flows)
        """What each flow would take on idle links."""
        self._bytes = routed.writes.length
        self._byte_s = busy_s / self._bytes[flow]
        """What a byte of the flow costs the arc: less where the flow is sprayed."""

    def times_s(self, pieces: Ints, phase: Floats) -> Floats:
        """For each of a flow's equal `pieces`, flow by flow: when its share `phase` has left."""
        first = np.cumsum(pieces) - pieces
        times_s = np.repeat(self._start_s, pieces)
        sent, passed = np.zeros(len(pieces)), np.zeros_like(pieces)
        waiting = np.argsort(self._start_s, stable=True)
        waiting = waiting[self.alone_s[waiting] > 0]
        starts_s = np.append(self._start_s[waiting], np.inf)
        active, begun, now_s = waiting[:0], 0, 0.0
        while len(active) or begun < len(waiting):
            now_s = now_s if len(active) else starts_s[begun]
            due = int(np.searchsorted(starts_s, now_s, side="right"))
            active, begun = np.append(active, waiting[begun:due]), due
            count = pieces[active]
            speed = self._rates(active) / self._bytes[active] * count
            left_s = (count - sent[active]) / speed
            step_s = max(left_s.min(), _IDLE * (now_s - self._start_s[active[-1]]))
            step_s = min(step_s, starts_s[begun] - now_s)
            ended = left_s <= step_s
            reached = np.floor(sent[active] + speed * step_s - phase[active]).astype(np.int64) + 1
            reached = np.where(ended, count, np.minimum(reached, count))
            row, place = expand(reached - passed[active])
            flow = active[row]
            piece = passed[flow] + place
            times_s[first[flow] + piece] = now_s + (piece + phase[flow] - sent[flow]) / speed[row]
            sent[active] += speed * step_s
            passed[active], active = reached, active[~ended]
            now_s = starts_s[begun] if step_s == starts_s[begun] - now_s else now_s + step_s
        return times_s

    def _rates(self, active: Ints) -> Floats:
        """In bytes a second. Each round fills the links whose flows have no tighter one."""
        flow, place = expand(self._first[active + 1] - self._first[active])
        row = self._first[active][flow] + place
        arc, byte_s = self._arc[row], self._byte_s[row]
        rate, room = np.zeros(len(active)), np.ones(self._arcs)
        while len(flow):
            cost = np.bincount(arc, byte_s)[arc] / room[arc].clip(1e-9)
            worst = largest(cost, flow, len(active))[flow]
            full = largest(worst, arc, self._arcs)[arc] <= cost * _TIE
            rate[flow[full]] = 1 / worst[full]
            rising = rate[flow] == 0
            room -= np.bincount(arc, byte_s * rate[flow], self._arcs)
            flow, arc, byte_s = flow[rising], arc[rising], byte_s[rising]
        return rate


def _crossings(routed: Routed, routing: Routing) -> tuple[Ints, Ints, Ints]:
    """A write, an arc that it crosses and its bytes there, by write."""
    found, at_once = [], max(1, _CELLS_AT_ONCE // len(routing.arcs.tail))
    for first in range(0, len(routed.writes), at_once):
        rows = np.arange(first, min(first + at_once, len(routed.writes)))
        loads, apart = (
            Loads(routing, len(rows)),
            replace(routed.writes.take(rows), stage=rows - first),
        )
        Routed(apart, rows, routed.choice.take(rows)).add_to(loads)
        write, arc = np.nonzero(loads.wire_bytes)
        found.append((write + first, arc, loads.wire_bytes[write, arc]))
    write, arc, wire_bytes = map(np.concatenate, zip(*found, strict=True))
    return write, arc, wire_bytes
