"""The p4lang tutorials' topology.json, and the p4app.json of p4-utils and of p4lang's p4app.

Only the graph, addresses and link settings are taken. Commands in these files are never run.
"""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from bierlab.documents import Place, at, natural_key, validate
from bierlab.errors import BadInput
from bierlab.topology.importers import Translation, not_used
from bierlab.topology.importers.own_switches import give_own_switches

_LINK_KEYS = {"bw", "delay", "loss", "port1", "port2"}


def _by_name(nodes: Any) -> Any:
    """Older files list bare names."""
    if isinstance(nodes, list) and all(isinstance(name, str) for name in nodes):
        return {name: {} for name in nodes}
    return nodes


_Nodes = Annotated[dict[str, dict[str, Any]], BeforeValidator(_by_name)]


class _Graph(BaseModel, extra="allow"):
    hosts: _Nodes
    switches: _Nodes
    routers: _Nodes = Field(default_factory=dict)
    links: list[Annotated[list[Any], Field(min_length=2, max_length=4)]]
    default: dict[str, Any] = Field(default_factory=dict)


def place_of_graph(data: Any) -> Place | None:
    """Where such a file has its graph. None for any other document."""
    if not isinstance(data, dict) or "format" in data:
        return None
    if _has_links(data.get("topology")):
        return ("topology",)
    targets = data["targets"] if isinstance(data.get("targets"), dict) else {}
    if names := [name for name, target in targets.items() if _has_links(target)]:
        if len(names) > 1:
            raise BadInput(f"the targets {' and '.join(names)} each have a topology; keep one")
        return ("targets", names[0])
    return () if isinstance(data.get("switches"), dict) else None


def _has_links(section: Any) -> bool:
    return isinstance(section, dict) and "links" in section


def translate(data: Any, place: Place) -> Translation:
    """Places in errors start from the graph. Links keep their order, and so their places."""
    unused = []
    for step in place:
        unused += [key for key in data if key != step]
        data = data[step]
    graph = _p4app_graph(data) if "targets" in place else validate(data, _Graph)
    # JSON objects have no order, so ranks follow the names.
    hosts = {name: {"name": name} for name in sorted(graph.hosts, key=natural_key)}
    switches = sorted([*graph.switches, *graph.routers], key=natural_key)
    nodes, links = {*hosts, *switches}, []
    for index, link in enumerate(graph.links):
        with at("links", index):
            settings = _settings(link, graph.default)
            links.append(_link(link, settings, nodes))
        unused += _take_addresses(links[-1]["ends"], settings, hosts)
    for name, own in [*graph.hosts.items(), *graph.switches.items(), *graph.routers.items()]:
        unused += [key for key in own if not _take_address(hosts.get(name), key, own[key])]
    switches += give_own_switches({host: f"{host}-sw" for host in hosts}, links)
    notes = not_used([*unused, *(graph.model_extra or ())])
    return Translation({"hosts": [*hosts.values()], "switches": switches, "links": links}, notes)


def _p4app_graph(target: dict[str, Any]) -> _Graph:
    """p4app need not list its nodes: h1 is a host, and s1 a switch. A host may give a latency."""
    graph = validate({"hosts": {}, "switches": {}} | target, _Graph)
    for link in graph.links:
        for name in (end for end in link[:2] if isinstance(end, str)):
            if name not in graph.hosts and name not in graph.switches:
                (graph.hosts if name.startswith("h") else graph.switches)[name] = {}
            if "latency" in graph.hosts.get(name, {}):
                link[2:] = [graph.hosts[name]["latency"]]
    for host in graph.hosts.values():
        host.pop("latency", None)
    return graph


def _settings(link: list[Any], default: dict[str, Any]) -> dict[str, Any]:
    """`[a, b, {bw, delay, params1: {ip}}]` in p4-utils; `[a, b, delay, bw]` in the others."""
    rest = link[2:]
    named = bool(rest) and isinstance(rest[0], dict)
    if named and len(rest) > 1:
        raise BadInput("a link ends with its settings; move what follows them inside")
    settings = default | (rest[0] if named else dict(zip(("delay", "bw"), rest, strict=False)))
    for key in ("params1", "params2"):
        if isinstance(settings.get(key), dict):
            settings |= {f"{key}.{inner}": value for inner, value in settings.pop(key).items()}
    return settings


def _link(link: list[Any], settings: dict[str, Any], nodes: set[str]) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "ends": [_end(link[i], settings.get(f"port{i + 1}"), nodes) for i in range(2)]
    }
    # These tools hand them to Mininet, for which 0 means "leave the link as it is".
    for theirs, ours, unit in (
        ("bw", "rate", "Mbit"),
        ("delay", "delay", "ms"),
        ("loss", "loss", "%"),
    ):
        text = str(settings.get(theirs) or 0).strip()
        if not re.fullmatch(r"[0.]+ ?[mu]?s?", text):
            entry[ours] = text + unit if text[-1:].isdigit() else text
    return entry


def _end(name: Any, port: Any, nodes: set[str]) -> str:
    if not isinstance(name, str):
        raise BadInput("a link starts with two names, such as h1 and s1-p1")
    if name not in nodes and (match := re.fullmatch(r"(.+)-[pP](\d+)", name)):
        name, port = match.groups()
    return name if port is None else f"{name}:{port}"


def _take_addresses(
    ends: list[str], settings: dict[str, Any], hosts: dict[str, dict[str, Any]]
) -> list[str]:
    """Give hosts the addresses on their first link. Returns the settings that served nothing."""
    taken = {
        theirs
        for side, end in enumerate(ends, 1)
        for theirs, ours in ((f"params{side}.ip", "ip"), (f"addr{side}", "mac"))
        if theirs in settings
        and _take_address(hosts.get(end.partition(":")[0]), ours, settings[theirs])
    }
    return list(settings.keys() - _LINK_KEYS - taken)


def _take_address(host: dict[str, Any] | None, key: str, value: Any) -> bool:
    """Whether `host` now has this as its address. It has one of each kind."""
    if host is None or key not in ("ip", "mac"):
        return False
    return value in (None, "auto") or bool(host.setdefault(key, value) == value)
