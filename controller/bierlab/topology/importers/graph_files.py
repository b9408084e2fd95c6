"""GML and GraphML text as networkx graphs."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from bierlab.errors import BadInput

_GML_TOKEN = re.compile(
    r'(?P<text>"[^"]*")|#.*|(?P<graph>\bgraph\s*\[)|(?P<whole>(?<![\w.])\d+)(?=e[+-]?\d)'
    r"|(?P<key>\b(?:node|edge|id|source|target|directed)\b)",
    re.IGNORECASE,
)


def parse_graphml(text: str) -> Any:
    # Entities are XML's alias bombs, and GraphML has no use for them.
    if "<!ENTITY" in text:
        raise BadInput("it declares XML entities, which are not supported; remove them")
    with _parsing("GraphML"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about GraphML's ports and untyped keys
        return nx.parse_graphml(text.lstrip(), force_multigraph=True)


def parse_gml(text: str) -> Any:
    with _parsing("GML"):
        return nx.parse_gml(_GML_TOKEN.sub(_for_networkx, text), label=None)


def _for_networkx(token: re.Match[str]) -> str:
    """Other programs write GML more freely than networkx reads it."""
    if token["graph"]:  # the Topology Zoo has parallel links, and does not declare them
        return "graph [ multigraph 1 " + "\n" * token[0].count("\n")
    if token["whole"]:  # igraph's 1e+10 would be read as 1, followed by a key `e`
        return f"{token[0]}.0"
    if token["text"]:
        return " ".join(token[0].splitlines())
    return token[0].lower() if token["key"] else ""


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise BadInput("its graphs nest too deep; save it as one flat graph") from None
    except (
        ParseError,
        nx.NetworkXError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise BadInput(f"not valid {kind}: {error}") from None
