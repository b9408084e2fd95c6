"""Explains a frame's journey through a lab, from the entries that its switches hold now."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from bierlab.backends.lab.caller.device import p4_switch
from bierlab.backends.lab.rpc.interfaces import Stubs
from bierlab.control.apps import in_process
from bierlab.control.apps.journey import Explainer, Journey, follow

if TYPE_CHECKING:
    from bierlab.switch.explain.steps import Explanation


def explain(rpc: Stubs, host: str, frame: bytes) -> Journey:
    """BMv2 cannot say, so the built-in switch answers for it, with the same program and entries."""
    topology, status = rpc.supervisor.topology(), rpc.supervisor.status()
    kind = _Itself if status.backend == "builtin" else _Twin
    switches: dict[str, Explainer] = {each.name: kind(rpc, each.name) for each in topology.switches}
    states = zip(topology.links, status.links, strict=True)
    return follow(topology, switches, host, frame, [link for link, now in states if not now.up])


class _Itself:
    def __init__(self, rpc: Stubs, switch: str) -> None:
        self._rpc, self._switch, self._compiled = rpc, switch, False

    def explain(self, port: int, frame: bytes) -> Explanation:
        controller = self._rpc.controller
        if not self._compiled:  # Into the cache, or the whole lab would wait for the switch to.
            self._compiled = bool(in_process.compiled(controller.program(self._switch)).recorder)
        return controller.explain(self._switch, port, frame)


class _Twin(_Itself):
    def explain(self, port: int, frame: bytes) -> Explanation:
        return self._twin.explain(port, frame)

    @cached_property
    def _twin(self) -> Explainer:
        program = self._rpc.controller.program(self._switch)
        return in_process.twin_of(p4_switch(self._rpc, self._switch), program)
