"""The `sim` back end: the built-in switch in this process, and links in virtual time."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Any

from bierlab.backends.network import Execution, Hop, Memory, Progress
from bierlab.backends.standstill import Standstill
from bierlab.control.controller import Controller
from bierlab.errors import RunFailed
from bierlab.program import P4Program, shipped
from bierlab.routing.trees import RunTables
from bierlab.slots import slots_of
from bierlab.switch.program import Program
from bierlab.switch.target import Target
from bierlab.topology.graph import Arc, Link, Topology
from bierlab.transport.agent import Agent, MakeAgent
from bierlab.transport.timetable import QUEUE_BYTES
from bierlab.wire.frames import CHUNK_BYTES, is_urgent

_PORT_BLOCKS = 4
"""Fewer multicast groups fill a switch sooner, and give the same frames."""
_EVENTS_A_REPORT = 1 << 15
Tap = Callable[[Arc, bytes, int], None]


@dataclass(frozen=True)
class Disorder:
    """Faults beyond a link's loss, on each link and frame."""

    duplication: float = 0.0
    jitter_s: float = 0.0
    """The most extra delay, which reorders frames."""


class Wire:
    """One direction of a link, with the queue before it."""

    __slots__ = (
        "arc",
        "byte_s",
        "delay_s",
        "depths",
        "free_s",
        "loss",
        "node",
        "port",
        "sent_bytes",
        "switch",
        "up",
    )

    def __init__(self, arc: Arc, switches: Mapping[str, Target]) -> None:
        link = arc.link
        assert link.rate_bps and link.delay_s is not None and link.loss is not None
        self.arc, (self.node, self.port) = arc, arc.dst
        self.byte_s, self.delay_s, self.loss = 8 / link.rate_bps, link.delay_s, link.loss
        self.free_s, self.sent_bytes, self.up = 0.0, 0, True
        self.attach(switches)

    def attach(self, switches: Mapping[str, Target]) -> None:
        self.switch, feeder = switches.get(self.node), switches.get(self.arc.src.node)
        self.depths = feeder.queue_depths[self.arc.src.number :] if feeder else [0]
        """Its first item is the queue's depth in full frames, as the switch's egress sees it."""


