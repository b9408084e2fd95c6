"""What the tutorials' and p4-utils' files say beyond the graph: programs, entries and routes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Any, NamedTuple

from bierlab.errors import BadInput

_MININET_PREFIX = 8
_DEVICE = r"(?: (?:dev|-i) \S+)?"
_NEIGHBOURS = (
    rf"arp{_DEVICE} -s (?P<ip>\S+) (?P<mac>\S+){_DEVICE}",
    rf"ip neigh\w* (?:add|replace) (?P<ip>\S+){_DEVICE} lladdr (?P<mac>\S+){_DEVICE}"
    r"(?: nud permanent)?",
)
_ROUTES = (
    rf"route add (?:-net |-host )?(?P<to>\S+(?: netmask \S+)?)(?: gw (?P<via>\S+))?{_DEVICE}",
    rf"ip route (?:add|replace) (?P<to>\S+){_DEVICE}(?: via (?P<via>\S+))?{_DEVICE}(?: onlink)?",
)
ANYWHERE = IPv4Network("0.0.0.0/0")


class Route(NamedTuple):
    to: IPv4Network
    via: IPv4Address | None = None


@dataclass
class HostSetup:
    """A host as Mininet makes it, which answers ARP."""

    interface: str
    address: IPv4Interface
    routes: list[Route] = field(default_factory=list)
    neighbours: dict[IPv4Address, str] = field(default_factory=dict)

    def next_hop(self, destination: IPv4Address) -> IPv4Address:
        routes = [Route(self.address.network), *self.routes]
        fitting = [route for route in routes if destination in route.to] or [Route(ANYWHERE)]
        return max(fitting, key=lambda route: route.to.prefixlen).via or destination

    def take_command(self, command: object) -> bool:
        """Whether it is a command for a route or a neighbour. Only addresses are kept of it."""
        words = " ".join(str(command).split())
        try:
            if found := _first_match(_NEIGHBOURS, words):
                self.neighbours[IPv4Address(found["ip"])] = _mac(found["mac"])
            elif found := _first_match(_ROUTES, words):
                to = found["to"].replace(" netmask ", "/").replace("default", str(ANYWHERE))
                via = IPv4Address(found["via"]) if found["via"] else None
                self.routes.append(Route(IPv4Network(to), via))
        except ValueError as error:
            raise BadInput(f"{words!r} has a wrong address: {error}") from None
        return found is not None


class SwitchSetup(NamedTuple):
    """File names are as they were written."""

    program: str | None = None
    entries: tuple[str, ...] = ()
    cpu_port: int | None = None
    """For packet-in and packet-out."""
    cpu_interface: bool = False
    """Whether it has p4-utils' further port, whose far end is `s1-cpu-eth1`."""
    priority_queues: int = 1


class Setup(NamedTuple):
    hosts: Mapping[str, HostSetup] = {}
    switches: Mapping[str, SwitchSetup] = {}
    first_grpc_port: int = 9559
    first_device_id: int = 1

    def of_switch(self, name: str) -> SwitchSetup:
        return self.switches.get(name, SwitchSetup())


TUTORIALS = Setup(first_grpc_port=50051, first_device_id=0)


def take_switch(own: dict[str, Any], program: object) -> SwitchSetup:
    """Removes from `own` the keys that it reads. `program` is the file's, for all switches."""
    program = own.pop("program", None) or own.pop("p4_src", None) or program
    entries = [own.pop(key, None) for key in ("cli_input", "runtime_json")]
    cpu = own.pop("cpu_port", False)
    queues = own.pop("priority_queues", None) or own.pop("priority_queues_num", 1)
    return SwitchSetup(
        str(program) if program else None,
        tuple(str(name) for name in entries if name),
        None if isinstance(cpu, bool | None) else _number("cpu_port", cpu, 510),
        cpu is True,
        _number("priority_queues", queues, 8),
    )


def interface_address(text: object) -> IPv4Interface:
    written = str(text).replace(" ", "")
    try:
        return IPv4Interface(written if "/" in written else f"{written}/{_MININET_PREFIX}")
    except ValueError:
        raise BadInput(f"{text!r} is not an address such as 10.0.1.1/24") from None


def _number(key: str, value: object, most: int) -> int:
    if not re.fullmatch("[0-9]{1,3}", str(value)) or not 1 <= int(str(value)) <= most:
        raise BadInput(f"{key} is a number from 1 to {most}, not {value!r}")
    return int(str(value))


def _first_match(patterns: tuple[str, ...], text: str) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(pattern, text) for pattern in patterns)), None)


def _mac(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{1,2}(:[0-9a-fA-F]{1,2}){5}", text):
        raise ValueError(f"{text!r} is not a MAC address")
    return ":".join(part.zfill(2) for part in text.lower().split(":"))
