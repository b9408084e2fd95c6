"""Entries for p4src/ip.p4. Only switches that have hosts get any."""

from collections.abc import Iterable
from ipaddress import IPv4Address, summarize_address_range
from itertools import groupby

from bierlab.control.bift import ALL, BITS
from bierlab.switch.entries import CloneSession, Entry, Lpm, Replica, TableEntry
from bierlab.topology.graph import Topology

FIRST_SWITCH_ID = 0x8000
NEXT_SET_SESSION = 1
MAX_GROUP_ENTRIES = 4096


def set_count(topology: Topology) -> int:
    """How many SIs of 256 bits the hosts fill."""
    return -(-len(topology.hosts) // BITS)


def edge_switches(topology: Topology) -> dict[str, int]:
    """The switches that have hosts, each with the BFIR-id that it signs IPv4 packets with."""
    edges = dict.fromkeys(topology.attachment[host.name].node for host in topology.hosts)
    return {name: bfir_id for bfir_id, name in enumerate(edges, FIRST_SWITCH_ID)}


def unicast_entries(topology: Topology) -> dict[str, list[Entry]]:
    """For each edge switch: every host's address, and the MACs of its own hosts."""
    prefixes = _prefixes(topology)
    entries: dict[str, list[Entry]] = {
        switch: [
            TableEntry("addresses", (at,), "to_rank", (bfir_id, base)) for at, base in prefixes
        ]
        for switch, bfir_id in edge_switches(topology).items()
    }
    sessions = {}
    for host in topology.hosts:
        switch, port = topology.attachment[host.name]
        mac = int(host.mac.replace(":", ""), 16)
        entries[switch].append(TableEntry("macs", (port,), "set_mac", (mac,)))
        # The clone is recirculated, so any port that exists will do.
        sessions[switch] = CloneSession(NEXT_SET_SESSION, (Replica(port),))
    if set_count(topology) > 1:
        for switch, session in sessions.items():
            entries[switch].append(session)
    return entries


def group_entries(
    topology: Topology, address: str, members: Iterable[str], bfir_ids: Iterable[int]
) -> list[list[TableEntry]]:
    """A group's entries for each of `bfir_ids`.

    Every SI has one, even with no member, so that a join or a leave modifies one entry and never
    breaks the chain that a packet is following.
    """
    bits = sum({1 << topology.host(member).bfr_id - 1 for member in members})
    group, last = int(IPv4Address(address)), set_count(topology) - 1
    sets = [
        ((group, si), "to_members" if si == last else "to_members_and_on", bits >> si * BITS & ALL)
        for si in range(last + 1)
    ]
    return [
        [TableEntry("groups", key, action, (bfir_id, mask)) for key, action, mask in sets]
        for bfir_id in bfir_ids
    ]


def _prefixes(topology: Topology) -> list[tuple[Lpm, int]]:
    """Prefixes that cover exactly the hosts, each with the address that rank 0 would have."""
    addresses = [IPv4Address(host.ip) for host in topology.hosts]
    prefixes = []
    for origin, run in groupby(enumerate(addresses), lambda pair: int(pair[1]) - pair[0]):
        members = [address for _, address in run]
        for network in summarize_address_range(members[0], members[-1]):
            prefixes.append((Lpm(int(network.network_address), network.prefixlen), origin % 2**32))
    return prefixes