class Sim:
    """A seed replays a run exactly. Switches and hosts take no time; each run starts at 0."""

    backend = "sim"
    queue_bytes = QUEUE_BYTES
    dark_s = 0.0
    """Set by a switchboard: how long its circuits take to change."""

    def __init__(
        self,
        topology: Topology,
        *,
        seed: int = 0,
        program: P4Program | None = None,
        disorder: Disorder | None = None,
        host_delay_s: float = 0.0,
    ) -> None:
        self.topology, self.now_s, self.queue_drops = topology, 0.0, 0
        self.tap: Tap | None = None
        """Shown each frame as it arrives, with the nanoseconds since the Sim was made."""
        self._epoch_s = 0.0
        program = program or shipped()
        self.slots, self._host_delay_s = slots_of(program), host_delay_s
        self._program = Program(program.bmv2_json, program.p4info_text)
        self._random, self._disorder = random.Random(seed).random, disorder
        self._events: list[tuple[float, int, Callable[[Any, Any], None], Any, Any]] = []
        self._order = count()
        self._agents: dict[str, Agent] = {}
        self._alarm_s: dict[str, float] = {}
        self.wires: dict[tuple[str, int], Wire] = {}
        """By the port that they leave."""
        self._start_switches(topology, RunTables())
        for arc in topology.arcs:
            self.connect(arc)

    def connect(self, arc: Arc) -> None:
        """Lay a wire from `arc.src`, in place of any that is there."""
        wire = self.wires[arc.src] = Wire(arc, self.switches)
        wire.delay_s += self._host_delay_s * (wire.switch is None)

    def install(self, tables: RunTables) -> None:
        self.controller.set_run_tables(tables)

    def after(self, delay_s: float, action: Callable[[], object]) -> None:
        """Call `action` that much later in virtual time."""
        self._at(self.now_s + delay_s, lambda *_: action(), None, None)

    def set_link(self, link: Link, up: bool) -> None:
        """Cut or mend a link. The controller is not told."""
        for wire in self.wires.values():
            if wire.arc.link == link:
                wire.up = up

    def restart(self, name: str) -> None:
        """Put an empty switch in a switch's place. The controller is not told."""
        self.switches[name] = Target(self._program)
        for wire in self.wires.values():
            wire.attach(self.switches)

    def reseed(self, seed: int) -> None:
        """Make what follows independent of earlier runs, whose losses leave slots taken."""
        self._random = random.Random(seed).random
        if self._lost:
            self._start_switches(self.controller.topology, self.controller.for_runs)

    def _start_switches(self, topology: Topology, for_runs: RunTables) -> None:
        self.switches = {switch.name: Target(self._program) for switch in topology.switches}
        self.controller = Controller(
            topology, self.switches, port_blocks=_PORT_BLOCKS, for_runs=for_runs
        )
        self.controller.reconcile()
        self._lost = False
        for wire in self.wires.values():
            wire.attach(self.switches)

    def trace(self, host: str, frame: bytes) -> list[Hop]:
        """Send one frame, and return every frame that then crosses a link."""
        hops: list[Hop] = []
        outer, self.tap = (
            self.tap,
            lambda arc, f, _: hops.append(Hop(arc.src.node, arc.dst.node, f)),
        )
        self.send((self.topology.host(host).name, 0), frame)
        self._run(lambda: None)
        self.tap = outer
        return hops

    def execute(
        self, agents: Sequence[MakeAgent], memories: Sequence[Memory], progress: Progress
    ) -> Execution:
        names = [host.name for host in self.topology.hosts]
        running = [make(memory.data) for make, memory in zip(agents, memories, strict=True)]
        self._agents = dict(zip(names, running, strict=True))
        self._alarm_s = dict.fromkeys(names, 0.0)
        self.queue_drops = 0
        for wire in self.wires.values():
            wire.sent_bytes = 0
        for name in names:
            self._at(0.0, self._ring, name, 0.0)
        standstill = Standstill(self.topology, self.dark_s)

        def report() -> None:
            chunks = sum(agent.report.received_chunks for agent in running)
            progress(standstill.check(chunks, self.now_s))

        self._run(report)
        assert all(agent.done for agent in running), "an agent that is not done must keep a timer"
        for name, switch in self.switches.items():
            for fault in switch.faults():
                raise RunFailed(f"switch {name} lost packets: {fault.value}")
        link_bytes = [self.wires[arc.src].sent_bytes for arc in self.topology.arcs]
        return Execution([agent.report for agent in running], link_bytes, self.queue_drops)

    def send(self, port: tuple[str, int], frame: bytes) -> None:
        """Queue a frame on the wire that leaves `port`."""
        wire = self.wires.get(port)
        if wire is None or not wire.up:
            return
        start_s = max(wire.free_s, self.now_s)
        if start_s - self.now_s > QUEUE_BYTES * wire.byte_s:
            self.queue_drops += 1
            return
        wire.free_s = start_s + len(frame) * wire.byte_s
        wire.sent_bytes += len(frame)
        wire.depths[0] = int((start_s - self.now_s) / wire.byte_s) // CHUNK_BYTES
        if wire.loss and self._random() < wire.loss:
            self._lost = True
            return
        arrival_s = wire.free_s + wire.delay_s
        if start_s > self.now_s and is_urgent(frame):
            arrival_s -= start_s - self.now_s
        if disorder := self._disorder:
            if self._random() < disorder.duplication:
                self._at(arrival_s + self._random() * disorder.jitter_s, self._arrive, wire, frame)
            arrival_s += self._random() * disorder.jitter_s
        heappush(self._events, (arrival_s, next(self._order), self._arrive, wire, frame))

    @property
    def _now_ns(self) -> int:
        return int((self._epoch_s + self.now_s) * 1e9)

    def _at(self, time_s: float, handler: Callable[[Any, Any], Any], a: Any, b: Any) -> None:
        heappush(self._events, (time_s, next(self._order), handler, a, b))

    def _run(self, report: Callable[[], None]) -> None:
        """Handle events until none is left, and set the clock back to 0."""
        events, handled = self._events, 0
        try:
            while events:
                self.now_s, _, handler, a, b = heappop(events)
                handler(a, b)
                handled += 1
                if not handled % _EVENTS_A_REPORT:
                    report()
        finally:
            events.clear()
            self._epoch_s += self.now_s
            self.now_s, self._agents = 0.0, {}
            for wire in self.wires.values():
                wire.free_s = 0.0

    def _ring(self, name: str, alarm_s: float) -> None:
        if self._alarm_s[name] == alarm_s:
            self._alarm_s[name] = inf
            self._serve(name, self._agents[name])

    def _serve(self, name: str, agent: Agent) -> None:
        """Send what the agent has ready, and keep an alarm for no later than it next wakes."""
        while (wake_s := agent.wake_s) <= self.now_s:
            for frame in agent.poll(self.now_s):
                self.send((name, 0), bytes(frame))
        if wake_s < self._alarm_s[name]:
            self._alarm_s[name] = wake_s
            self._at(wake_s, self._ring, name, wake_s)

    def _arrive(self, wire: Wire, frame: bytes) -> None:
        if wire.depths[0]:
            wire.depths[0] = int(max(0.0, wire.free_s - self.now_s) / wire.byte_s) // CHUNK_BYTES
        if not wire.up:
            return
        if self.tap:
            self.tap(wire.arc, frame, self._now_ns)
        if wire.switch:
            for port, copy in wire.switch.process(wire.port, frame, self._now_ns):
                self.send((wire.node, port), copy)
        elif agent := self._agents.get(wire.node):
            agent.receive(frame, self.now_s)
            self._serve(wire.node, agent)
