"""The lab's optical switches, in the supervisor: circuits are patches between the panel's jacks.

A change is two short requests, `darken` and `light`. The caller holds the delay between them.
"""

import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from time import monotonic

from bierlab.backends.lab.emulation.panel import Panel
from bierlab.backends.lab.spec import Darkened
from bierlab.backends.lab.system import iproute
from bierlab.backends.lab.system.linux import in_network_of, read_text
from bierlab.errors import BadInput, RunFailed
from bierlab.topology.graph import Arc, Port, Topology


class Optics:
    def __init__(self, topology: Topology, panel: Panel, interfaces: Mapping[Port, str]) -> None:
        self._panel, self._interfaces = panel, interfaces
        self.arcs = {arc.src: arc for arc in topology.arcs if arc.link.ocs}
        """The circuits that are patched, lit or not."""
        self._patched = set(self.arcs)
        self._counted = dict.fromkeys(self.arcs, 0)
        self._shapes = {arc.dst: panel.shape_commands(arc) for arc in self.arcs.values()}
        """What each jack's queue was last made with. Empty if that failed."""
        self._losses = {arc.src: arc.link.loss or 0 for arc in self.arcs.values()}
        self._dark: set[Port] = set()
        with in_network_of(panel.pid):
            self._handle = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)

    def darken(self, old: Sequence[Arc], new: Sequence[Arc]) -> Darkened:
        """Take the jacks of `old` and `new` down, and patch `new` in place of `old`.

        A jack stays up if the other half of its port has a one-way circuit that carries on.
        If the kernel cannot shape `new`, `old` carry on too.
        """
        staying = self._staying(old, new)
        ports = {port for arc in (*old, *new) for port in (arc.src, arc.dst)}
        ports -= {port for arc in staying.values() for port in (arc.src, arc.dst)}
        lit, first_down_s = ports - self._dark, monotonic()
        self._set_up(ports, up=False)
        all_down_s = monotonic()
        blocked = [arc for arc in new if {arc.src, arc.dst} & ports]
        try:
            self._patch(
                blocked,
                {arc.src for arc in old} - {arc.src for arc in self._panel.whole(blocked)},
                new,
            )
        except RunFailed:
            self._shapes |= {arc.dst: [] for arc in new}
            self._patch([], (), [self.arcs[arc.src] for arc in old])
            self._light_ports(lit)
            raise
        if any(ports.isdisjoint((arc.src, arc.dst)) for arc in old):
            all_down_s = monotonic()
        counts = self._panel.carried_bytes([*old, *new])
        carried = [
            count - self._counted.pop(arc.src) for arc, count in zip(old, counts, strict=False)
        ]
        self._counted |= {
            arc.src: count for arc, count in zip(new, counts[len(old) :], strict=True)
        }
        self.arcs = staying | {arc.src: arc for arc in new}
        return Darkened(first_down_s, all_down_s, carried)

    def light(self, new: Sequence[Arc]) -> float:
        """Bring the circuits that `darken` made into use, and say when that was done."""
        self._patch([arc for arc in new if self._dark.isdisjoint((arc.src, arc.dst))], (), ())
        self._light_ports(self._dark & {port for arc in new for port in (arc.src, arc.dst)})
        return monotonic()

    def _light_ports(self, ports: set[Port]) -> None:
        self._set_up(ports, up=True)
        for port in ports:
            # Reading it makes the kernel act on the carrier now; until then the port drops frames.
            with suppress(OSError):  # Someone has deleted the interface, or taken it down.
                read_text(f"/sys/class/net/{self._interfaces[port]}/carrier")

    def _staying(self, old: Sequence[Arc], new: Sequence[Arc]) -> dict[Port, Arc]:
        staying = dict(self.arcs)
        stood = all(staying.pop(arc.src, (None, None))[1] == arc.dst for arc in old)
        fed = {arc.dst for arc in staying.values()}
        if not stood or any(arc.src in staying or arc.dst in fed for arc in new):
            raise BadInput("another command has changed the lab's circuits meanwhile; try again")
        return staying

    def _patch(self, arcs: Sequence[Arc], unpatched: Iterable[Port], shaped: Sequence[Arc]) -> None:
        """Shaping goes first: it is what may fail, and `tc` then changes no patch."""
        panel = self._panel
        shapes = {arc.dst: panel.shape_commands(arc) for arc in panel.whole(shaped)}
        shapes = {port: shape for port, shape in shapes.items() if self._shapes.get(port) != shape}
        commands = [command for shape in shapes.values() for command in shape]
        commands += [
            panel.unpatch_command(port)
            for port in self._patched.intersection(unpatched) - panel.deleted
        ]
        commands += map(panel.patch_command, panel.whole(arcs))
        other_kind = any(
            len(self._shapes.get(port, new)) != len(new) for port, new in shapes.items()
        )
        with panel.replacing_queues() if other_kind else nullcontext():
            if commands:
                panel.batch("tc", commands)
        self._shapes |= shapes
        self._patched = self._patched.difference(unpatched) | {arc.src for arc in panel.whole(arcs)}
        losses = {arc.src: arc.link.loss or 0 for arc in arcs}
        if changed := {port: s for port, s in losses.items() if self._losses.get(port, 0) != s}:
            panel.lose(changed)
            self._losses |= changed

    def _set_up(self, ports: set[Port], up: bool) -> None:
        for port in ports:
            iproute.set_up(self._handle, self._panel.jack(port), up)
        self._dark = self._dark - ports if up else self._dark | ports
