"""Every entry that a topology calls for, apart from its groups. Nothing here touches a switch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bierlab.control import bift, ip, ports
from bierlab.control.device import Tables, index
from bierlab.errors import BadInput
from bierlab.routing.backup import backups
from bierlab.routing.domains import TE, sub_domains
from bierlab.routing.routes import Routes
from bierlab.routing.te import TeBits
from bierlab.switch.entries import CloneSession, Entry, MulticastGroup, TableEntry
from bierlab.topology.graph import Arc, Link, Port, Topology

TABLES = {"sub_domains", "bift", "ports", "addresses", "groups", "macs"}
MAX_HOSTS = 4096
"""Sets 0 to 15."""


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
        if max(numbers) > bift.MAX_PORT:
            problem = f"{switch} uses port {max(numbers)}, and a switch has only {bift.MAX_PORT}"
            raise BadInput(f"{problem}; {remedy}")
    check_groups_fit(topology)


def check_groups_fit(topology: Topology) -> None:
    if len(topology.groups) > (limit := ip.MAX_GROUP_ENTRIES // ip.set_count(topology)):
        raise BadInput(f"the switches hold at most {limit} groups; remove one")


def wanted(topology: Topology, down: frozenset[Link], port_blocks: int) -> Wanted:
    check_fits(topology)
    routes = {each: Routes(topology, each, down) for each in sub_domains(topology)}
    te = TeBits(topology)
    _check_bift_size(topology, routes, te)
    numbers, unicast = _ports(topology), ip.unicast_entries(topology)
    dead = {end for link in down for end in (link.a, link.b)}
    tunnels = _tunnels(topology, dead)
    adjacencies = [te.adjacencies(si) for si in range(te.sets)]
    hosts = {port: topology.host(name).bfr_id for name, port in topology.attachment.items()}
    tables = {}
    for i, name in enumerate(switch.name for switch in topology.switches):
        blocks = bift.Blocks.of(numbers[name], port_blocks)
        entries = [*bift.multicast_groups(blocks), *unicast.get(name, ())]
        for port in (Port(name, number) for number in blocks.ports):
            if port in hosts:
                entries.append(ports.to_host(port.number, hosts[port]))
            elif port in dead and port in tunnels:
                entries.append(tunnels[port])
            else:
                entries.append(ports.to_switch(port.number))
        for sub_domain, each in routes.items():
            entries.append(bift.spread_entry(sub_domain, each.variants))
            entries += bift.bift_entries(sub_domain, each.masks(i), ip.set_count(topology), blocks)
        if te.fits:
            entries.append(bift.spread_entry(TE, 1))
            entries += [bift.te_entry(TE, si, a[name], blocks) for si, a in enumerate(adjacencies)]
        tables[name] = index(entries)
    return Wanted(tables, routes, tunnels)


def _check_bift_size(topology: Topology, routes: Mapping[int, Routes], te: TeBits) -> None:
    needed = sum(each.variants for each in routes.values()) * ip.set_count(topology) + te.sets
    if needed > bift.MAX_ENTRIES or max(routes) >= TE:
        raise BadInput(
            f"{topology.name} needs {needed} BIFTs in {len(routes)} sub-domains, and a switch "
            f"holds {bift.MAX_ENTRIES} in {TE}; use a smaller topology, or `--backend model`"
        )


def _ports(topology: Topology) -> dict[str, set[int]]:
    """Each switch's ports. Idle optical ones count, so that rewiring changes only BIFTs."""
    numbers = defaultdict(set)
    cabled: Iterable[Port] = (end for link in topology.links for end in (link.a, link.b))
    for port in (*cabled, *(port for ocs in topology.optical for port in ocs.ports)):
        if port.node not in topology.attachment:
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
