"""The routes of one sub-domain, as forwarding bit masks for switches and as paths for models."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bierlab.routing.domains import carries, check_sub_domain
from bierlab.routing.ecmp import Preferences
from bierlab.routing.shortest import Exit, shortest_paths
from bierlab.topology.graph import Link, Topology

NO_ARC = -1

Ints = NDArray[np.int32]


class Routes:
    """Shortest paths that avoid the links in `down`.

    Switches are indices into `topology.switches` and arcs into `topology.arcs`. A set of hosts is
    an integer with bit `rank` set, which is the bitstrings of all SIs laid end to end.
    """

    def __init__(
        self, topology: Topology, sub_domain: int = 0, down: frozenset[Link] = frozenset()
    ) -> None:
        check_sub_domain(topology, sub_domain)
        self.topology = topology
        self._switches = {switch.name: i for i, switch in enumerate(topology.switches)}
        self._ranks = {host.name: rank for rank, host in enumerate(topology.hosts)}
        self._exits = self._find_exits(sub_domain)
        ends = {(link.a, link.b) for link in down}
        self._dead = frozenset(
            i for i, arc in enumerate(topology.arcs) if (arc.link.a, arc.link.b) in ends
        )
        intact = shortest_paths(self._exits, frozenset())
        # Ranked on the intact graph, so that a failure moves only the paths that it breaks.
        self._preferences = Preferences(self._exits, intact)
        self._shortest = shortest_paths(self._exits, self._dead) if self._dead else intact
        self.variants: int = self._preferences.variants
        """`entropy % variants` picks a table. Going round them loads parallel paths evenly."""

    def _find_exits(self, sub_domain: int) -> list[list[Exit]]:
        exits: list[list[Exit]] = [[] for _ in self._switches]
        for i, (src, dst, link) in enumerate(self.topology.arcs):
            if dst.node in self._ranks:
                way = Exit(i, src.number, None, 1 << self._ranks[dst.node])
            elif src.node in self._switches and carries(self.topology, sub_domain, link):
                way = Exit(i, src.number, self._switches[dst.node])
            else:
                continue
            exits[self._switches[src.node]].append(way)
        return [sorted(ways, key=lambda way: way.port) for ways in exits]

    def downhill(self, switch: int) -> dict[int, int]:
        """The hosts that each port lies on a shortest path to."""
        pairs = zip(self._exits[switch], self._shortest.downhill[switch], strict=True)
        return {way.port: hosts for way, hosts in pairs}

    def rings(self, switch: int) -> list[int]:
        """The hosts at each distance from a switch, its own first."""
        return [ring[switch] for ring in self._shortest.rings]

    def masks(self, switch: int) -> list[dict[int, int]]:
        """For each variant, the F-BM of each port in use (RFC 8279 section 6.4)."""
        downhill = list(self.downhill(switch).items())
        orders = np.argsort(self._preferences.ranks(switch), axis=1, kind="stable").tolist()
        tables = []
        for order in orders:
            table, taken = {}, 0
            for port, hosts in map(downhill.__getitem__, order):
                if mask := hosts & ~taken:
                    table[port] = mask
                    taken |= mask
            tables.append(table)
        return tables

    def paths(self, sources: ArrayLike, receivers: ArrayLike, entropies: ArrayLike) -> Ints:
        """`[n, hops]`: the arcs from rank to rank, padded with -1, and only -1 if there is no way.

        The three arguments are broadcast together. All paths of one source and entropy form a tree.
        """
        source, receiver, entropy = (
            np.ravel(each).astype(np.int64)
            for each in np.broadcast_arrays(sources, receivers, entropies)
        )
        (up, down, column), (choice_of, choices) = self._host_links, self._choices
        variant, last, goal = entropy % self.variants, down[receiver], column[receiver]
        arc = np.where(last == NO_ARC, NO_ARC, up[source])
        hops, arrived = [], np.zeros(len(source), bool)
        while (moving := arc != NO_ARC).any():
            hops.append(arc)
            arrived |= moving & (arc == last)
            at = self._heads[arc]
            onward = np.where(at == self._tails[last], last, choices[choice_of[at, goal], variant])
            arc = np.where(moving & ~arrived, onward, NO_ARC)
        paths = np.array(hops, np.int32).reshape(len(hops), len(source)).T
        return np.where(arrived[:, None], paths, np.int32(NO_ARC))

    @cached_property
    def _heads(self) -> Ints:
        return np.array(
            [self._switches.get(arc.dst.node, 0) for arc in self.topology.arcs], np.int32
        )

    @cached_property
    def _tails(self) -> Ints:
        return np.array(
            [self._switches.get(arc.src.node, 0) for arc in self.topology.arcs], np.int32
        )

    @cached_property
    def _host_links(self) -> tuple[Ints, Ints, Ints]:
        """By rank: the arc up, the arc down, and a column that hosts on one switch share."""
        up, down = np.full((2, len(self._ranks)), NO_ARC, np.int32)
        for i, (src, dst, _) in enumerate(self.topology.arcs):
            if src.node in self._ranks and i not in self._dead:
                up[self._ranks[src.node]] = i
            if dst.node in self._ranks and i not in self._dead:
                down[self._ranks[dst.node]] = i
        homes = np.where(down == NO_ARC, -1, self._tails[down])
        return up, down, np.unique(homes, return_inverse=True)[1].astype(np.int32)

    @cached_property
    def _choices(self) -> tuple[Ints, Ints]:
        """The row for each `[switch, column]`, and the arc for each `[row, variant]`."""
        ranks = np.unique(self._host_links[2], return_index=True)[1]
        choice_of = np.zeros((len(self._exits), len(ranks)), np.int32)
        rows, count = [np.full((1, self.variants), NO_ARC, np.int32)], 1
        for switch, ways in enumerate(self._exits):
            if ways:
                leads = _members(self._shortest.downhill[switch], ranks, len(self._ranks))
                candidates, which = _distinct_rows(leads.T)
                choice_of[switch] = count + which
                rows.append(self._choose(switch, candidates))
                count += len(candidates)
        return choice_of, np.concatenate(rows)

    def _choose(self, switch: int, candidates: NDArray[np.bool_]) -> Ints:
        """`[set, variant]`: the preferred arc in each set of candidate exits."""
        arcs = np.array([way.arc for way in self._exits[switch]], np.int32)
        only = np.where(candidates.any(axis=1), arcs[candidates.argmax(axis=1)], NO_ARC)
        chosen = np.repeat(only[:, None], self.variants, axis=1).astype(np.int32)
        if (several := candidates.sum(axis=1) > 1).any():
            ranks = self._preferences.ranks(switch)
            eligible = np.where(candidates[several, None, :], ranks, np.iinfo(np.int32).max)
            chosen[several] = arcs[eligible.argmin(axis=2)]
        return chosen


def _members(sets: Sequence[int], ranks: NDArray[np.intp], hosts: int) -> NDArray[np.bool_]:
    """`[set, i]`: whether a set of hosts holds `ranks[i]`."""
    packed = b"".join(each.to_bytes(hosts // 8 + 1, "little") for each in sets)
    octets = np.frombuffer(packed, np.uint8).reshape(len(sets), -1)
    return (octets[:, ranks >> 3] >> (ranks & 7).astype(np.uint8) & 1).astype(bool)


def _distinct_rows(rows: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Like `np.unique(rows, axis=0, return_inverse=True)`, which is far slower on booleans."""
    packed = np.ascontiguousarray(np.packbits(rows, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], which
