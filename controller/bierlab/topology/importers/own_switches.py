"""A host here has one link, to a switch. Other tools' hosts may have several, or meet directly."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from bierlab.documents import at
from bierlab.units import parse_rate


def give_own_switches(switch_of: Mapping[str, str], links: list[dict[str, Any]]) -> list[str]:
    """Move the links of each such host to the switch named for it, and return those switches."""
    links_of = defaultdict(list)
    for index, link in enumerate(links):
        for end in link["ends"]:
            links_of[_node(end)].append(index)

    def needs_one(host: str) -> bool:
        peers = [_node(end) for index in links_of[host] for end in links[index]["ends"]]
        return len(links_of[host]) > 1 or sum(peer in switch_of for peer in peers) > 1

    stand_in = {host: switch_of[host] if needs_one(host) else host for host in switch_of}
    for link in links:
        link["ends"] = [stand_in.get(_node(end), end) for end in link["ends"]]
    own = {host: switch for host, switch in stand_in.items() if switch != host}
    for host, switch in own.items():
        capacity = _capacity(links, links_of[host])
        links.append({"ends": [host, switch], "delay": 0, "loss": 0, **capacity})
    return list(own.values())


def _node(end: str) -> str:
    return end.partition(":")[0]


def _capacity(links: list[dict[str, Any]], indices: list[int]) -> dict[str, Any]:
    """What these links carry together. A host's link to its own switch must never be the limit."""
    rates_bps = []
    for index in indices:
        with at("links", index):
            rates_bps += [parse_rate(links[index]["rate"])] if "rate" in links[index] else []
    if len(rates_bps) < len(indices):
        return {"width": len(indices)}
    return {"rate": f"{sum(rates_bps)!r} bit/s"}
