"""A topology from what a user typed: a generator, a shipped name or a file."""

import re
import runpy
from pathlib import Path

from bierlab.documents import MAX_BYTES, Document, at
from bierlab.errors import BadInput, unknown
from bierlab.files import DATA, is_file, read_text, users_code
from bierlab.topology.files import from_data
from bierlab.topology.graph import Topology
from bierlab.topology.importers import p4_json
from bierlab.topology.registry import generators, restoring

_GRAPHML = (".graphml", ".xml")


def load_topology(spec: str | Path) -> Topology:
    """The checked topology for `leaf-spine:leaves=2`, `rfc8279`, `lab.yaml` or `my.py:n=5`."""
    if isinstance(spec, Path):
        return _read(spec)
    head, _, arguments = (part.strip() for part in spec.partition(":"))
    if head.endswith(".py"):
        return _run(Path(head), arguments)
    if head.lower().endswith(_GRAPHML) and arguments:
        if arguments != "largest":
            raise unknown("GraphML option", arguments, ["largest"])
        return _read_graphml(Path(head), largest_part=True)
    if is_file(spec):
        return _read(Path(spec))
    known = {_folded(name): name for name in [*generators(), *shipped_topologies()]}
    name = known.get(_folded(head), "")
    if name in generators():
        return generators()[name].build(arguments)
    if name and arguments:
        raise BadInput(f"{name} is a fixed topology and takes no parameters")
    if name:
        return _read(shipped_topologies()[name])
    if "/" in head or "." in head:
        return _read(Path(spec))
    raise unknown("topology", head, known.values())


def shipped_topologies() -> dict[str, Path]:
    return {
        path.stem: path
        for path in sorted((DATA / "topologies").glob("*.yaml"), key=lambda path: path.stem)
    }


def _folded(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower()).replace("ized", "ised")


def _read(path: Path) -> Topology:
    if path.suffix == ".py":
        return _run(path, "")
    if path.suffix.lower() in _GRAPHML:
        return _read_graphml(path, largest_part=False)
    document = Document.read(path)
    with document.placing():
        if not p4_json.is_p4_json(document.data):
            return from_data(document.data, path)
        translated = p4_json.translate(document.data)
        # Links keep their order, so their places hold for the original too.
        with at(*p4_json.place_of_graph(document.data)):
            return from_data(translated, path)


def _read_graphml(path: Path, largest_part: bool) -> Topology:
    from bierlab.topology.importers import graphml  # networkx is slow to import

    text = read_text(path, MAX_BYTES)
    try:
        return from_data(graphml.translate(text, largest_part), path)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _run(path: Path, arguments: str) -> Topology:
    """Run a user's Python file and build the one generator that it registers."""
    before = generators()
    with restoring(), users_code(path):
        runpy.run_path(str(path))
        added = [each for name, each in generators().items() if each is not before.get(name)]
        if len(added) != 1:
            raise BadInput(f"{path} registers {len(added)} generators; mark one with @generator")
        return added[0].build(arguments)
