"""Our P4 program against uni-tue-kn/p4-bier, both on BMv2, in copies a CPU-second."""

import random
import statistics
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
COPIES_A_ROUND = 1536
SETS = 192
BURSTS = (8, 48)
"""A switch that keeps up with its input, and one whose queues are nearly full."""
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


def compare(loads, fan_out, burst, rounds):
    """Medians over rounds that the two take in turn: of the ratio, our rate and the peer's."""
    repeats = max(1, COPIES_A_ROUND // fan_out // SETS)
    rates = [
        [switch.copies_per_cpu_s(frames * repeats, fan_out, burst) for switch, frames in loads]
        for _ in range(rounds)
    ]
    columns = zip(*([peer, ours, ours / peer] for peer, ours in rates), strict=True)
    return "{2:.2f}x ({1:,.0f} / {0:,.0f})".format(*map(statistics.median, columns))


def measure(peer_program, ports, rounds):
    cases = [(fan_out, "random") for fan_out in (1, 4, 8)]
    cases += [(4, "adjacent"), (8, "adjacent")] if ports > 8 else []
    with rig(BMV2, peer_program, ports) as peer, rig(BMV2, shipped(), ports) as ours:
        fill_peer(peer.device, ports)
        fill_ours(ours.device, ports)
        for fan_out, layout in cases:
            sets = bitstrings(ports, fan_out, layout)
            loads = [(peer, list(map(peer_frame, sets))), (ours, list(map(our_frame, sets)))]
            for switch, frames in loads:
                check_copies(switch, frames, sets, ports)
            cells = (compare(loads, fan_out, burst, rounds) for burst in BURSTS)
            yield ports, fan_out, "all" if fan_out == ports else layout, *cells


def against(
    peer: Annotated[Path | None, typer.Option(envvar="BIERLAB_P4_BIER", exists=True)] = None,
    rounds: int = 15,
):
    """PEER is p4c's JSON for the peer. Its P4Info lies beside it, ending in .p4info.txtpb."""
    tables.require(missing_bmv2() or (not peer and "set BIERLAB_P4_BIER to the peer's JSON"))
    enter_namespace()
    program = P4Program(peer.read_text(), peer.with_suffix(".p4info.txtpb").read_text())
    yield "Ports", "Fan-out", "Receivers", *(f"Ours / p4-bier, bursts of {n}" for n in BURSTS)
    for ports in (8, 32):
        yield from measure(program, ports, rounds)


if __name__ == "__main__":
    tables.main(against)
