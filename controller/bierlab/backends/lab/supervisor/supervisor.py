"""What a lab holds, and which part of it answers each call.

The supervisor has one thread, which makes forking safe, so no call may wait for long.
"""

import time

from bierlab.backends.events import Event
from bierlab.backends.lab.emulation.switches import remotes
from bierlab.backends.lab.rpc.calls import Call
from bierlab.backends.lab.rpc.interfaces import (
    ControllerApi,
    EmulationApi,
    EntriesApi,
    GroupsApi,
    LinksApi,
    ProcessesApi,
    SupervisorApi,
)
from bierlab.backends.lab.spec import Identity, LinkStatus, ProgramStatus, Spec, Status
from bierlab.backends.lab.supervisor.entries import Entries
from bierlab.backends.lab.supervisor.groups import Groups
from bierlab.backends.lab.supervisor.links import Links
from bierlab.backends.lab.supervisor.processes import Processes, start_controller
from bierlab.backends.lab.supervisor.state import LabState
from bierlab.errors import unknown
from bierlab.slots import slots_of
from bierlab.topology.graph import Remote, Topology


class Supervisor(SupervisorApi):
    def __init__(self, spec: Spec) -> None:
        self._started_s = time.monotonic()
        controller = start_controller(spec, first=True)  # It gets ready while the network is built.
        self.state, self._slots = LabState(spec), slots_of(spec.app.program)
        self._processes = Processes(self.state, controller)
        self._links = Links(self.state, self._processes)
        self._servers: dict[type, object] = {
            SupervisorApi: self,
            GroupsApi: Groups(self.state, self._processes),
            EntriesApi: Entries(self.state, self._processes),
            LinksApi: self._links,
            ProcessesApi: self._processes,
        }

    def answer(self, call: Call) -> object:
        if call.interface is EmulationApi:
            with self.state.emulating() as emulation:
                return call.on(emulation)
        if call.interface is ControllerApi:
            return call.on(self._processes.controller)
        return call.on(self._servers[call.interface])

    def sentinels(self) -> list[int]:
        """One of these is readable when there is something to `repair`."""
        emulation = self.state.emulation
        monitor = [emulation.network.monitor.fileno()] if emulation else []
        return [*monitor, *self._processes.sentinels()]

    def repair(self) -> None:
        if self.state.emulation:
            self._links.follow_interfaces(self.state.emulation)
        self._processes.restart_the_dead()

    def identity(self) -> Identity:
        spec, emulation = self.state.spec, self.state.emulation
        queue_bytes = emulation.network.panel.queue_bytes if emulation else 0
        return Identity(
            spec.backend,
            spec.app.program.sha256,
            queue_bytes,
            self._slots,
            len(self._processes.deaths),
        )

    def topology(self) -> Topology:
        return self.state.topology()

    def built_in(self) -> str | None:
        return self.state.spec.app.built_in

    def status(self) -> Status:
        state, processes, down = self.state, self._processes, self.state.down()
        *switches, controller = processes.statuses()
        links = [
            LinkStatus(str(link.a), str(link.b), link not in down, link.rate_bps, state.loss(link))
            for link in state.wiring.links
        ]
        return Status(
            name=state.spec.name,
            topology=state.wiring.name,
            backend=state.spec.backend,
            datapath=state.emulation.switches.datapath if state.emulation else None,
            uptime_s=time.monotonic() - self._started_s,
            hosts={host.name: host.ip for host in state.wiring.hosts},
            switches=switches,
            controller=controller,
            links=links,
            groups=state.groups,
            unreachable=processes.controller.unreachable() if processes.has_controller else [],
            lost=processes.controller.lost() if processes.has_controller else [],
            deaths=[f"{death.name} ({death.how})" for death in processes.deaths],
            interfaces=[f"at {port}, {text}" for port, text in state.broken_ports().items()],
            programs=self._own_programs(),
        )

    def _own_programs(self) -> dict[str, ProgramStatus]:
        at = remotes(self.state.spec)
        return {
            name: ProgramStatus(each.source, len(each.ledger), at[name].address, at[name].device_id)
            for name, each in self.state.spec.app.switches.items()
            if not each.built_in
        }

    def events(self, since_s: float) -> list[Event]:
        return self.state.journal.since(since_s)

    def queue_drops(self) -> int:
        known = self.state.emulated().switches.egress_drops
        if self._processes.has_controller and self.state.spec.backend == "bmv2":
            known.update(self._processes.controller.queue_drops(known))
        with self.state.emulating() as emulation:
            return emulation.queue_drops()

    def remote(self, switch: str) -> Remote:
        known = remotes(self.state.spec)
        if switch not in known:
            raise unknown("switch", switch, known)
        return known[switch]

    def finish(self) -> None:
        if self.state.emulation and self.state.emulation.recorder:
            self.state.emulation.recorder.api.finish()
