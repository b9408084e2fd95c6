"""Every entry that a topology calls for, apart from its groups. Nothing here touches a switch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from bierlab.control import bift, ip, ports
from bierlab.control.device import Tables, index
from bierlab.errors import BadInput
from bierlab.routing.backup import backups
from bierlab.routing.domains import DATA, HOPS, TE, TREES, sub_domains
from bierlab.routing.routes import Routes
from bierlab.routing.routing import MAX_BIFTS
from bierlab.routing.te import TeBits
from bierlab.routing.trees import RunTables, Tree
from bierlab.switch.entries import CloneSession, Entry, MulticastGroup, TableEntry
from bierlab.topology.graph import Arc, Link, Port, Topology

TABLES = {"sub_domains", "bift", "ports", "addresses", "groups", "macs"}
MAX_HOSTS = 4096
"""Sets 0 to 15."""

_BySwitch = Mapping[str, Sequence[Entry]]


class Wanted(NamedTuple):
    tables: dict[str, Tables]
    routes: dict[int, Routes]
    """By sub-domain."""
    tunnels: dict[Port, TableEntry]
    """The entry that protects each port, ready for when its link fails."""


def owns(entry: Entry) -> bool:
    """Whether an entry is the controller's. What a user adds for their own P4 is left alone."""
    if isinstance(entry, MulticastGroup):
        return entry.id < 1 << bift.MAX_BLOCKS
    if isinstance(entry, CloneSession):
        return entry.id == ip.NEXT_SET_SESSION
    return entry.table in TABLES


def check_fits(topology: Topology) -> None:
    """Refuse a topology that the P4 program's fields and tables cannot hold."""
    remedy = "use a smaller topology, or `--backend model`"
    if len(topology.hosts) > MAX_HOSTS:
        raise BadInput(f"the switches take at most {MAX_HOSTS} hosts; {remedy}")
    for switch, numbers in _ports(topology).items():
        if max(numbers, default=0) > bift.MAX_PORT:
            problem = f"{switch} uses port {max(numbers)}, and a switch has only {bift.MAX_PORT}"
            raise BadInput(f"{problem}; {remedy}")
    check_groups_fit(topology)


