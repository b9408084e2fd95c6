"""Switches wired by a topology, with no queues or clock: a frame is followed to its ends."""

import random
from collections import Counter, deque
from functools import cache
from typing import NamedTuple

from scapy.layers.l2 import Ether

from bierlab.control.controller import Controller
from bierlab.program import shipped
from bierlab.switch.program import Program
from bierlab.switch.target import Target
from bierlab.topology.builder import Builder
from bierlab.topology.graph import Port
from bierlab.wire.bier import BIER, LENGTH_CODES, Proto, bift_id, bitstrings


class Crossing(NamedTuple):
    src: str
    dst: str
    frame: bytes


@cache
def _compiled(program):
    return Program(program.bmv2_json, program.p4info_text)


def targets(count, program=None):
    return [Target(_compiled(program or shipped())) for _ in range(count)]


class Recorded:
    """A device that reports each batch to `log`, once it is written."""

    def __init__(self, name, device, log):
        self._name, self._device, self._log = name, device, log
        self.read, self.counter = device.read, device.counter

    def write(self, updates):
        self._device.write(updates)
        self._log(self._name, list(updates))


class Fabric:
    def __init__(self, topology, make_switches=targets, **options):
        names = [switch.name for switch in topology.switches]
        self.switches = dict(zip(names, make_switches(len(names)), strict=True))
        self.writes = []
        self.after_write = lambda: None
        self.devices = {n: Recorded(n, device, self._log) for n, device in self.switches.items()}
        self.controller = Controller(topology, self.devices, **options)
        self.controller.reconcile()
        self.topology = topology
        self.cables = {arc.src: arc.dst for arc in topology.arcs}
        self.writes.clear()
        self._counted = self._drops()

    def _log(self, switch, updates):
        self.writes += [(switch, update) for update in updates]
        self.after_write()

    def link(self, a, b):
        return next(link for link in self.topology.links if {link.a.node, link.b.node} == {a, b})

    def cut(self, link):
        del self.cables[link.a], self.cables[link.b]

    def mend(self, link):
        self.cables |= {link.a: link.b, link.b: link.a}

    def send(self, host, frame):
        """Every frame that crosses a link."""
        crossings, pending = [], deque([(Port(host, 0), bytes(frame))])
        while pending:
            src, frame = pending.popleft()
            if dst := self.cables.get(src):
                crossings.append(Crossing(src.node, dst.node, frame))
                assert len(crossings) < 20_000, "a storm"
                if dst.node in self.switches:
                    copies = self.switches[dst.node].process(dst.number, frame)
                    pending += [(Port(dst.node, port), copy) for port, copy in copies]
        return crossings

    def deliveries(self, host, *frames):
        """The host and the frame of each arrival."""
        crossings = [each for frame in frames for each in self.send(host, frame)]
        return sorted((dst, frame) for _, dst, frame in crossings if dst not in self.switches)

    def receivers(self, host, *frames):
        """Each host that receives a frame, once for each copy."""
        return [name for name, _ in self.deliveries(host, *frames)]

    def frames_to(self, receivers, bsl=256, **fields):
        by_si = bitstrings((self.topology.host(name).bfr_id for name in receivers), bsl)
        return [bier(bits, bsl=bsl, si=si, **fields) for si, bits in by_si.items()]

    def new_drops(self):
        """Drops by reason, over all switches, since the last call."""
        before, self._counted = self._counted, self._drops()
        return dict(self._counted - before)

    def _drops(self):
        return sum((Counter(self.controller.drops(name)) for name in self.switches), Counter())

    def entries(self):
        return {name: sorted(map(repr, each.read())) for name, each in self.switches.items()}


def bier(bits, *, bsl=256, sub_domain=0, si=0, payload=b"payload" * 8, **fields):
    """A frame from BFR-id 1. `fields` overrides fields of the header."""
    header = {
        "bift_id": bift_id(bsl, sub_domain, si),
        "bsl": fields.pop("bsl_field", LENGTH_CODES[bsl]),
        "proto": Proto.OAM,
        "bfir_id": 1,
    }
    ethernet = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    return ethernet / BIER(**header | fields, bitstring=bits) / payload


def random_topology(seed, switches=8, hosts=12, extra_links=6):
    """A random tree of switches, with more links that may be parallel, and hosts anywhere."""
    rng, net = random.Random(seed), Builder()
    names = [net.switch(f"s{i + 1}") for i in range(switches)]
    ends = [(net.host(), rng.choice(names)) for _ in range(hosts)]
    ends += [(name, rng.choice(names[:i])) for i, name in enumerate(names) if i]
    ends += [rng.sample(names, 2) for _ in range(extra_links)]
    rng.shuffle(ends)
    for a, b in ends:
        net.link(a, b)
    return net.build(f"random-{seed}")
