"""A spanning tree as the switches hold it: a BIFT that sends each host's bit along the tree."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from bierlab.topology.graph import Link, Port

Ends = tuple[Port, Port]


class Tree(NamedTuple):
    arcs: tuple[Ends, ...]
    """Each leads away from the root."""

    def masks(
        self, ranks: Mapping[str, int], working: Collection[Ends]
    ) -> dict[str, dict[int, int]]:
        """For each switch on the tree, the F-BM of its ports.

        Where its way to the root is `working`, all other hosts lie that way, as in `walk`.
        """
        entry = {dst.node: (src, dst) for src, dst in self.arcs}
        children = defaultdict(list)
        for src, dst in self.arcs:
            children[src.node].append(dst.node)
        order = list(children.keys() - entry.keys())
        climbs, everyone = set(order), (1 << len(ranks)) - 1
        for node in order:
            order += children[node]
            if node in climbs:
                climbs.update(each for each in children[node] if entry[each][::-1] in working)
        below = {node: 1 << ranks[node] if node in ranks else 0 for node in order}
        masks: dict[str, dict[int, int]] = defaultdict(dict)
        for node in order[:0:-1]:
            src, dst = entry[node]
            below[src.node] |= below[node]
            masks[src.node][src.number] = below[node]
            if node in climbs:
                masks[node][dst.number] = everyone & ~below[node]
        return {node: of for node, of in masks.items() if node not in ranks}


class Marking(NamedTuple):
    """How the queues of links of one rate mark frames."""

    rate_bps: float
    kmin_bytes: float
    kmax_bytes: float
    pmax: float
    """The chance rises from 0 at `kmin_bytes` to this at `kmax_bytes`, and is 1 beyond."""
    depth_bytes: float


class Overlay(NamedTuple):
    """The routes of a wiring that need not stand, in a sub-domain of their own."""

    sub_domain: int
    circuits: tuple[Link, ...]
    like: int
    """The sub-domain whose shortest paths it has."""
    trees: tuple[Tree, ...]


class RunTables(NamedTuple):
    """The entries that runs need beside a lab's own."""

    trees: tuple[Tree, ...] = ()
    by_hops: bool = False
    """Whether to fill the sub-domain HOPS."""
    markings: tuple[Marking, ...] = ()
    """For virtual queues, where the switches cannot see the real ones."""
    overlays: tuple[Overlay, ...] = ()
