"""What a lab is doing, read again and again."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bierlab.backends.lab.client import Lab
    from bierlab.topology.graph import Arc


class LinkRate(NamedTuple):
    """One direction of a link."""

    src: str
    dst: str
    rate_bps: float
    """Of the Ethernet frames that it delivered since the reading before."""
    capacity_bps: float
    up: bool


class Dropped(NamedTuple):
    place: str
    """A switch, or `queues`."""
    reason: str
    packets: int
    new: int
    """Since the reading before."""


class Reading(NamedTuple):
    uptime_s: float
    links: list[LinkRate]
    drops: list[Dropped]
    circuits: list[str]


class _Sample(NamedTuple):
    at_s: float
    delivered_bytes: dict[Arc, int]
    drops: dict[tuple[str, str], int]


def readings(lab: Lab, every_s: float = 1) -> Iterator[Reading]:
    """Without end. The first comes after `every_s`."""
    before = _sample(lab)
    while True:
        time.sleep(max(0, before.at_s + every_s - time.monotonic()))
        now = _sample(lab)
        yield _between(lab, before, now)
        before = now


def _sample(lab: Lab) -> _Sample:
    supervisor, arcs = lab.rpc.supervisor, None
    while arcs != (latest := supervisor.topology().arcs):  # Circuits may change meanwhile.
        arcs, counters = latest, lab.counters()
    by_switch = lab.drops() if lab.status().controller.pid else {}
    drops = {(s, reason): n for s, reasons in by_switch.items() for reason, n in reasons.items()}
    drops["queues", "full"] = lab.queue_drops()
    return _Sample(counters.at_s, dict(zip(latest, counters.delivered_bytes, strict=True)), drops)


def _between(lab: Lab, before: _Sample, now: _Sample) -> Reading:
    status = lab.status()
    down = {end for link in status.links if not link.up for end in (link.a, link.b)}
    earlier = {arc.dst: total for arc, total in before.delivered_bytes.items()}
    links = [
        LinkRate(
            str(src) if src.number else src.node,
            str(dst) if dst.number else dst.node,
            8 * (total - earlier.get(dst, total)) / (now.at_s - before.at_s),
            link.rate_bps or 0,
            str(src) not in down,
        )
        for (src, dst, link), total in now.delivered_bytes.items()
    ]
    drops = [
        Dropped(*key, packets, _rise(before.drops.get(key, 0), packets))
        for key, packets in now.drops.items()
        if packets
    ]
    circuits = [
        f"{link.ocs}: {link.a} {'->' if link.one_way else '<->'} {link.b}"
        for link in lab.rpc.emulation.circuits()
    ]
    return Reading(status.uptime_s, links, drops, circuits)


def _rise(before: int, now: int) -> int:
    """A switch that restarts counts from 0 again."""
    return now - before if now >= before else now
