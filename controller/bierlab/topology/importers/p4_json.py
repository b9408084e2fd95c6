"""The p4lang tutorials' topology.json and p4-utils' p4app.json.

Only the graph, addresses and link settings are taken. Commands in these files are never run.
"""

import re
from collections import Counter
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from bierlab.documents import Place, at, natural_key, validate
from bierlab.errors import BadInput


def _by_name(nodes: Any) -> Any:
    """Older files list bare names."""
    if isinstance(nodes, list) and all(isinstance(name, str) for name in nodes):
        return {name: {} for name in nodes}
    return nodes


_Nodes = Annotated[dict[str, dict[str, Any]], BeforeValidator(_by_name)]


class _Graph(BaseModel):
    hosts: _Nodes
    switches: _Nodes
    routers: _Nodes = Field(default_factory=dict)
    links: list[Annotated[list[Any], Field(min_length=2, max_length=4)]]
    default: dict[str, Any] = Field(default_factory=dict)


class _App(BaseModel):
    topology: _Graph


def is_p4_json(data: Any) -> bool:
    if not isinstance(data, dict) or "format" in data:
        return False
    return "topology" in data or isinstance(data.get("switches"), dict)


def place_of_graph(data: dict[str, Any]) -> Place:
    return ("topology",) if "topology" in data else ()


def translate(data: dict[str, Any]) -> dict[str, Any]:
    prefix = place_of_graph(data)
    graph = validate(data, _App).topology if prefix else validate(data, _Graph)
    # JSON objects have no order, so ranks follow the names.
    names = sorted(graph.hosts, key=natural_key)
    switches = sorted([*graph.switches, *graph.routers], key=natural_key)
    nodes = {*graph.hosts, *switches}
    links = []
    for index, link in enumerate(graph.links):
        with at(*prefix, "links", index):
            links.append(_link(link, graph.default, nodes))
    switches += _give_hosts_own_switches(names, links)
    hosts = [_host(name, graph.hosts[name]) for name in names]
    return {"hosts": hosts, "switches": switches, "links": links}


def _host(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    given = {key: settings.get(key) for key in ("ip", "mac")}
    return {"name": name, **{key: value for key, value in given.items() if value != "auto"}}


def _link(link: list[Any], default: dict[str, Any], nodes: set[str]) -> dict[str, Any]:
    """`[a, b, {bw, delay, loss, port1}]` in p4-utils; `[a, b, delay, bw]` in the tutorials."""
    rest = link[2:]
    named = bool(rest) and isinstance(rest[0], dict)
    settings = default | (rest[0] if named else dict(zip(("delay", "bw"), rest, strict=False)))
    entry: dict[str, Any] = {
        "ends": [_end(link[i], settings.get(f"port{i + 1}"), nodes) for i in range(2)]
    }
    # Both tools hand these to Mininet, for which 0 means "leave the link as it is".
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


def _give_hosts_own_switches(hosts: list[str], links: list[dict[str, Any]]) -> list[str]:
    """A host here has one port, 0. One with several links gets a switch that takes them over."""
    degree = Counter(end.partition(":")[0] for link in links for end in link["ends"])
    stand_in = {host: f"{host}-sw" if degree[host] > 1 else host for host in hosts}
    for link in links:
        link["ends"] = [stand_in.get(end.partition(":")[0], end) for end in link["ends"]]
    forwarding = [host for host in hosts if degree[host] > 1]
    links += [{"ends": [host, stand_in[host]], "width": degree[host]} for host in forwarding]
    return [stand_in[host] for host in forwarding]