def check_groups_fit(topology: Topology) -> None:
    if len(topology.groups) > (limit := ip.MAX_GROUP_ENTRIES // ip.set_count(topology)):
        raise BadInput(f"the switches hold at most {limit} groups; remove one")


def wanted(
    topology: Topology, down: frozenset[Link], port_blocks: int, for_runs: RunTables
) -> Wanted:
    check_fits(topology)
    routes = {
        each: Routes(topology, each, down)
        for each in sub_domains(topology) + [HOPS] * for_runs.by_hops
    }
    te = TeBits(topology)
    _check_bift_size(topology, routes, te)
    dead = {end for link in down for end in (link.a, link.b)}
    tunnels = _tunnels(topology, dead)
    blocks = {name: bift.Blocks.of(each, port_blocks) for name, each in _ports(topology).items()}
    parts: list[_BySwitch] = [
        {name: bift.multicast_groups(each) for name, each in blocks.items()},
        _port_entries(topology, blocks, {end: tunnels[end] for end in dead if end in tunnels}),
        ip.unicast_entries(topology),
        _te_entries(te, blocks),
        *(_bift_entries(sub_domain, each, blocks) for sub_domain, each in routes.items()),
        _tree_entries(for_runs.trees, routes[DATA], dead, blocks),
    ]
    tables = {name: index(e for part in parts for e in part.get(name, ())) for name in blocks}
    return Wanted(tables, routes | {TREES: routes[DATA]}, tunnels)


def _port_entries(
    topology: Topology, blocks: Mapping[str, bift.Blocks], tunnels: Mapping[Port, TableEntry]
) -> _BySwitch:
    special = {
        port: ports.to_host(port.number, topology.host(name).bfr_id)
        for name, port in topology.attachment.items()
    }
    special.update(tunnels)
    return {
        name: [special.get(Port(name, number)) or ports.to_switch(number) for number in each.ports]
        for name, each in blocks.items()
    }


def _bift_entries(sub_domain: int, routes: Routes, blocks: Mapping[str, bift.Blocks]) -> _BySwitch:
    spread, sets = bift.spread_entry(sub_domain, routes.variants), ip.set_count(routes.topology)
    return {
        name: [spread, *bift.bift_entries(sub_domain, routes.masks(i), sets, blocks[name])]
        for i, name in enumerate(switch.name for switch in routes.topology.switches)
    }


def _tree_entries(
    trees: Sequence[Tree], routes: Routes, dead: set[Port], blocks: Mapping[str, bift.Blocks]
) -> _BySwitch:
    """A bit that a tree does not route takes a shortest path, as all do if the tree is broken."""
    if not trees:
        return {}
    topology, spread = routes.topology, bift.spread_entry(TREES, len(trees))
    ranks = {host.name: rank for rank, host in enumerate(topology.hosts)}
    working = {(arc.src, arc.dst) for arc in topology.arcs if arc.src not in dead}
    masks = [tree.masks(ranks, working) for tree in trees]
    entries = {}
    for i, name in enumerate(switch.name for switch in topology.switches):
        shortest = routes.masks(i)
        tables = [
            _over(of.get(name, {}), shortest[t % len(shortest)]) for t, of in enumerate(masks)
        ]
        entries[name] = [
            spread,
            *bift.bift_entries(TREES, tables, ip.set_count(topology), blocks[name]),
        ]
    return entries


def _over(masks: Mapping[int, int], fallback: Mapping[int, int]) -> dict[int, int]:
    routed, merged = sum(masks.values()), dict(masks)
    for port, mask in fallback.items():
        if mask & ~routed:
            merged[port] = merged.get(port, 0) | mask & ~routed
    return merged


def _te_entries(te: TeBits, blocks: Mapping[str, bift.Blocks]) -> _BySwitch:
    entries = {name: [bift.spread_entry(TE, 1)] if te.fits else [] for name in blocks}
    for si in range(te.sets):
        adjacencies = te.adjacencies(si)
        for name, each in blocks.items():
            entries[name].append(bift.te_entry(TE, si, adjacencies[name], each))
    return entries


def _check_bift_size(topology: Topology, routes: Mapping[int, Routes], te: TeBits) -> None:
    needed = sum(each.variants for each in routes.values()) * ip.set_count(topology) + te.sets
    if needed > MAX_BIFTS or max(sub_domains(topology)) >= HOPS:
        raise BadInput(
            f"{topology.name} needs {needed} BIFTs in {len(routes)} sub-domains, and a switch "
            f"holds {MAX_BIFTS} in {HOPS}; use a smaller topology, or `--backend model`"
        )


def _ports(topology: Topology) -> dict[str, set[int]]:
    """Each switch's ports. Idle optical ones count, so that rewiring changes only BIFTs."""
    numbers: dict[str, set[int]] = {switch.name: set() for switch in topology.switches}
    cabled: Iterable[Port] = (end for link in topology.links for end in (link.a, link.b))
    for port in (*cabled, *(port for ocs in topology.optical for port in ocs.ports)):
        if port.node in numbers:
            numbers[port.node].add(port.number)
    return numbers


def _tunnels(topology: Topology, dead: set[Port]) -> dict[Port, TableEntry]:
    """Cables protect cables of their own kind. A circuit could be rewired under a tunnel."""
    kinds: dict[bool, list[Arc]] = defaultdict(list)
    for arc in topology.arcs:
        if not arc.link.ocs and topology.attachment.keys().isdisjoint((arc.src.node, arc.dst.node)):
            kinds[arc.link.management].append(arc)
    return {
        port: ports.to_tunnel(port.number, route)
        for arcs in kinds.values()
        for port, route in backups(arcs, dead).items()
    }
