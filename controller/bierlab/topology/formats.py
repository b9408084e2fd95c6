"""Reads a topology file of any known format, told apart by what the file holds."""

import logging
import re
from functools import cache
from pathlib import Path
from typing import Any

from bierlab.documents import MAX_BYTES, Document, Misplaced, at
from bierlab.errors import BadInput
from bierlab.files import NotText, read_text
from bierlab.topology.files import from_data
from bierlab.topology.graph import Topology
from bierlab.topology.importers import Translation, ns3, p4_json

_FORMATS = (
    "the known topology formats are bierlab's YAML, GML, GraphML, HPCC's and SimAI's text files, "
    "the P4 tutorials' topology.json, and p4app.json with links (p4-utils' or p4app's)"
)
_GRAPHML = re.compile(r"\s*<.*?\bgraphml\b", re.DOTALL)
_GML = re.compile(r'(?:\s|#.*\n|[a-z]+[ \t]+(?:"[^"]*"|[\d.]+\s))*graph\s*\[', re.IGNORECASE)
_DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")


def read_topology(path: Path, arguments: str = "") -> Topology:
    """`arguments` follow the file's name. Only plain graphs take any."""
    try:
        text = read_text(path, MAX_BYTES)
    except NotText as error:
        raise BadInput(f"{error}; {_FORMATS}") from None
    is_graph = bool(_GRAPHML.match(text) or _GML.match(text))
    if arguments and not is_graph:
        raise BadInput(f"{path} takes no options such as {arguments!r}; only GML and GraphML do")
    if not is_graph and not ns3.is_ns3(text):
        return _read_document(_document(text, path), path)
    try:
        return _built(_graph(text, arguments) if is_graph else ns3.translate(text), path)
    except BadInput as error:
        # A place in the translated data would mean nothing in the user's file.
        problem = error.problem if isinstance(error, Misplaced) else error
        raise BadInput(f"{path}: {problem}") from None


def _graph(text: str, arguments: str) -> Translation:
    from bierlab.topology.importers import graph_files, graphs  # networkx is slow to import

    parse = graph_files.parse_graphml if _GRAPHML.match(text) else graph_files.parse_gml
    return graphs.translate(parse(text), arguments)


def _document(text: str, path: Path) -> Document:
    try:
        return Document.parse(text, str(path))
    except BadInput as error:
        if path.suffix.lower() in _DOCUMENT_SUFFIXES:
            raise
        problem = str(error).removeprefix(f"{path}: ")
        raise BadInput(f"{path}: unknown format; {_FORMATS}. Read as YAML: {problem}") from None


def _read_document(document: Document, path: Path) -> Topology:
    with document.placing():
        if (place := p4_json.place_of_graph(document.data)) is not None:
            with at(*place):
                return _built(p4_json.translate(document.data, place), path)
        if not _is_ours(document.data):
            raise BadInput(f"{'unknown format' if document.data else 'it is empty'}; {_FORMATS}")
        return from_data(document.data, path)


def _is_ours(data: Any) -> bool:
    """Other formats have `links` and a `name` too."""
    keys = {key.strip().lower() for key in data} if isinstance(data, dict) else set()
    return bool(keys & {"hosts", "switches"})


def _built(translation: Translation, path: Path) -> Topology:
    topology = from_data(translation.data, path)
    for note in translation.notes:
        _tell(f"bierlab: {path}: {note}")
    return topology


@cache
def _tell(note: str) -> None:
    """Once, though a sweep loads its topology for every point."""
    logging.getLogger("bierlab.topology").warning(note)
