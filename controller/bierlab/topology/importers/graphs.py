"""Plain graphs, as in the Internet Topology Zoo: each node becomes a switch with one host."""

import math
import re
import unicodedata
from collections import Counter
from typing import Any

import networkx as nx

from bierlab.errors import BadInput, unknown
from bierlab.topology.checks import MAX_NAME_LENGTH
from bierlab.topology.importers import Translation, not_used
from bierlab.topology.importers.edge_settings import UNIT_OPTIONS, EdgeSettings, folded

_POSITIONS = (("longitude", "latitude"), ("lon", "lat"), ("x", "y"))
_NODE_KEYS = {"id", "label", "name", *(key for pair in _POSITIONS for key in pair)}

_Edge = tuple[Any, Any, dict[str, str]]


def translate(graph: Any, arguments: str) -> Translation:
    """`arguments` are what follows the file's name, such as `largest,delay_unit=ms`."""
    options = _options(arguments)
    _keep_connected(graph, "largest" in options)
    reader = EdgeSettings(graph.graph, options)
    edges = _edges(graph, reader)
    if idle := sorted(options.keys() - {"largest"} - reader.used_options):
        raise BadInput(f"{idle[0]} would have no effect: no edge has such a number without a unit")
    edges, notes = _two_way(graph, edges) if graph.is_directed() else (edges, [])
    hosts = [f"h{rank + 1}" for rank in range(len(graph))]
    names = _names(graph, taken=set(hosts))
    switches = [{"name": names[node], "at": _position(data)} for node, data in graph.nodes.items()]
    links: list[Any] = [list(pair) for pair in zip(hosts, names.values(), strict=True)]
    links += [{"ends": [names[a], names[b]], **settings} for a, b, settings in edges]
    notes += _partly_given(edges) + not_used(_left_out(graph, reader))
    return Translation({"hosts": hosts, "switches": switches, "links": links}, notes)


def _options(arguments: str) -> dict[str, str]:
    options = {}
    for word in filter(str.strip, arguments.split(",")):
        key, _, value = (part.strip() for part in word.partition("="))
        if (key := key.lower().replace("-", "_")) not in ["largest", *UNIT_OPTIONS]:
            raise unknown("option", key, ["largest", *UNIT_OPTIONS])
        if key in options or bool(value) == (key == "largest") or re.match("[0-9.]", value):
            raise BadInput(f"cannot use {word!r}; write options once, like largest,delay_unit=ms")
        options[key] = value
    return options


def _keep_connected(graph: Any, largest_part: bool) -> None:
    if not graph:
        raise BadInput("it has no nodes")
    largest = max(nx.connected_components(graph.to_undirected(as_view=True)), key=len)
    apart = [node for node in graph if node not in largest]
    if apart and not largest_part:
        raise BadInput(
            f"{len(apart)} of its {len(graph)} nodes, such as {_label(graph, apart[0])!r}, have no "
            "path to the rest; link them, or put `:largest` after the file's name to leave them out"
        )
    graph.remove_nodes_from(apart)


def _edges(graph: Any, reader: EdgeSettings) -> list[_Edge]:
    edges = []
    for a, b, data in graph.edges(data=True):
        try:
            edges += [(a, b, reader.read(_defaults(graph, "edge") | data))] if a != b else []
        except BadInput as error:
            raise BadInput(f"the edge {_between(graph, a, b)}: {error}") from None
    return edges


def _defaults(graph: Any, kind: str) -> dict[str, Any]:
    """GraphML's <default> values, which networkx keeps apart."""
    defaults = graph.graph.get(f"{kind}_default")
    return defaults if isinstance(defaults, dict) else {}


def _two_way(graph: Any, edges: list[_Edge]) -> tuple[list[_Edge], list[str]]:
    """An edge and its opposite are the two directions of one link."""
    links = []
    alone: Counter[tuple[Any, Any, frozenset[tuple[str, str]]]] = Counter()
    for a, b, settings in edges:
        if alone[b, a, (alike := frozenset(settings.items()))]:
            alone[b, a, alike] -= 1
        else:
            alone[a, b, alike] += 1
            links.append((a, b, settings))
    pairs = dict.fromkeys((a, b) for a, b, _ in +alone)
    for a, b in pairs:
        if (b, a) in pairs:
            raise BadInput(
                f"the edge {_between(graph, a, b)} and its opposite differ in rate, delay or loss; "
                "a link has the same in both directions, so make them equal"
            )
    note = f"{alone.total()} directed edges have no opposite; their links carry both ways"
    return links, [note] if pairs else []


def _partly_given(edges: list[_Edge]) -> list[str]:
    given = Counter(setting for *_, settings in edges for setting in settings)
    return [
        f"{len(edges) - given[setting]} of its {len(edges)} links give no {setting}, and take "
        f"--link-{setting}"
        for setting in ("rate", "delay")
        if 0 < given[setting] < len(edges)
    ]


def _left_out(graph: Any, reader: EdgeSettings) -> set[str]:
    of_nodes = {key for data in graph.nodes.values() for key in data} | {*_defaults(graph, "node")}
    of_edges = {key for *_, data in graph.edges.data() for key in data}
    of_edges |= {*_defaults(graph, "edge")}
    names = {key for key in of_nodes if folded(key) not in _NODE_KEYS}
    names |= of_edges - reader.used_keys - {"id", "key"}
    return {*map(str, names)} | ({"self-loops"} if nx.number_of_selfloops(graph) else set())


def _label(graph: Any, node: Any) -> str:
    data = {folded(key): value for key, value in graph.nodes[node].items()}
    return str(data.get("label") or data.get("name") or node)


def _between(graph: Any, a: Any, b: Any) -> str:
    return f"from {_label(graph, a)!r} to {_label(graph, b)!r}"


def _names(graph: Any, taken: set[str]) -> dict[Any, str]:
    """Labels made into names: `São Paulo` is Sao_Paulo, and a repeat is numbered."""
    names = {}
    for index, node in enumerate(graph, 1):
        label = unicodedata.normalize("NFKD", _label(graph, node))
        words = re.findall("[A-Za-z0-9]+", label.encode("ascii", "ignore").decode())
        name = re.sub("^(?![A-Za-z])", "s", "_".join(words))[: MAX_NAME_LENGTH - 8]
        names[node] = f"{name}-{index}" if name in taken else name
        taken.add(name)
    return names


def _position(attributes: dict[str, Any]) -> list[float] | None:
    data = {folded(key): value for key, value in attributes.items()}
    for keys in _POSITIONS:
        position: list[Any] = [data.get(key) for key in keys]
        if all(isinstance(value, int | float) and abs(value) < math.inf for value in position):
            return position
    return None
