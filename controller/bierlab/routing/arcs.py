"""A topology's directed links as arrays. Nodes are the hosts by rank, then the switches."""

from typing import NamedTuple

import numpy as np

from bierlab.arrays import Flags, Floats, Ints, rising_order
from bierlab.topology.graph import Topology

NO_ARC = -1
_UNSET_RATE_BPS = 100e9
"""Routes depend only on the ratios of rates, so any number serves where no link has one."""


class Arcs(NamedTuple):
    """In the order of `topology.arcs`."""

    hosts: int
    nodes: int
    tail: Ints
    head: Ints
    reverse: Ints
    """The other direction of the same link, or NO_ARC."""
    byte_s: Floats
    delay_s: Floats
    """With the time that a host takes to act on a frame, where the head is a host."""
    data: Flags
    """False for management links."""
    up: Ints
    """By rank, the arc from the host."""
    first_exit: Ints
    """Node v's arcs for data are `exits[first_exit[v] : first_exit[v + 1]]`."""
    exits: Ints


def arcs_of(topology: Topology, host_delay_s: float = 0.0) -> Arcs:
    hosts, arcs = len(topology.hosts), topology.arcs
    names = [host.name for host in topology.hosts] + [each.name for each in topology.switches]
    node = {name: number for number, name in enumerate(names)}
    tail = np.array([node[arc.src.node] for arc in arcs], np.int64)
    head = np.array([node[arc.dst.node] for arc in arcs], np.int64)
    index = {(arc.src, arc.dst): number for number, arc in enumerate(arcs)}
    data = np.array([not arc.link.management for arc in arcs], bool)
    up = np.full(hosts, NO_ARC)
    up[tail[tail < hosts]] = np.flatnonzero(tail < hosts)
    return Arcs(
        hosts=hosts,
        nodes=len(names),
        tail=tail,
        head=head,
        reverse=np.array([index.get((arc.dst, arc.src), NO_ARC) for arc in arcs], np.int64),
        byte_s=8 / np.array([a.link.rate_bps or a.link.width * _UNSET_RATE_BPS for a in arcs]),
        delay_s=np.array([a.link.delay_s or 0.0 for a in arcs]) + host_delay_s * (head < hosts),
        data=data,
        up=up,
        first_exit=np.cumsum(np.bincount(tail[data] + 1, minlength=len(names) + 1)),
        exits=np.flatnonzero(data)[rising_order(tail[data])],
    )


def heights(arcs: Arcs) -> Ints:
    """Each node's distance in links from the nearest host. -1 if no host reaches it."""
    height = np.where(np.arange(arcs.nodes) < arcs.hosts, 0, -1)
    while len(found := arcs.head[arcs.data & (height[arcs.tail] >= 0) & (height[arcs.head] < 0)]):
        height[found] = height.max() + 1
    return height
