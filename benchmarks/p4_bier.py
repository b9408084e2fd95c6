"""Our two routers against uni-tue-kn/p4-bier, all on BMv2, in copies a CPU-second."""

import random
import statistics
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import tables
import typer
from rig import BMV2, enter_namespace, rig
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from bierlab.backends.lab.needs import missing_bmv2
from bierlab.control.controller import Controller
from bierlab.program import P4Program, shipped
from bierlab.switch.entries import Change, CloneSession, Replica, TableEntry, Ternary, Update
from bierlab.topology.load import load_topology
from bierlab.wire.bier import BIER
from bierlab.wire.multiwrite import INNER_GROUP, UDP_PORT, MultiWrite

FRAME_BYTES = 1400
SETS = 192
BURSTS = (8, 48)
"""A switch that keeps up with its input, and one whose queues are nearly full."""
OURS = ("plain", "bier")
ETHERNET = {"src": "02:00:00:00:00:01", "dst": "02:00:00:00:00:02"}
INNER = bytes(IP(src="10.0.0.1", dst=INNER_GROUP) / UDP(dport=UDP_PORT) / MultiWrite())


def our_frame(bits):
    header = bytes(Ether(**ETHERNET) / BIER(bitstring=bits, bfir_id=1))
    return (header + INNER).ljust(FRAME_BYTES, b"\0")


def peer_frame(bits):
    """Its header is 64 bits of bitstring, an EtherType and a 24-bit domain."""
    header = bytes(Ether(**ETHERNET, type=0xBB00)) + bits.to_bytes(8, "big") + b"\x08\0\0\0\0"
    return (header + INNER).ljust(FRAME_BYTES, b"\0")


def fill_ours(device, ports):
    topology = load_topology(f"single-switch:hosts={ports}")
    Controller(topology, {topology.switches[0].name: device}).reconcile()


def fill_peer(device, ports):
    """In its favour, its MAC table stays empty and its last clone goes to a port with no veth."""
    entries = [CloneSession(1024, (Replica(ports + 1),))]
    for port in range(1, ports + 1):
        bit = 1 << port - 1
        entries.append(
            TableEntry("bift", (Ternary(bit, bit), None), "bier_c.forward", (bit, port), 1)
        )
    device.write([Update(Change.INSERT, entry) for entry in entries])


def bitstrings(ports, fan_out, layout):
    """Seeded port sets: neighbouring ports, or any."""
    rng = random.Random(fan_out)
    if layout == "adjacent":
        return [(1 << fan_out) - 1 << rng.randrange(ports - fan_out + 1) for _ in range(SETS)]
    return [sum(1 << bit for bit in rng.sample(range(ports), fan_out)) for _ in range(SETS)]


def check_copies(switch, frames, sets, ports):
    before = switch.delivered()
    switch.send(frames, sets[0].bit_count())
    copies = [after - was for after, was in zip(switch.delivered(), before, strict=True)]
    assert copies == [sum(bits >> port & 1 for bits in sets) for port in range(ports)]


def cell(taken, index):
    """Medians over the rounds: of one switch's rate, and of its ratio to the first's."""
    ratio = statistics.median(rates[index] / rates[0] for rates in taken)
    median = statistics.median(rates[index] for rates in taken)
    return f"{median:,.0f}" + f" ({ratio:.{2 if ratio < 3 else 1}f}x)" * (index > 0)


def compare(loads, fan_out, burst, rounds):
    """In each round the switches take turns."""
    taken = [
        [switch.copies_per_cpu_s(frames, fan_out, burst) for switch, frames in loads]
        for _ in range(rounds)
    ]
    return [cell(taken, index) for index in range(len(loads))]


def measure(peer, ours, ports, rounds):
    cases = [(fan_out, "random") for fan_out in (1, 4, 8)]
    cases += [(4, "adjacent"), (8, "adjacent")] if ports > 8 else []
    for fan_out, layout in cases:
        sets = bitstrings(ports, fan_out, layout)
        loads = [(peer, list(map(peer_frame, sets)))]
        loads += [(switch, list(map(our_frame, sets))) for switch in ours]
        for switch, frames in loads:
            check_copies(switch, frames, sets, ports)
        for burst in BURSTS:
            cells = compare(loads, fan_out, burst, rounds)
            yield ports, fan_out, "all" if fan_out == ports else layout, burst, *cells


def against(
    peer: Annotated[Path | None, typer.Option(envvar="BIERLAB_P4_BIER", exists=True)] = None,
    rounds: int = 11,
):
    """PEER is p4c's JSON for the peer. Its P4Info lies beside it, ending in .p4info.txtpb."""
    tables.require(missing_bmv2() or (not peer and "set BIERLAB_P4_BIER to the peer's JSON"))
    enter_namespace()
    program = P4Program(peer.read_text(), peer.with_suffix(".p4info.txtpb").read_text())
    yield "Ports", "Fan-out", "Receivers", "Burst", "p4-bier", *(f"`{name}`" for name in OURS)
    for ports in (8, 32):
        with ExitStack() as stack:
            programs = program, *map(shipped, OURS)
            theirs, *ours = (stack.enter_context(rig(BMV2, each, ports)) for each in programs)
            fill_peer(theirs.device, ports)
            for switch in ours:
                fill_ours(switch.device, ports)
            yield from measure(theirs, ours, ports, rounds)


if __name__ == "__main__":
    tables.main(against)
