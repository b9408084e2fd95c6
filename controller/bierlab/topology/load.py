"""A topology from what a user typed: a generator, a shipped name or a file."""

import os
import re
import runpy
from pathlib import Path

from bierlab.errors import BadInput, unknown
from bierlab.files import DATA, is_file, users_code
from bierlab.topology.formats import read_topology
from bierlab.topology.graph import Topology
from bierlab.topology.registry import generators, restoring


def load_topology(spec: str | Path) -> Topology:
    """The checked topology for `leaf-spine:leaves=2`, `rfc8279`, `lab.yaml` or `my.py:n=5`."""
    if isinstance(spec, Path):
        return _read(spec)
    if is_file(spec):
        return _read(Path(spec))
    head, arguments = _split(spec)
    if head.endswith(".py"):
        return _run(Path(head), arguments)
    known = {_folded(name): name for name in [*generators(), *shipped_topologies()]}
    name = known.get(_folded(head), "")
    if name in generators():
        return generators()[name].build(arguments)
    if name and arguments:
        raise BadInput(f"{name} is a fixed topology and takes no parameters")
    if name:
        return _read(shipped_topologies()[name])
    if "/" in head or "." in head or is_file(head):
        return read_topology(Path(head), arguments)
    raise unknown("topology", head, known.values())


def shipped_topologies() -> dict[str, Path]:
    return {
        path.stem: path
        for path in sorted((DATA / "topologies").glob("*.yaml"), key=lambda path: path.stem)
    }


def _split(spec: str) -> tuple[str, str]:
    """A name or a file, and what follows its colon. A Windows drive's colon is the file's."""
    drive, rest = os.path.splitdrive(spec.strip())
    head, _, arguments = rest.partition(":")
    return drive + head.strip(), arguments.strip()


def _folded(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower()).replace("ized", "ised")


def _read(path: Path) -> Topology:
    return _run(path, "") if path.suffix == ".py" else read_topology(path)


def _run(path: Path, arguments: str) -> Topology:
    """Run a user's Python file and build the one generator that it registers."""
    before = generators()
    with restoring(), users_code(path):
        runpy.run_path(str(path))
        added = [each for name, each in generators().items() if each is not before.get(name)]
        if len(added) != 1:
            raise BadInput(f"{path} registers {len(added)} generators; mark one with @generator")
        return added[0].build(arguments)
