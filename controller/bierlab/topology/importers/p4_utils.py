"""The port numbers and addresses that p4-utils hands out, on which its users' entries depend."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from ipaddress import IPv4Address, IPv4Interface
from itertools import count
from typing import Any, NamedTuple

from bierlab.documents import natural_key
from bierlab.errors import BadInput, unknown

STRATEGIES = ("l2", "mixed", "l3", "manual")


class Assigned(NamedTuple):
    address: IPv4Interface
    gateway: IPv4Address | None


def number_ports(links: list[dict[str, Any]], switches: Collection[str]) -> None:
    """Ports count up in the order of the links' sorted names, not that of the file."""
    taken = {end for link in links for end in link["ends"]}

    def free_ports(node: str) -> Iterator[str]:
        return (port for number in count(1) if (port := f"{node}:{number}") not in taken)

    free = {switch: free_ports(switch) for switch in switches}
    for link in sorted(links, key=lambda link: [natural_key(_node(end)) for end in link["ends"]]):
        link["ends"] = [next(free[end]) if end in free else end for end in link["ends"]]


def assign(
    strategy: object, switch_of: Mapping[str, str], switches: Iterable[str]
) -> dict[str, Assigned]:
    """For each host of `switch_of`. `manual` assigns nothing."""
    if strategy not in STRATEGIES:
        raise unknown("assignment_strategy", str(strategy), STRATEGIES)
    if strategy == "manual":
        return {}
    ids = _numbers("s", switches)
    groups = {host: "" if strategy == "l2" else switch for host, switch in switch_of.items()}
    numbers = {
        host: number
        for group in set(groups.values())
        for host, number in _numbers("h", (h for h in groups if groups[h] == group)).items()
    }
    try:
        return {h: _assigned(str(strategy), ids[s], numbers[h]) for h, s in switch_of.items()}
    except ValueError:
        raise BadInput(f"the strategy {strategy} has no address for so high a number") from None


def mac_for(address: IPv4Address, of_switch: bool = False) -> str:
    return (bytes([0, of_switch]) + address.packed).hex(":")


def _assigned(strategy: str, switch: int, host: int) -> Assigned:
    if strategy == "l2":
        return Assigned(IPv4Interface(f"10.0.{host >> 8}.{host & 255}/16"), None)
    if strategy == "mixed":
        subnet = f"10.{switch >> 8}.{switch & 255}"
        return Assigned(IPv4Interface(f"{subnet}.{host}/24"), IPv4Address(f"{subnet}.254"))
    subnet = f"10.{switch}.{host}"
    return Assigned(IPv4Interface(f"{subnet}.2/24"), IPv4Address(f"{subnet}.1"))


def _numbers(letter: str, nodes: Iterable[str]) -> dict[str, int]:
    """h7 is number 7. Other names get the lowest numbers that are left."""
    names = list(nodes)
    own = {name: int(name[1:]) for name in names if re.fullmatch(f"{letter}[0-9]{{1,9}}", name)}
    free = (number for number in count(1) if number not in own.values())
    return {name: own.get(name) or next(free) for name in names}


def _node(end: str) -> str:
    return end.partition(":")[0]
