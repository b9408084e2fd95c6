"""Cuts, losses and circuits: each is made in the network, noted, and told to the controller."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from bierlab.backends.lab.emulation.emulation import Emulation
from bierlab.backends.lab.emulation.monitor import State
from bierlab.backends.lab.rpc.calls import WithDescriptors
from bierlab.backends.lab.rpc.interfaces import LinksApi
from bierlab.backends.lab.supervisor.ends import links_between
from bierlab.backends.lab.supervisor.processes import Processes
from bierlab.backends.lab.supervisor.state import LabState
from bierlab.backends.lab.system.linux import readable
from bierlab.errors import BadInput, BierlabError
from bierlab.routing.trees import RunTables
from bierlab.topology.graph import Link, Topology
from bierlab.units import format_fraction


class Links(LinksApi):
    def __init__(self, state: LabState, processes: Processes) -> None:
        self._state, self._journal, self._processes = state, state.journal, processes
        self._holds: list[int] = []
        """Pipes whose other ends runs have."""

    def cut(self, a: str, b: str, backups: bool) -> None:
        links = links_between(self._state.wiring, a, b)
        self._state.cut.update(links)
        for link in links:
            self._journal.note(link, "cut", f"the link {link.a} {link.b} is cut", lasting=True)
        self._apply_losses(links)
        self._processes.controller.fail(links, backups)

    def mend(self, a: str, b: str) -> None:
        links, broken = links_between(self._state.wiring, a, b), self._state.broken_ports()
        if ports := [end for link in links for end in (link.a, link.b) if end in broken]:
            raise BadInput(f"cannot mend the link at {ports[0]}: {broken[ports[0]]}")
        self._state.cut.difference_update(links)
        for link in links:
            self._journal.note(link, "mend", f"the link {link.a} {link.b} is mended")
        self._apply_losses(links)
        self._processes.controller.mend(links)

    def set_loss(self, a: str, b: str, loss: float) -> None:
        if not 0 <= loss <= 1:
            raise BadInput(f"a loss of {loss} is not between 0 and 1; write it like 1% or 0.01")
        links = links_between(self._state.wiring, a, b)
        with self._state.emulating() as emulation:
            emulation.lose({link: 1 if link in self._state.cut else loss for link in links})
        for link in links:
            self._state.losses[link] = loss
            text = f"the link {link.a} {link.b} loses {format_fraction(loss)}"
            self._journal.note((link, "loss"), "loss", text, lasting=loss > 0)

    def set_run_tables(self, tables: RunTables) -> None:
        self._state.for_runs = self._processes.controller.set_run_tables(tables)

    def hold_trees(self) -> WithDescriptors[None]:
        self._close_ended_holds()
        ours, theirs = os.pipe()
        self._holds.append(ours)
        return WithDescriptors([theirs], None)

    def remove_idle_trees(self) -> None:
        self._close_ended_holds()
        if self._state.for_runs.trees and not self._holds:
            self._state.for_runs = self._processes.controller.remove_trees()

    def _close_ended_holds(self) -> None:
        for ended in readable(self._holds, 0):
            self._holds.remove(ended)
            os.close(ended)

    def set_circuits(self, circuits: Sequence[Link], routed: Topology | None) -> None:
        state, controller = self._state, self._processes.controller
        gone = [link for link in state.wiring.links if link.ocs and link not in circuits]
        cables = [link for link in state.wiring.links if not link.ocs]
        wiring = replace(state.wiring, links=(*cables, *circuits))
        controller.set_topology(replace(routed or wiring, groups=dict(state.groups)))
        if wiring.links != state.wiring.links:
            self._journal.note("circuits", "circuits", "routes move to other circuits")
        state.wiring = wiring
        if state.emulation:
            state.emulation.topology = wiring
        if faulty := [link for link in gone if link in state.cut or link in state.losses]:
            self._clear_faults(faulty)
        if broken := state.down() - state.cut:
            controller.fail(broken, backups=False)
            controller.reconverge()

    def follow_interfaces(self, emulation: Emulation) -> None:
        """Treat an interface that is down or deleted as a cut, and one that is back as mended."""
        if not (changes := emulation.network.monitor.changes()):
            return
        for port, _, now in changes:
            text = f"the interface {emulation.network.interfaces[port]} is {now.value}"
            up = now is State.UP
            self._journal.note(port, "mend" if up else "cut", text, lasting=not up)
        for switch in emulation.follow(changes):
            self._processes.try_to_restart(switch)
        ports, down = {change.port for change in changes}, self._state.down()
        links = {link for link in self._state.wiring.links if ports & {link.a, link.b}}
        with suppress(BierlabError):  # A new controller is told what is down.
            controller = self._processes.controller
            controller.mend(links - down)
            controller.fail(links & down, backups=True)
            controller.reconverge()

    def _clear_faults(self, circuits: Sequence[Link]) -> None:
        for link in circuits:
            self._state.cut.discard(link)
            self._state.losses.pop(link, None)
            for subject in link, (link, "loss"):
                self._journal.close(subject, f"the circuit {link.a} {link.b} is removed")
        self._apply_losses(circuits)

    def _apply_losses(self, links: Iterable[Link]) -> None:
        state = self._state
        if state.emulation:
            with state.emulating() as emulation:
                emulation.lose(
                    {each: 1 if each in state.cut else state.loss(each) for each in links}
                )
