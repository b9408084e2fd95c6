"""A topology as Mininet's objects, for the supervisor and for the prompt.

Mininet makes the namespaces and runs a shell in each. Its own way of making links takes several
processes a link, so network.py makes them in batches and Mininet is only told of them.
"""

import re
from collections.abc import Mapping
from subprocess import Popen
from typing import Any

from mininet.link import Link
from mininet.net import Mininet
from mininet.node import Host, Switch

from bierlab.topology.graph import Port, Topology

_PLAIN_INTERFACE = re.compile(r"[A-Za-z0-9_.-]{1,15}")


class _JoiningHost(Host):  # type: ignore[misc]
    """A new shell in the namespace of a host that is already running."""

    def _popen(self, command: list[str], **options: Any) -> Any:
        return Popen(["mnexec", "-a", str(self.params["beside"]), *command], **options)

    def startShell(self, mnopts: str | None = None) -> None:
        self.inNamespace = False
        super().startShell(mnopts)


class _MadeLink(Link):  # type: ignore[misc]
    @classmethod
    def makeIntfPair(cls, *_names: Any, **_options: Any) -> None:
        pass


def interface_names(topology: Topology) -> dict[Port, str]:
    """Mininet's name for each port, such as h1-eth0, where it fits Linux's 15 characters."""
    ports = [port for link in topology.links for port in (link.a, link.b)]
    ports += [port for ocs in topology.optical for port in ocs.ports]
    names = {port: f"{port.node}-eth{port.number}" for port in ports}
    return {
        port: name if _PLAIN_INTERFACE.fullmatch(name) else f"port{number}"
        for number, (port, name) in enumerate(names.items())
    }


def build_mininet(topology: Topology, host_pids: Mapping[str, int] | None = None) -> Any:
    """Hosts get new namespaces, or those of `host_pids`. Switches share the caller's."""
    Mininet.inited = True  # Its own set-up would raise machine-wide sysctls.
    net = Mininet(controller=None, switch=Switch, link=_MadeLink, build=False)
    for host in topology.hosts:
        joining = {"cls": _JoiningHost, "beside": host_pids[host.name]} if host_pids else {}
        net.addHost(host.name, ip=host.ip, **joining)
    for number, switch in enumerate(topology.switches, start=1):
        net.addSwitch(switch.name, dpid=f"{number:x}")
    names = interface_names(topology)
    for link in topology.links:
        ends = {"intfName1": names[link.a], "intfName2": names[link.b]}
        net.addLink(link.a.node, link.b.node, link.a.number, link.b.number, up=None, **ends)
    for host in topology.hosts:
        interface = net[host.name].defaultIntf()
        interface.ip, interface.mac = host.ip, host.mac
    return net
