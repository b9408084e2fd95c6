"""Mininet's prompt on a standing lab. It runs inside the lab: python -m ... LAB."""

import sys
from collections.abc import Mapping
from functools import partial
from subprocess import Popen
from typing import Any

from mininet.cli import CLI
from mininet.link import Link
from mininet.log import error, output, setLogLevel
from mininet.net import Mininet
from mininet.node import Host, Switch

from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.emulation.nodes import prepare_for_shells
from bierlab.errors import BierlabError
from bierlab.topology.graph import Port, Topology

_IPERF_PORT = "5999"


class _JoiningHost(Host):  # type: ignore[misc]
    """A new shell in the namespace of a host that is already running."""

    def _popen(self, command: list[str], **options: Any) -> Any:
        return Popen(["mnexec", "-a", str(self.params["beside"]), *command], **options)


class _MadeLink(Link):  # type: ignore[misc]
    @classmethod
    def makeIntfPair(cls, *_names: Any, **_options: Any) -> None:
        pass


def _mininet(topology: Topology, host_pids: Mapping[str, int], names: Mapping[Port, str]) -> Any:
    """Mininet's objects for the hosts and links that exist. Switches share our namespaces."""
    Mininet.inited = True  # Its own set-up would raise machine-wide sysctls.
    net = Mininet(controller=None, switch=Switch, host=_JoiningHost, link=_MadeLink, build=False)
    for host in topology.hosts:
        net.addHost(host.name, ip=host.ip, inNamespace=False, beside=host_pids[host.name])
    for number, switch in enumerate(topology.switches, start=1):
        net.addSwitch(switch.name, dpid=f"{number:x}")
    for link in topology.links:
        ends = {"intfName1": names[link.a], "intfName2": names[link.b]}
        as_it_is = dict.fromkeys(["addr1", "addr2", "up"])  # Mininet would invent MAC addresses.
        net.addLink(link.a.node, link.b.node, link.a.number, link.b.number, **ends, **as_it_is)
    for host in topology.hosts:
        interface = net[host.name].defaultIntf()
        interface.ip, interface.mac = host.ip, host.mac
    net.built, net.iperf = True, partial(_iperf, net)
    return net


class Prompt(CLI):  # type: ignore[misc]
    """Mininet's own `link` would freeze BMv2, and its `switch` knows only OpenFlow switches."""

    identchars = CLI.identchars + "-"  # Or a command for `leaf-1` would go to `leaf`.

    def __init__(self, net: Any, lab: Lab) -> None:
        self._lab = lab
        super().__init__(net)

    def do_link(self, line: str) -> None:
        """Cut or mend the links between two nodes: link NODE NODE down|up"""
        match line.split():
            case [a, b, "down" | "up" as state]:
                if unreachable := self._lab.set_link(a, b, state == "up"):
                    output(f"unreachable: {' '.join(unreachable)}\n")
            case _:
                error("usage: link NODE NODE down|up\n")

    def do_switch(self, line: str) -> None:
        """Stop a switch, or start it afresh and refill it: switch NAME stop|start"""
        match line.split():
            case [name, "stop"]:
                self._lab.rpc.processes.stop(name)
            case [name, "start"]:
                self._lab.restart(name)
            case _:
                error("usage: switch NAME stop|start\n")

    def do_dpctl(self, _line: str) -> None:
        """Not for P4 switches: use `bierlab tables` or `bierlab shell`."""
        error(f"{self.do_dpctl.__doc__}\n")

    def waitForNode(self, node: Any) -> None:
        if self.isatty():
            super().waitForNode(node)
        else:  # Mininet would feed the script's next lines to the command.
            output(node.waitOutput())

    def onecmd(self, line: str) -> Any:
        try:
            return super().onecmd(line)
        except BierlabError as failure:
            error(f"{failure}\n")


def _iperf(net: Any, hosts: Any = None, l4Type: str = "TCP", udpBw: str = "10M") -> None:
    """In place of Mininet's, which kills every other iperf and waits for ever on iperf 2.1."""
    client, server = hosts or (net.hosts[0], net.hosts[-1])
    iperf = ["iperf", "--port", _IPERF_PORT, *(["--udp", "-b", udpBw] if l4Type == "UDP" else [])]
    with server.popen([*iperf, "--server"]) as serving:
        try:
            serving.stdout.readline()  # Its banner: it is listening.
            report, complaint, _ = client.pexec([*iperf, "--client", server.IP(), "--time", "3"])
            output(report + complaint)
        finally:
            serving.kill()


def main(name: str) -> None:
    prepare_for_shells()
    setLogLevel("output")
    lab = Lab(name)
    net = _mininet(lab.topology, lab.rpc.emulation.host_pids(), lab.rpc.emulation.interfaces())
    Prompt(net, lab)
    for node in net.values():
        node.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
