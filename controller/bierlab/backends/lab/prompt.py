"""Mininet's prompt on a standing lab. It runs inside the lab: python -m ... LAB."""

import sys
from typing import Any

from mininet.cli import CLI
from mininet.log import error, output, setLogLevel

from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.network import limit_open_files
from bierlab.backends.lab.nodes import build_mininet
from bierlab.errors import BierlabError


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


def main(name: str) -> None:
    limit_open_files()
    setLogLevel("output")
    lab = Lab(name)
    net = build_mininet(lab.topology, lab.ask("emulate", "host_pids"))
    net.built = True
    Prompt(net, lab)
    for node in net.values():
        node.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
