"""Mininet's prompt on a standing lab. It runs inside the lab: python -m ... LAB."""

import sys
from functools import partial
from typing import Any

from mininet.cli import CLI
from mininet.log import error, output, setLogLevel

from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.network import limit_open_files
from bierlab.backends.lab.nodes import build_mininet
from bierlab.errors import BierlabError

_IPERF_PORT = "5999"


class Prompt(CLI):  # type: ignore[misc]
    """Mininet's own `link` would freeze BMv2, and its `switch` knows only OpenFlow switches."""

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
            case [name, "stop" | "start" as action]:
                self._lab.ask("stop" if action == "stop" else "restart", name)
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
    limit_open_files()
    setLogLevel("output")
    lab = Lab(name)
    net = build_mininet(lab.topology, lab.ask("emulate", "host_pids"))
    net.built, net.iperf = True, partial(_iperf, net)
    Prompt(net, lab)
    for node in net.values():
        node.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
