"""All the routes that a run can pick from: ECMP variants, and the trees of its policy."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bierlab.arrays import Flags, distinct, distinct_pairs
from bierlab.errors import BadInput, unknown
from bierlab.routing import palette
from bierlab.routing.arcs import NO_ARC, arcs_of, heights
from bierlab.routing.atlas import Atlas, new_atlas
from bierlab.routing.domains import HOPS, by_hops, sub_domains
from bierlab.routing.policy import trees_from
from bierlab.routing.routes import Routes
from bierlab.routing.trees import RunTables, Tree
from bierlab.routing.walk import Tables
from bierlab.topology.graph import Topology
from bierlab.wire.bier import DEFAULT_BSL

PACKED, SHORTEST = "packed", "shortest"
MAX_BIFTS = 2048
"""On one switch, over all sub-domains and SIs."""
_ENTRIES_IN_ALL = 32_000
"""Beyond so many entries on all switches together, writing them takes longer than many a run."""
_LEAST_TREES, _CABLE_TREES = 48, 16
_PATHS_CHECKED = 1 << 18


class _Trees(NamedTuple):
    entries: palette.Entries
    note: str = ""


class Routing:
    """`policy` is `packed`, `shortest` or a user's file. Nothing is worked out until it is used."""

    def __init__(
        self,
        topology: Topology,
        policy: str | Path = PACKED,
        host_delay_s: float = 0.0,
        sub_domain: int | None = None,
    ) -> None:
        """`sub_domain` has the ECMP variants. If left out, they are those with the fewest hops."""
        if policy not in (PACKED, SHORTEST) and not str(policy).endswith(".py"):
            raise unknown("routing policy", str(policy), [PACKED, SHORTEST, "FILE.py"])
        self.topology, self.policy, self.host_delay_s = topology, policy, host_delay_s
        self.sub_domain = by_hops(topology) if sub_domain is None else sub_domain
        self.arcs = arcs_of(topology, host_delay_s)
        self._within: dict[int, Routing] = {}

    def on(self, topology: Topology) -> "Routing":
        """The same policy, after a change of circuits."""
        same = topology is self.topology or topology.links == self.topology.links
        return self if same else Routing(topology, self.policy, self.host_delay_s)

    def within(self, sub_domain: int) -> "Routing":
        """Shortest paths in one sub-domain."""
        if sub_domain not in self._within:
            self._within[sub_domain] = Routing(
                self.topology, SHORTEST, self.host_delay_s, sub_domain
            )
            if sub_domain == self.sub_domain:
                self._within[sub_domain].routes = self.routes
                self._within[sub_domain]._crossed = self._crossed
        return self._within[sub_domain]

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.topology, self.sub_domain)

    @cached_property
    def tables(self) -> Tables:
        choice, choices = self.routes.choices
        entry = self._trees.entries
        two_way = np.append(self.arcs.reverse != NO_ARC, True)[entry].all(axis=1)
        retraced = np.concatenate(
            [np.full(self.routes.variants, self._variants_are_trees), two_way]
        )
        column = self.routes.host_links[2]
        return Tables(self.routes.variants, column, choice, choices.ravel(), entry, retraced)

    @cached_property
    def atlas(self) -> Atlas:
        """Choosing routes writes to it, so only one thread may do that at a time."""
        return new_atlas(self.arcs, self.tables)

    @property
    def first_route(self) -> int:
        """Traffic takes the routes from this one on. A user's trees replace the ECMP variants."""
        return 0 if self.policy in (PACKED, SHORTEST) else self.routes.variants

    @property
    def chooses(self) -> bool:
        """Whether routes are picked by load. If not, chunks go round the ECMP variants."""
        return self.policy != SHORTEST and not (self.policy == PACKED and self._even)

    @property
    def note(self) -> str:
        return self._trees.note

    @cached_property
    def run_tables(self) -> RunTables:
        """What the switches must hold besides a lab's own routes."""
        arcs = self.topology.arcs
        trees = (
            Tree(tuple((arcs[i].src, arcs[i].dst) for i in entry[entry != NO_ARC].tolist()))
            for entry in self._trees.entries
        )
        return RunTables(tuple(trees), self.sub_domain == HOPS)

    @cached_property
    def _trees(self) -> _Trees:
        if not self.chooses:
            return _Trees(np.zeros((0, self.arcs.nodes), np.int32))
        room = self._room()
        if self.policy != PACKED:
            entries = trees_from(Path(self.policy), self.topology, self.arcs)
            note = f"only the first {room} of {len(entries)} trees fit the switches' tables"
            if not room:
                raise BadInput(f"the tables of {self.topology.name} have no room for a tree")
            return _Trees(entries[:room], note * (room < len(entries)))
        switches = len(self.topology.switches) * -(-self.arcs.hosts // DEFAULT_BSL)
        most = min(room, max(_ENTRIES_IN_ALL // switches, _LEAST_TREES))
        entries, wanted = palette.packed(self.arcs, most), sum(palette.wanted(self.arcs))
        note = (
            f"the switches' tables take {most} of the {wanted} trees that this fabric calls for, "
            "so times may be further from the bound"
        )
        entries = np.concatenate([entries, self._on_cables()])[:room]
        return _Trees(entries, note * (most < wanted // 3))

    def _on_cables(self) -> palette.Entries:
        """Trees packed for even traffic never take two hosts that circuits join round by cable."""
        topology = self.topology
        cables = replace(topology, links=tuple(link for link in topology.links if not link.ocs))
        if len(cables.links) == len(topology.links):
            return np.zeros((0, self.arcs.nodes), np.int32)
        own = [number for number, arc in enumerate(topology.arcs) if not arc.link.ocs]
        found = palette.packed(arcs_of(cables, self.host_delay_s), _CABLE_TREES)
        return np.array([*own, NO_ARC], np.int32)[found]

    def _room(self) -> int:
        others = set(sub_domains(self.topology)) - {self.sub_domain}
        held = self.routes.variants + sum(Routes(self.topology, each).variants for each in others)
        sets = -(-self.arcs.hosts // DEFAULT_BSL)
        # BIER-TE may take four entries for each of ours. Only `model` takes more than 16 sets.
        return _LEAST_TREES if sets > 16 else max(0, MAX_BIFTS // sets - held - 4)

    @cached_property
    def _even(self) -> bool:
        """Whether going round the ECMP variants is as good as any packing, as in a fat tree."""
        arcs = self.arcs
        between = arcs.data & (np.minimum(arcs.tail, arcs.head) >= arcs.hosts)
        if not (self._variants_are_trees and self._crossed[1][between].all()):
            return False
        height = heights(arcs.hosts, arcs.nodes, arcs.tail[arcs.data], arcs.head[arcs.data])
        tier = (height[arcs.tail] + height[arcs.head])[between]
        kinds = set(zip(tier.tolist(), arcs.byte_s[between].tolist(), strict=True))
        return self.routes.variants == 1 or len(kinds) == len(distinct(tier))

    @property
    def _variants_are_trees(self) -> bool:
        return self._crossed[0]

    @cached_property
    def _crossed(self) -> tuple[bool, Flags]:
        """Whether each variant's paths lie in one tree, and the arcs between switches in use.

        On a large fabric this follows the paths of a sample of senders.
        """
        arcs, variants = self.arcs, self.routes.variants
        leaves = np.unique(self.routes.host_links[2], return_index=True)[1]
        senders = np.random.default_rng(0).permutation(leaves)
        senders = senders[: max(2, _PATHS_CHECKED // (variants * len(leaves)))]
        each = np.broadcast_arrays(*np.ix_(senders, leaves, np.arange(variants)))
        sender, receiver, variant = map(np.ravel, each)
        # The hosts' own links hang from the rest, and close no cycle.
        found, crossed = [(variant[:0], variant[:0])], np.zeros_like(arcs.data)
        for row, arc in self.routes.hops(sender, receiver, variant):
            if (arc == NO_ARC).any():
                return False, crossed
            found.append(distinct_pairs(variant[row], arc))
        variant, arc = map(np.concatenate, zip(*found, strict=True))
        if (arcs.reverse[arc] == NO_ARC).any():
            return False, crossed
        variant, link = distinct_pairs(variant, np.minimum(arc, arcs.reverse[arc]))
        ends = np.concatenate([arcs.tail[link], arcs.head[link]])
        nodes = len(distinct_pairs(np.tile(variant, 2), ends)[0])
        crossed[link] = crossed[arcs.reverse[link]] = True
        return len(link) == nodes - len(distinct(variant)), crossed
