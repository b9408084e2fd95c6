"""Entries from one Python function of the topology."""

import inspect
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from traceback import extract_tb

from bierlab.control.apps.draft import Draft
from bierlab.control.apps.p4switch import P4Switch
from bierlab.errors import BadInput
from bierlab.files import read_text, users_code
from bierlab.topology.graph import Topology

Fill = Callable[[Topology, Mapping[str, P4Switch]], object]
"""`entries(topology, switches)`, which writes to the switches and returns nothing."""
_LIMIT_BYTES = 16 << 20


def function_in(path: Path) -> Fill:
    read_text(path, _LIMIT_BYTES)
    with users_code(path):
        found = runpy.run_path(str(path)).get("entries")
    if not callable(found):
        raise BadInput(f"{path} has no function `entries(topology, switches)`; add one")
    fill: Fill = found
    return fill


def run_function(fill: Fill, topology: Topology, drafts: Mapping[str, Draft]) -> None:
    file = getattr(getattr(fill, "__code__", None), "co_filename", "the entries' function")
    for draft in drafts.values():
        draft.place = lambda: _caller_in(file)
    with users_code(Path(file)):
        try:
            returned = fill(topology, {name: draft.switch for name, draft in drafts.items()})
        except BadInput as error:
            lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == file]
            raise BadInput(f"{file}: line {lines[-1]}: {error}" if lines else str(error)) from None
    if returned is not None:
        raise BadInput(f"{file}: what `entries` returns or yields is not used; call `add` instead")


def _caller_in(file: str) -> str:
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename != file:
        frame = frame.f_back
    return f"{file}: line {frame.f_lineno}" if frame else file
