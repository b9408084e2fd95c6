"""GraphML, as in the Internet Topology Zoo: each node becomes a switch with one host."""

import math
import re
import unicodedata
import warnings
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from bierlab.errors import BadInput
from bierlab.topology.checks import MAX_NAME_LENGTH


def translate(text: str, largest_part: bool) -> dict[str, Any]:
    graph = _connected(_parse(text), largest_part)
    hosts = [f"h{rank + 1}" for rank in range(len(graph))]
    names = _names(graph, taken=set(hosts))
    switches = [{"name": names[node], "at": _position(data)} for node, data in graph.nodes.items()]
    links: list[Any] = [list(pair) for pair in zip(hosts, names.values(), strict=True)]
    links += [
        {"ends": [names[a], names[b]], "rate": _rate(data)}
        for a, b, data in graph.edges(data=True)
        if a != b
    ]
    return {"hosts": hosts, "switches": switches, "links": links}


def _parse(text: str) -> Any:
    # Entities are XML's alias bombs, and GraphML has no use for them.
    if "<!ENTITY" in text:
        raise BadInput("it declares XML entities, which are not supported; remove them")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about GraphML's ports and untyped keys
            graph = nx.parse_graphml(text.lstrip(), force_multigraph=True)
    except RecursionError:
        raise BadInput("its graphs nest too deep; save it as one flat graph") from None
    except (ParseError, nx.NetworkXError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"not valid GraphML: {error}") from None
    if not graph:
        raise BadInput("it has no nodes")
    return graph.to_undirected()


def _connected(graph: Any, largest_part: bool) -> Any:
    largest = max(nx.connected_components(graph), key=len)
    apart = [node for node in graph if node not in largest]
    if apart and not largest_part:
        label = str(graph.nodes[apart[0]].get("label", apart[0]))
        raise BadInput(
            f"{len(apart)} of its {len(graph)} nodes, such as {label!r}, have no path to the rest; "
            "link them, or put `:largest` after the file's name to leave them out"
        )
    graph.remove_nodes_from(apart)
    return graph


def _names(graph: Any, taken: set[str]) -> dict[Any, str]:
    """Labels made into names: `São Paulo` is Sao_Paulo, and a repeat is numbered."""
    names = {}
    for index, (node, data) in enumerate(graph.nodes.items(), 1):
        label = unicodedata.normalize("NFKD", str(data.get("label") or data.get("name") or node))
        words = re.findall("[A-Za-z0-9]+", label.encode("ascii", "ignore").decode())
        name = re.sub("^(?![A-Za-z])", "s", "_".join(words))[: MAX_NAME_LENGTH - 8]
        names[node] = f"{name}-{index}" if name in taken else name
        taken.add(name)
    return names


def _position(data: dict[str, Any]) -> list[float] | None:
    for keys in (("Longitude", "Latitude"), ("x", "y")):
        position: list[Any] = [data.get(key) for key in keys]
        if all(isinstance(value, int | float) and math.isfinite(value) for value in position):
            return position
    return None


def _rate(data: dict[str, Any]) -> str | None:
    speed = data.get("LinkSpeedRaw")
    return f"{speed} bit/s" if speed else None
