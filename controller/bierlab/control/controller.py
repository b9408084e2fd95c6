"""The controller. Start-up, a failure, a circuit change and a restart are all one operation."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from bierlab.control import ip, overlays, queues
from bierlab.control.bift import MAX_BIFTS, MAX_BLOCKS
from bierlab.control.converge import converge
from bierlab.control.describe import SwitchTables, describe
from bierlab.control.device import Device, Fleet, identity, index
from bierlab.control.drops import read_drops
from bierlab.control.wanted import Wanted, check_groups_fit, owns, wanted, with_trees, working_arcs
from bierlab.errors import BadInput, unknown
from bierlab.routing.domains import DATA
from bierlab.routing.te import TeBits
from bierlab.routing.trees import RunTables, Tree
from bierlab.switch.entries import TableEntry
from bierlab.topology.checks import check_group
from bierlab.topology.graph import Link, Topology

_NO_TABLES = RunTables()
_TOPOLOGIES_KEPT = 8
"""Enough for four rounds of a circuit change. Each holds the entries of every switch."""


class Controller:
    """Keeps the switches in `devices` filled for a topology. Calls must not overlap.

    It writes nothing until a method asks it to, and each returns once the entries are in place.
    `down` is the links known to have failed. `port_blocks` bounds the multicast groups on a switch
    at 2 ** port_blocks - 1: fewer are quicker to write, and make egress discard more copies.
    """

    def __init__(
        self,
        topology: Topology,
        devices: Mapping[str, Device],
        *,
        down: Iterable[Link] = (),
        port_blocks: int = MAX_BLOCKS,
        for_runs: RunTables = _NO_TABLES,
        most_bifts: int = MAX_BIFTS,
    ) -> None:
        self._most_bifts = most_bifts
        self._fleet = Fleet(devices, owns)
        self._port_blocks, self.for_runs = port_blocks, for_runs
        self._prepared: dict[Hashable, Wanted] = {}
        self._edges = ip.edge_switches(topology)
        self.topology = topology
        self.down = frozenset(map(self._own, down))
        self._wanted = self._prepare(topology, self.down)

    def reconcile(self) -> None:
        """Read every switch, and write what differs."""
        self._fleet.forget(self._fleet.devices)
        self.reconverge()

    def reconverge(self) -> None:
        """Route round the links that are down, trusting the record of what the switches hold."""
        self.for_runs = _unbroken(self.for_runs, self.topology, self.down)
        self._wanted = self._prepare(self.topology, self.down)
        tables = {switch: self._wanted.tables.get(switch, {}) for switch in self._fleet.devices}
        groups = [self._group_entries(*group) for group in self.topology.groups.items()]
        for switch in self._edges if groups else ():
            tables[switch] = tables[switch] | index(e for each in groups for e in each[switch])
        for switch, entries in queues.entries(self.topology, self.for_runs.markings).items():
            tables[switch] = tables[switch] | index(entries)
        for overlay in self.for_runs.overlays:
            for switch, own in overlays.entries(
                self.topology, overlay, self._wanted.blocks
            ).items():
                tables[switch] = tables[switch] | own
        converge(self._fleet, tables, self._wanted.routes)

    def set_device(self, switch: str, device: Device) -> None:
        """Take a new connection to a switch that has restarted, and refill it."""
        self._device(switch)
        self._fleet.devices[switch] = device
        self._fleet.forget([switch])
        self.reconverge()

    def prepare(self, topology: Topology) -> None:
        """Compute a topology's tables now, so that `set_topology` has only to write them."""
        self._prepare(topology, self._still_down(topology))

    def set_topology(self, topology: Topology) -> None:
        """Move to another topology, groups included. Nothing is lost if all links of both work."""
        self.prepare(topology)
        check_groups_fit(topology)
        self.topology, self.down = topology, self._still_down(topology)
        self._edges = ip.edge_switches(topology)
        self.for_runs = self.for_runs._replace(overlays=())
        self.reconverge()

    def set_run_tables(self, tables: RunTables) -> None:
        """Hold these trees from now on. It writes nothing if they are there already.

        No order of writes leads from one tree to another without a loop, so the old go first.
        """
        tables = tables._replace(by_hops=tables.by_hops or self.for_runs.by_hops)
        tables = tables._replace(markings=tables.markings or self.for_runs.markings)
        tables = tables._replace(overlays=tables.overlays or self.for_runs.overlays)
        if not tables.trees:
            tables = tables._replace(trees=self.for_runs.trees)
        tables = _unbroken(tables, self.topology, self.down)
        if tables == self.for_runs:
            return
        if tables.trees != self.for_runs.trees:
            self.remove_trees()
        self.for_runs = tables
        self.reconverge()

    def remove_trees(self) -> None:
        """Packets that are on them are lost."""
        if self.for_runs.trees:
            self.for_runs = self.for_runs._replace(trees=())
            self.reconverge()

    def fail_over(self, link: Link) -> None:
        """Note that a link is down, and switch on its backups: one write at each end.

        Packets take the tunnels until `reconverge`.
        """
        self.down |= {self._own(link)}
        tunnels = self._wanted.tunnels.protecting((link.a, link.b))
        self._fleet.put({end.node: index([entry]) for end, entry in tunnels.items()})

    def set_link(self, link: Link, up: bool) -> None:
        """Route over a link again, or fail over and then route round it."""
        if up:
            self.down -= {self._own(link)}
        else:
            self.fail_over(link)
        self.reconverge()

    def set_group(self, address: str, members: Iterable[str]) -> None:
        """Create a group or replace its members. Only edge switches are written to."""
        members = tuple(dict.fromkeys(members))
        check_group(self.topology, address, members)
        topology = replace(self.topology, groups={**self.topology.groups, address: members})
        check_groups_fit(topology)
        entries = self._group_entries(address, members)
        self.topology = topology
        self._fleet.put({switch: index(each) for switch, each in entries.items()})

    def remove_group(self, address: str) -> None:
        groups = dict(self.topology.groups)
        if address not in groups:
            raise unknown("group", address, groups)
        entries = self._group_entries(address, groups.pop(address))
        self.topology = replace(self.topology, groups=groups)
        self._fleet.delete({switch: map(identity, each) for switch, each in entries.items()})

    def unreachable(self) -> list[str]:
        """The hosts that failures have cut off from the largest part of the network."""
        hosts = self.topology.hosts
        routes = self._prepare(self.topology, self.down).routes[DATA]
        reach = (sum(routes.rings(switch)) for switch in range(len(self.topology.switches)))
        # Of equal parts, the one with the lowest rank counts as the network.
        largest = max(reach, key=lambda part: (part.bit_count(), -(part & -part)))
        return [host.name for rank, host in enumerate(hosts) if not largest >> rank & 1]

    def te_bitstrings(
        self, source: str, receivers: Iterable[str], avoid: Iterable[Link] = ()
    ) -> dict[int, int]:
        """By SI, the BIER-TE bitstring of a tree that uses no link that is down or in `avoid`."""
        return TeBits(self.topology).bitstrings(source, receivers, {*self.down, *avoid})

    def drops(self, switch: str) -> dict[str, int]:
        """Packets dropped, for each reason that has any."""
        return read_drops(self._device(switch))

    def tables(self, switch: str) -> SwitchTables:
        """What a switch holds now, with names for bits and ports."""
        return describe(self.topology, switch, self._device(switch))

    def _device(self, switch: str) -> Device:
        if switch not in self._fleet.devices:
            raise unknown("switch", switch, self._fleet.devices)
        return self._fleet.devices[switch]

    def _own(self, link: Link) -> Link:
        """The topology's link between the same ports, whose rate or loss may have changed."""
        for own in self.topology.links:
            if (own.a, own.b) == (link.a, link.b):
                return own
        raise BadInput(f"{self.topology.name} has no link from {link.a} to {link.b}")

    def _still_down(self, topology: Topology) -> frozenset[Link]:
        ends = {(link.a, link.b) for link in self.down}
        return frozenset(link for link in topology.links if (link.a, link.b) in ends)

    def _prepare(self, topology: Topology, down: frozenset[Link]) -> Wanted:
        trees, by_hops, *_ = _unbroken(self.for_runs, topology, down)
        graph = (topology.hosts, topology.switches, topology.links, topology.optical, down, by_hops)
        if (found := self._prepared.pop((graph, trees), None)) is None:
            for switch in topology.switches:
                self._device(switch.name)
            plain = self._prepared.get((graph, ()))
            plain = plain or wanted(topology, down, self._port_blocks, by_hops, self._most_bifts)
            found = with_trees(plain, trees, down) if trees else plain
        self._prepared[graph, trees] = found
        if len(self._prepared) > _TOPOLOGIES_KEPT:
            del self._prepared[next(iter(self._prepared))]
        return found

    def _group_entries(self, address: str, members: Iterable[str]) -> dict[str, list[TableEntry]]:
        entries = ip.group_entries(self.topology, address, members, self._edges.values())
        return dict(zip(self._edges, entries, strict=True))


def _unbroken(tables: RunTables, topology: Topology, down: frozenset[Link]) -> RunTables:
    """A tree that has lost a link takes shortest paths, until `set_run_tables` renews it."""
    if not tables.trees:
        return tables
    working = working_arcs(topology, down)
    trees = (tree if working.issuperset(tree.arcs) else Tree(()) for tree in tables.trees)
    return tables._replace(trees=tuple(trees))
