"""Assembles a topology, numbering hosts and ports on the way."""

from collections.abc import Iterable
from typing import Any

from bierlab.errors import BadInput
from bierlab.topology.checks import check
from bierlab.topology.graph import Host, Link, Ocs, Port, Remote, Switch, Topology

MAX_HOSTS = 65_535
"""RFC 8279 section 2: a BFR-id has 16 bits, and 0 is not one."""
MAX_SWITCHES = 100_000
MAX_LINKS = 300_000


def default_host(name: str, bfr_id: int) -> Host:
    high, low = divmod(bfr_id, 256)
    return Host(name, bfr_id, f"10.0.{high}.{low}", f"02:00:00:00:{high:02x}:{low:02x}")


class Builder:
    """Each method that adds a node returns its name, for use in `link`."""

    def __init__(self) -> None:
        self.groups: dict[str, tuple[str, ...]] = {}
        self.rate_bps: float | None = None
        """See `Topology.rate_bps`."""
        self._hosts: list[Host] = []
        self._host_names: set[str] = set()
        self._switches: list[Switch] = []
        self._links: list[Link] = []
        self._optical: list[Ocs] = []
        self._optical_ports = 0
        self._last_port: dict[str, int] = {}
        self._reserved: set[Port] = set()

    def host(self, name: str | None = None, ip: str | None = None, mac: str | None = None) -> str:
        """Add the next rank, by default named hN."""
        bfr_id = len(self._hosts) + 1
        check_room(bfr_id, MAX_HOSTS, "hosts")
        host = default_host(f"h{bfr_id}" if name is None else name, bfr_id)
        if ip or mac:
            host = Host(host.name, bfr_id, ip or host.ip, mac or host.mac)
        self._hosts.append(host)
        self._host_names.add(host.name)
        return host.name

    def switch(
        self, name: str, at: tuple[float, float] | None = None, remote: Remote | None = None
    ) -> str:
        check_room(len(self._switches) + 1, MAX_SWITCHES, "switches")
        self._switches.append(Switch(name, remote, at and (round(at[0], 4), round(at[1], 4))))
        return name

    def hosts_on(self, switch: str, count: int = 1, width: float = 1) -> None:
        """Add `count` hosts, each cabled to `switch`."""
        for _ in range(count):
            self.link(self.host(), switch, width=width)

    def link(self, a: str | Port, b: str | Port, **settings: Any) -> None:
        """Join two ports. A bare name takes its node's next free port; `settings` are Link's."""
        check_room(len(self._links) + 1, MAX_LINKS, "links")
        ends = [end if isinstance(end, Port) else self.port(end) for end in (a, b)]
        self._links.append(Link(ends[0], ends[1], **settings))

    def port(self, node: str) -> Port:
        """Take the lowest port of `node` that is neither taken nor reserved."""
        if node in self._host_names:
            return Port(node, 0)
        number = self._last_port.get(node, 0) + 1
        while (node, number) in self._reserved:
            number += 1
        self._last_port[node] = number
        return Port(node, number)

    def reserve(self, ports: Iterable[Port]) -> None:
        """Keep ports that will be named by number from being handed out."""
        self._reserved.update(ports)

    def ocs(self, name: str, ports: Iterable[str | Port], **settings: float | None) -> Ocs:
        """Add an optical circuit switch, cabled to these ports or to a free one of each switch."""
        ocs = Ocs(
            name,
            tuple(end if isinstance(end, Port) else self.port(end) for end in ports),
            **settings,
        )
        self._optical_ports += len(ocs.ports)
        check_room(self._optical_ports, MAX_LINKS, "optical ports")
        self._optical.append(ocs)
        return ocs

    def build(self, name: str) -> Topology:
        """The finished topology, checked."""
        topology = Topology(
            name,
            tuple(self._hosts),
            tuple(self._switches),
            tuple(self._links),
            dict(self.groups),
            tuple(self._optical),
            self.rate_bps,
        )
        check(topology)
        return topology


def check_room(count: int, limit: int, kind: str) -> None:
    if count > limit:
        raise BadInput(f"more than the limit of {limit:,} {kind}; make the topology smaller")
