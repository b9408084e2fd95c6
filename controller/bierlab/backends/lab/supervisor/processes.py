"""Starts a lab's switches and its controller, and starts them again when they die."""

import time
from collections import Counter
from functools import partial
from typing import NamedTuple

from bierlab.backends.lab.emulation.switches import remotes
from bierlab.backends.lab.rpc.calls import outcome_of
from bierlab.backends.lab.rpc.interfaces import ControllerAdminApi, ProcessesApi
from bierlab.backends.lab.rpc.process import Server, ServerProcess
from bierlab.backends.lab.spec import CONTROLLER, ProcessStatus, Spec
from bierlab.backends.lab.supervisor.state import LabState
from bierlab.backends.lab.system.child import Child
from bierlab.errors import BadInput, BierlabError, RunFailed, unknown

_CRASH_LOOP_DEATHS, _CRASH_LOOP_S = 3, 10
"""A process that dies this often in this time stays down until it is restarted by hand."""


class Death(NamedTuple):
    name: str
    at_s: float
    how: str


def start_controller(spec: Spec, first: bool) -> ServerProcess[ControllerAdminApi]:
    return ServerProcess(CONTROLLER, ControllerAdminApi, partial(_make_control, spec, first))


def _make_control(spec: Spec, first: bool) -> Server:
    # gRPC's threads must not start before a fork.
    from bierlab.backends.lab.controller.control import Control

    return Control(spec, first)


class Processes(ProcessesApi):
    def __init__(self, state: LabState, controller: ServerProcess[ControllerAdminApi]) -> None:
        """Start the switches, and have a controller that was just started fill them."""
        self._state = state
        self._controller: ServerProcess[ControllerAdminApi] | None = controller
        self.deaths: list[Death] = []
        self._restarts: Counter[str] = Counter()
        emulation = state.emulation
        self._switches = [switch.name for switch in state.wiring.switches] if emulation else []
        controller.wait_until_ready()
        if emulation:
            emulation.switches.start(self._switches)
        self._fill(controller.api_needing(emulation.processes() if emulation else {}))

    @property
    def has_controller(self) -> bool:
        return self._controller is not None

    @property
    def controller(self) -> ControllerAdminApi:
        if self._controller is None:
            raise BadInput("the controller is stopped; run `bierlab restart controller`")
        return self._controller.api

    def statuses(self) -> list[ProcessStatus]:
        """The switches', and then the controller's."""
        pids = {name: child.pid for name, child in self._children().items()}
        names = [*self._switches, CONTROLLER]
        return [ProcessStatus(name, pids.get(name), self._restarts[name]) for name in names]

    def sentinels(self) -> list[int]:
        return [child.sentinel for child in self._children().values()]

    def restart_the_dead(self) -> None:
        dead = [name for name, child in self._children().items() if child.ended()]
        now_s = time.monotonic()
        for name in dead:
            self.deaths.append(Death(name, now_s, self._end(name)))
            self._state.journal.note(name, "death", f"{name} is dead", lasting=name != CONTROLLER)
        recent = Counter(name for name, at_s, _ in self.deaths if now_s - at_s < _CRASH_LOOP_S)
        for name in dead:
            if recent[name] < _CRASH_LOOP_DEATHS:
                self.try_to_restart(name)

    def try_to_restart(self, name: str) -> None:
        if isinstance(outcome := outcome_of(self.restart, name), BierlabError):
            self.deaths.append(Death(name, time.monotonic(), f"its restart failed: {outcome}"))

    def check(self, deaths_seen: int) -> None:
        for name, _, how in self.deaths[deaths_seen:]:
            if name != CONTROLLER:  # The switches forward without it.
                raise RunFailed(f"switch {name} died ({how})")
        if stopped := self._switches - self._children().keys():
            raise RunFailed(f"switch {min(stopped)} is stopped; `bierlab restart` starts it")

    def stop(self, name: str) -> None:
        self._end(name)
        self._state.journal.note(name, "stop", f"{name} is stopped", lasting=name != CONTROLLER)

    def restart(self, name: str) -> None:
        self._end(name)
        self._restarts[name] += 1
        self._state.journal.note(name, "restart", f"{name} restarts")
        if name == CONTROLLER:
            self._start_another_controller()
            return
        self._state.emulated().switches.start([name])
        if self._controller:
            self.controller.refill(name)

    def _start_another_controller(self) -> None:
        self._controller = start_controller(self._state.spec, first=False)
        try:
            self._controller.wait_until_ready()
            self._fill(self.controller)
        except BierlabError:
            self._end(CONTROLLER)
            raise

    def _fill(self, controller: ControllerAdminApi) -> None:
        spec = self._state.spec._replace(topology=self._state.topology())
        controller.start(spec, remotes(spec), self._state.down(), self._state.for_runs)

    def _end(self, name: str) -> str:
        """End a switch or the controller, and say how it ended."""
        if name not in (names := [*self._switches, CONTROLLER]):
            raise unknown("process", name, names)
        if name not in self._children():
            return "already stopped"
        if name != CONTROLLER:
            return self._state.emulated().switches.stop(name)
        assert self._controller is not None
        stopped, self._controller = self._controller, None
        return stopped.end()

    def _children(self) -> dict[str, Child]:
        switches = self._state.emulation.switches.running if self._state.emulation else {}
        return {**switches, **({CONTROLLER: self._controller} if self._controller else {})}
