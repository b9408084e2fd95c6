"""Encodes a lab's first requests while its network is built, as protobuf in Python is slow."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from bierlab.backends.lab.spec import Spec
from bierlab.control import encoding
from bierlab.control.apps.built_in import BUILT_IN
from bierlab.control.device import Absent
from bierlab.errors import BadInput
from bierlab.program import P4Program
from bierlab.switch.entries import Update


class _Notebook(Absent):
    updates: Iterable[Update] = ()

    def write(self, updates: Iterable[Update]) -> None:
        self.updates = updates


def rehearse(spec: Spec, programs: Mapping[str, P4Program]) -> Iterator[bytes]:
    """Fills the caches of `encoding` in short steps, and may be dropped after any of them.

    `programs` has that of each switch that a built-in app fills.
    """
    if not spec.app.built_in:
        return
    yield from map(encoding.pipeline, set(programs.values()))
    notebooks = {switch.name: _Notebook(switch.name) for switch in spec.topology.switches}
    with suppress(BadInput):  # The real start reports it.
        BUILT_IN[spec.app.built_in].controller(spec.topology, notebooks).reconcile()
    for switch, program in programs.items():
        codec, updates = encoding.codec_of(program), notebooks[switch].updates
        yield from (encoding.update(codec, each) for each in updates if encoding.is_kept(each))
