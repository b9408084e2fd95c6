"""What makes a topology valid. Places in errors are those of its YAML form."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from ipaddress import AddressValueError, IPv4Address

from bierlab.documents import Misplaced, Place, at
from bierlab.errors import BadInput, unknown
from bierlab.topology.graph import Host, Link, Ocs, Port, Switch, Topology

MAX_NAME_LENGTH = 32
MAX_PORT = 2**32 - 1
_NAME = re.compile(rf"[A-Za-z][A-Za-z0-9_-]{{0,{MAX_NAME_LENGTH - 1}}}")


def check(topology: Topology) -> None:
    """Raise BadInput for the first thing wrong with `topology`."""
    if not topology.hosts:
        raise BadInput("there is no host; add one and link it to a switch")
    _check_names(topology)
    _check_addresses(topology)
    _check_links(topology)
    _check_connected(topology)
    for address, members in topology.groups.items():
        with at("groups", address):
            check_group(topology, address, members)


def check_group(topology: Topology, address: str, members: Iterable[str]) -> None:
    """Refuse an address that is not IPv4 multicast, or a member that is not a host."""
    try:
        multicast = IPv4Address(address).is_multicast
    except AddressValueError:
        multicast = False
    if not multicast:
        raise BadInput(f"{address!r} is not an IPv4 multicast address; use one like 239.1.1.1")
    for member in members:
        topology.host(member)


def _check_names(topology: Topology) -> None:
    sections: dict[str, Iterable[Host | Switch | Ocs]] = {
        "hosts": topology.hosts,
        "switches": topology.switches,
        "optical": topology.optical,
    }
    seen: set[str] = set()
    for section, nodes in sections.items():
        for index, node in enumerate(nodes):
            if not _NAME.fullmatch(node.name):
                rule = f"a letter, then up to {MAX_NAME_LENGTH - 1} letters, digits, '_' or '-'"
                raise Misplaced(f"{node.name!r} cannot be a name; use {rule}", (section, index))
            if node.name in seen:
                problem = f"the name {node.name!r} is used twice; rename one"
                raise Misplaced(problem, (section, index))
            seen.add(node.name)


def _check_addresses(topology: Topology) -> None:
    owners: dict[str, str] = {}
    for index, host in enumerate(topology.hosts):
        for address in (host.ip, host.mac):
            if (owner := owners.setdefault(address, host.name)) != host.name:
                problem = f"{host.name} and {owner} both have {address}; give one another address"
                raise Misplaced(problem, ("hosts", index))


def _check_links(topology: Topology) -> None:
    ports = _Ports(topology)
    for index, ocs in enumerate(topology.optical):
        for position, port in enumerate(ocs.ports):
            with at("optical", index, "ports", position):
                ports.cable_to_ocs(port, ocs.name)
    for index, link in enumerate(topology.links):
        try:  # `at` would double the time of this loop
            ports.take(link)
        except BadInput as error:
            raise Misplaced(str(error), ("links", index)) from None


class _Ports:
    """Which ports send and receive. One-way circuits use the two halves of a port apart."""

    def __init__(self, topology: Topology) -> None:
        self._hosts = {host.name for host in topology.hosts}
        self._nodes = self._hosts | {switch.name for switch in topology.switches}
        self._optical = {ocs.name for ocs in topology.optical}
        self._ocs_of: dict[Port, str] = {}
        self._sending: dict[Port, Port] = {}
        self._receiving: dict[Port, Port] = {}

    def cable_to_ocs(self, port: Port, ocs: str) -> None:
        self._check_exists(port)
        if port.node in self._hosts:
            raise BadInput(f"{port.node} is a host; give it its own switch and cable that to {ocs}")
        if port in self._ocs_of:
            raise BadInput(f"port {port} is already cabled to {self._ocs_of[port]}; use another")
        self._ocs_of[port] = ocs

    def take(self, link: Link) -> None:
        self._check_kind(link)
        for port in (link.a, link.b):
            self._check_exists(port)
            self._check_ocs(port, link.ocs)
        for src, dst in ((link.a, link.b), (link.b, link.a))[: 1 if link.one_way else 2]:
            self._claim(self._sending, src, dst)
            self._claim(self._receiving, dst, src)

    def _check_kind(self, link: Link) -> None:
        a, b = link.a.node, link.b.node
        if a == b:
            raise BadInput(f"it joins {a} to itself; name two different nodes")
        if a in self._hosts and b in self._hosts:
            raise BadInput(f"{a} and {b} are both hosts; put a switch between them")
        if link.management and (a in self._hosts or b in self._hosts or link.ocs):
            raise BadInput("a management link is a cable between two switches")
        if link.one_way and not link.ocs:
            raise BadInput("only a circuit can be one-way; name its `ocs`")
        if link.ocs is not None and link.ocs not in self._optical:
            raise unknown("optical switch", link.ocs, self._optical)

    def _check_exists(self, port: Port) -> None:
        if port.node not in self._nodes:
            raise unknown("node", port.node, sorted(self._nodes))
        if port.node in self._hosts:
            if port.number:
                raise BadInput(f"the host {port.node} has only port 0; leave the number out")
        elif not 1 <= port.number <= MAX_PORT:
            raise BadInput(f"there is no port {port}; a switch's ports run from 1 to {MAX_PORT}")

    def _check_ocs(self, port: Port, ocs: str | None) -> None:
        cabled = self._ocs_of.get(port)
        if ocs and cabled != ocs:
            raise BadInput(f"port {port} is not cabled to {ocs}; name one of its `ports`")
        if cabled and not ocs:
            raise BadInput(f"port {port} is cabled to {cabled}; add `ocs: {cabled}` or use another")

    def _claim(self, taken: dict[Port, Port], port: Port, peer: Port) -> None:
        if port not in taken:
            taken[port] = peer
        elif port.node in self._hosts:
            problem = f"the host {port.node} already has a link, to {taken[port].node}"
            raise BadInput(f"{problem}; for more links, give it its own switch")
        else:
            raise BadInput(f"port {port} is already linked to {taken[port]}; use another port")


def _check_connected(topology: Topology) -> None:
    """Every node must reach the first host, by cables or by circuits that could be made."""
    pairs = [(link.a.node, link.b.node) for link in topology.links]
    pairs += [(ocs.name, port.node) for ocs in topology.optical for port in ocs.ports]
    neighbours = defaultdict(list)
    for a, b in pairs:
        neighbours[a].append(b)
        neighbours[b].append(a)
    places: dict[str, Place] = {h.name: ("hosts", i) for i, h in enumerate(topology.hosts)}
    places |= {switch.name: ("switches", i) for i, switch in enumerate(topology.switches)}
    first = topology.hosts[0].name
    reached = _reachable(first, neighbours)
    for name, place in places.items():
        if name not in neighbours:
            raise Misplaced(f"{name} is not connected; link it to a switch or remove it", place)
        if name not in reached:
            raise Misplaced(f"{name} has no path to {first}; add a link between their parts", place)


def _reachable(start: str, neighbours: Mapping[str, Collection[str]]) -> set[str]:
    reached, frontier = set(), {start}
    while frontier:
        reached |= frontier
        frontier = {peer for node in frontier for peer in neighbours.get(node, ())} - reached
    return reached
