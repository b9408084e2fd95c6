"""What a lab holds, and what its clients may ask of it: each public method is a request.

The supervisor keeps what the user wants (groups, cut links), so that a controller or a switch can
be replaced at any time. It has one thread, which makes forking safe, so no request may sleep.
"""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bierlab.backends.events import Event
from bierlab.backends.lab import deaths
from bierlab.backends.lab.channel import outcome_of
from bierlab.backends.lab.child import Child, Servant, Service
from bierlab.backends.lab.emulation import Emulation
from bierlab.backends.lab.ends import links_between
from bierlab.backends.lab.journal import Journal
from bierlab.backends.lab.monitor import State
from bierlab.backends.lab.spec import (
    CONTROLLER,
    REMOTE,
    Identity,
    LinkStatus,
    ProcessStatus,
    Spec,
    Status,
)
from bierlab.backends.lab.switches import remotes
from bierlab.errors import BadInput, BierlabError, RunFailed, unknown
from bierlab.topology.graph import Link, Port, Remote, Topology
from bierlab.units import format_fraction

_CRASH_LOOP_DEATHS, _CRASH_LOOP_S = 3, 10
"""A process that dies this often in this time stays down until it is restarted by hand."""


class Supervisor:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._started_s = time.monotonic()
        self.topology = spec.topology
        """Its `groups` are those of the start; `_groups` has today's."""
        self._groups = dict(spec.topology.groups)
        self._cut: set[Link] = set()
        self._losses: dict[Link, float] = {}
        self._deaths: list[tuple[str, float, str]] = []
        self._restarts: Counter[str] = Counter()
        self._journal = Journal()
        # The controller imports its libraries while the network is being built.
        self._controller: Servant | None = Servant(CONTROLLER, _make_control)
        self._emulation = None if spec.backend == REMOTE else Emulation(spec)
        self._controller.answer()
        self.control("check", self.topology)
        if self._emulation:
            self._emulation.switches.start([switch.name for switch in self.topology.switches])
        self._controller.tell(*self._filling(first=True))
        self._controller.answer_unless_dead(self._emulation.processes() if self._emulation else {})

    @property
    def emulation(self) -> Emulation:
        if self._emulation is None:
            raise BadInput("this lab's switches run elsewhere, so it has no hosts or links here")
        return self._emulation

    def identity(self) -> Identity:
        queue_bytes = self._emulation.network.panel.queue_bytes if self._emulation else 0
        spec = self._spec
        return Identity(spec.backend, spec.program.sha256, queue_bytes, len(self._deaths))

    def current_topology(self) -> Topology:
        return replace(self.topology, groups=dict(self._groups))

    def status(self) -> Status:
        down = self._down()
        links = [
            LinkStatus(str(link.a), str(link.b), link not in down, link.rate_bps, self._loss(link))
            for link in self.topology.links
        ]
        children = self._children()
        *switches, controller = (
            ProcessStatus(
                name, children[name].pid if name in children else None, self._restarts[name]
            )
            for name in self._process_names()
        )
        return Status(
            name=self._spec.name,
            topology=self.topology.name,
            backend=self._spec.backend,
            datapath=self._emulation.switches.datapath if self._emulation else None,
            uptime_s=time.monotonic() - self._started_s,
            hosts={host.name: host.ip for host in self.topology.hosts},
            switches=switches,
            controller=controller,
            links=links,
            groups=self._groups,
            unreachable=self.control("unreachable") if self._controller else [],
            lost=self.control("lost") if self._controller else [],
            deaths=[f"{name} ({how})" for name, _, how in self._deaths],
            interfaces=[f"at {port}, {text}" for port, text in self._broken_ports().items()],
        )

    def queue_drops(self) -> int:
        """At the links' queues, and the switches' own."""
        switches = self.emulation.switches
        if self._controller and self._spec.backend == "bmv2":
            switches.egress_drops |= self.control("queue_drops", switches.egress_drops)
        return int(self.emulate("queue_drops"))

    def events(self, since_s: float) -> list[Event]:
        return self._journal.since(since_s)

    # Requests that the controller or the emulation answers

    def control(self, method: str, *arguments: Any) -> Any:
        if self._controller is None:
            raise BadInput("the controller is stopped; run `bierlab restart controller`")
        return self._controller.ask(method, *arguments)

    def emulate(self, method: str, *arguments: Any) -> Any:
        with deaths.blaming(self.emulation.network.shells):
            return getattr(self.emulation, method)(*arguments)

    def remote(self, switch: str) -> Remote:
        known = remotes(self.topology)
        if switch not in known:
            raise unknown("switch", switch, known)
        return known[switch]

    # Groups

    def groups(self) -> dict[str, tuple[str, ...]]:
        return self._groups

    def add_group(self, address: str, members: list[str]) -> None:
        if address in self._groups:
            raise BadInput(f"the group {address} exists; use `group join`, or `group rm` it first")
        self._set_group(address, members)

    def join(self, address: str, hosts: list[str]) -> None:
        self._set_group(address, [*self._members(address), *hosts])

    def leave(self, address: str, hosts: list[str]) -> None:
        members = self._members(address)
        for host in hosts:
            if self.topology.host(host).name not in members:
                raise BadInput(f"{host} is not in {address}; see `bierlab group ls`")
        self._set_group(address, [member for member in members if member not in hosts])

    def remove_group(self, address: str) -> None:
        self._members(address)
        self.control("change", "remove_group", address)
        del self._groups[address]

    def _members(self, address: str) -> tuple[str, ...]:
        if address not in self._groups:
            raise BadInput(f"{unknown('group', address, self._groups)} (`group add` makes one)")
        return self._groups[address]

    def _set_group(self, address: str, members: list[str]) -> None:
        ordered = tuple(sorted(set(members), key=lambda name: self.topology.host(name).bfr_id))
        self.control("change", "set_group", address, ordered)
        self._groups[address] = ordered

    # Links

    def cut(self, a: str, b: str, backups: bool) -> None:
        """Cut without warning the controller, as a real failure does; then turn the backups on."""
        links = links_between(self.topology, a, b)
        self._cut.update(links)
        for link in links:
            self._journal.note(link, "cut", f"the link {link.a} {link.b} is cut", lasting=True)
        self._apply_losses(links)
        self.control("fail", links, backups)

    def mend(self, a: str, b: str) -> None:
        links = links_between(self.topology, a, b)
        broken = self._broken_ports()
        for port in broken.keys() & {end for link in links for end in (link.a, link.b)}:
            raise BadInput(f"cannot mend the link at {port}: {broken[port]}")
        self._cut.difference_update(links)
        for link in links:
            self._journal.note(link, "mend", f"the link {link.a} {link.b} is mended")
        self._apply_losses(links)
        self.control("mend", links)

    def set_loss(self, a: str, b: str, loss: float) -> None:
        if not 0 <= loss <= 1:
            raise BadInput(f"a loss of {loss} is not between 0 and 1; write it like 1% or 0.01")
        links = links_between(self.topology, a, b)
        self.emulate("lose", {link: 1 if link in self._cut else loss for link in links})
        self._losses.update(dict.fromkeys(links, loss))
        for link in links:
            text = f"the link {link.a} {link.b} loses {format_fraction(loss)}"
            self._journal.note((link, "loss"), "loss", text, lasting=loss > 0)

    def _loss(self, link: Link) -> float:
        return self._losses.get(link, link.loss or 0)

    def _apply_losses(self, links: list[Link]) -> None:
        if self._emulation:
            shares = {link: 1 if link in self._cut else self._loss(link) for link in links}
            self.emulate("lose", shares)

    def set_circuits(self, circuits: list[Link], routed: Topology | None) -> None:
        """Route over these circuits, or as in `routed`. One that goes takes its faults with it."""
        gone = [link for link in self.topology.links if link.ocs and link not in circuits]
        cables = [link for link in self.topology.links if not link.ocs]
        topology = replace(self.topology, links=(*cables, *circuits))
        self.control("set_topology", replace(routed or topology, groups=dict(self._groups)))
        self.topology = topology
        if self._emulation:
            self._emulation.topology = topology
        if faulty := [link for link in gone if link in self._cut or link in self._losses]:
            self._cut.difference_update(faulty)
            for link in faulty:
                for subject in link, (link, "loss"):
                    self._journal.close(subject, f"the circuit {link.a} {link.b} is removed")
            self._losses = {link: loss for link, loss in self._losses.items() if link not in faulty}
            self._apply_losses(faulty)
        if broken := self._down() - self._cut:
            self.control("fail", list(broken), False)
            self.control("reconverge")

    def _down(self) -> set[Link]:
        broken = self._broken_ports().keys()
        return self._cut | {link for link in self.topology.links if broken & {link.a, link.b}}

    def _broken_ports(self) -> dict[Port, str]:
        return self._emulation.broken_ports() if self._emulation else {}

    def follow_interfaces(self) -> None:
        """Treat an interface that is down or deleted as a cut, and one that is back as mended."""
        if not (changes := self.emulation.network.monitor.changes()):
            return
        for port, _, now in changes:
            text = f"the interface {self.emulation.network.interfaces[port]} is {now.value}"
            up = now is State.UP
            self._journal.note(port, "mend" if up else "cut", text, lasting=not up)
        for switch in self.emulation.follow(changes):
            self._restart_unasked(switch)
        ports, down = {change.port for change in changes}, self._down()
        links = {link for link in self.topology.links if ports & {link.a, link.b}}
        with suppress(BierlabError):  # A new controller is told what is down.
            self.control("mend", list(links - down))
            self.control("fail", list(links & down), True)
            self.control("reconverge")

    # Processes

    def sentinels(self) -> list[int]:
        monitor = [self._emulation.network.monitor.fileno()] if self._emulation else []
        return [*monitor, *(child.sentinel for child in self._children().values())]

    def revive(self) -> None:
        """Start again, and refill, whatever has died."""
        if self._emulation:
            self.follow_interfaces()
        dead = [name for name, child in self._children().items() if child.ended()]
        now_s = time.monotonic()
        self._deaths += [(name, now_s, self._end(name)) for name in dead]
        for name in dead:
            self._journal.note(name, "death", f"{name} is dead", lasting=name != CONTROLLER)
        recent = Counter(name for name, at_s, _ in self._deaths if now_s - at_s < _CRASH_LOOP_S)
        for name in dead:
            if recent[name] < _CRASH_LOOP_DEATHS:
                self._restart_unasked(name)

    def _restart_unasked(self, name: str) -> None:
        if isinstance(outcome := outcome_of(self.restart, name), BierlabError):
            self._deaths.append((name, time.monotonic(), f"its restart failed: {outcome}"))

    def check(self, deaths_seen: int) -> None:
        for name, _, how in self._deaths[deaths_seen:]:
            if name != CONTROLLER:  # The switches forward without it.
                raise RunFailed(f"switch {name} died ({how})")
        if stopped := {*self._process_names()} - {*self._children(), CONTROLLER}:
            raise RunFailed(f"switch {min(stopped)} is stopped; `bierlab restart` starts it")

    def stop(self, name: str) -> None:
        self._end(name)
        self._journal.note(name, "stop", f"{name} is stopped", lasting=name != CONTROLLER)

    def _end(self, name: str) -> str:
        """End a switch or the controller, and say how it ended."""
        if name not in self._process_names():
            raise unknown("process", name, self._process_names())
        if name not in self._children():
            return "already stopped"
        if name != CONTROLLER:
            return self.emulation.switches.stop(name)
        assert self._controller is not None
        stopped, self._controller = self._controller, None
        return stopped.end()

    def restart(self, name: str) -> None:
        self._end(name)
        self._restarts[name] += 1
        self._journal.note(name, "restart", f"{name} restarts")
        if name == CONTROLLER:
            self._controller = Servant(CONTROLLER, _make_control)
            try:
                self._controller.answer()
                self.control(*self._filling(first=False))
            except BierlabError:
                self._end(CONTROLLER)
                raise
        else:
            self.emulation.switches.start([name])
            if self._controller:
                self.control("refill", name)

    def finish(self) -> None:
        """Save what would be lost when the lab is killed."""
        if self._emulation and self._emulation.recorder:
            self._emulation.recorder.ask("finish")

    def _filling(self, first: bool) -> tuple[Any, ...]:
        """The request that has a new controller fill the switches."""
        topology = self.current_topology()
        program, accounted = self._spec.program, self._spec.backend != "builtin"
        return "start", topology, remotes(topology), program, self._down(), first, accounted

    def _process_names(self) -> list[str]:
        switches = self.topology.switches if self._emulation else ()
        return [*(switch.name for switch in switches), CONTROLLER]

    def _children(self) -> dict[str, Child]:
        switches = self._emulation.switches.running if self._emulation else {}
        return {**switches, **({CONTROLLER: self._controller} if self._controller else {})}


def _make_control() -> Service:
    from bierlab.backends.lab.control import Control  # gRPC's threads must not start before a fork.

    return Control()
