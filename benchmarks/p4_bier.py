"""Our P4 program against uni-tue-kn/p4-bier, both on BMv2, in copies a CPU-second.

python benchmarks/p4_bier.py PEER.json PEER.p4info.txtpb
"""

import argparse
import os
import platform
import random
import statistics
from contextlib import ExitStack
from pathlib import Path

from rig import BMV2, enter_namespace, rig
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from bierlab.control.controller import Controller
from bierlab.program import P4Program, compile_p4, shipped
from bierlab.switch.entries import Change, CloneSession, Replica, TableEntry, Ternary, Update
from bierlab.topology.load import load_topology
from bierlab.wire.bier import BIER
from bierlab.wire.multiwrite import INNER_GROUP, UDP_PORT, MultiWrite

FRAME_BYTES = 1400
COPIES_A_ROUND = 3840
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
    """64 seeded port sets: neighbouring ports, or any."""
    rng = random.Random(fan_out)
    if layout == "adjacent":
        return [(1 << fan_out) - 1 << rng.randrange(ports - fan_out + 1) for _ in range(64)]
    return [sum(1 << bit for bit in rng.sample(range(ports), fan_out)) for _ in range(64)]


def compare(contenders, ports, fan_out, layout, rounds):
    """Each one's median rate, and the median of ours over the peer's in rounds taken in turn."""
    sets, rates = bitstrings(ports, fan_out, layout), [[] for _ in contenders]
    repeats = -(-COPIES_A_ROUND // fan_out // len(sets))
    frames = [[frame_of(bits) for bits in sets] for _, frame_of in contenders]
    for (switch, _), some in zip(contenders, frames, strict=True):
        before = switch.delivered()
        switch.send(some, fan_out)
        copies = [after - was for after, was in zip(switch.delivered(), before, strict=True)]
        assert copies == [sum(bits >> port & 1 for bits in sets) for port in range(ports)]
    for _ in range(rounds):
        for (switch, _), some, rate in zip(contenders, frames, rates, strict=True):
            rate.append(switch.copies_per_cpu_s(some * repeats, fan_out))
    ratios = [[ours / peer for ours, peer in zip(r, rates[0], strict=True)] for r in rates[1:]]
    return [statistics.median(rate) for rate in rates], [statistics.median(r) for r in ratios]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_json", type=Path)
    parser.add_argument("peer_p4info", type=Path)
    parser.add_argument("--p4", action="append", default=[], help="also time this edited program")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    enter_namespace()
    peer = P4Program(args.peer_json.read_text(), args.peer_p4info.read_text())
    programs = [(peer, fill_peer, peer_frame)]
    programs += [(each, fill_ours, our_frame) for each in (shipped(), *map(compile_p4, args.p4))]
    print(f"{platform.machine()}, {os.cpu_count()} CPUs, Linux {platform.release()}")
    print(f"{FRAME_BYTES}-byte frames\nports fan-out receivers  p4-bier     ours ratio")
    for ports in (8, 32):
        with ExitStack() as stack:
            contenders = []
            for program, fill, frame_of in programs:
                switch = stack.enter_context(rig(BMV2, program, ports))
                fill(switch.device, ports)
                contenders.append((switch, frame_of))
            cases = [(fan_out, "random") for fan_out in (1, 4, 8)]
            cases += [(4, "adjacent"), (8, "adjacent")] if ports > 8 else []
            for fan_out, layout in cases:
                (theirs, *ours), ratios = compare(contenders, ports, fan_out, layout, args.rounds)
                cells = (f"{rate:8,.0f} {r:4.2f}x" for rate, r in zip(ours, ratios, strict=True))
                print(f"{ports:5} {fan_out:7} {layout:9} {theirs:8,.0f}", *cells, flush=True)


if __name__ == "__main__":
    main()
