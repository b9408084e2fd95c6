"""Generated frames through BMv2, user space and eBPF, compared byte for byte. It takes real root.

python benchmarks/switch_equivalence.py [--frames 100000] [--seed 2]

Each runs as a process on veths, so that the way in and out is compared too. Each is compared with a
Target in this process, which tells how many copies to wait for before the next frame.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from scapy.layers.l2 import Ether

from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.program import shipped
from bierlab.topology.graph import Remote
from bierlab.wire.bier import Tunnel
from support import vectors
from support.arrivals import MACS
from support.features import in_user_space, inserts
from support.wired import BMV2, BUILTIN, wired

SCENES = ("leaf", "collectives")
SWITCHES = [(BMV2, []), (BUILTIN, ["--datapath", "user"]), (BUILTIN, ["--datapath", "ebpf"])]
PORTS = range(1, 65)
# A frame with no copy may still change a register. This one follows it through the same port, to
# show that it is done before another port brings the next.
ECHO = bytes(Ether(**MACS) / Tunnel(route=1) / bytes(20))


def differences(command, flags, entries, arrivals, outputs, counts):
    """Frames whose copies differ, plus one if more copies come or the drop counters differ."""
    with (
        wired(PORTS, "--no-p4", *flags, command=command) as switch,
        P4RuntimeDevice(Remote(switch.address), shipped(), timeout_s=120) as device,
    ):
        device.write(inserts(entries))
        found = 0
        for (port, frame), expected in zip(arrivals, outputs, strict=True):
            if switch.exchange(port, frame, len(expected)) != expected:
                print(f"{command[-1]} {flags} differs for port {port}, frame {frame.hex()}")
                found += 1
            elif not expected:
                found += [out for out, _ in switch.exchange(port, ECHO, 1)] != [1]
        more = switch.receive(1, timeout_s=1)
        return found + bool(more or sorted(device.counter("drops").items()) != counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    print(f"{'scene':11}", *(f"{name:>8}" for name in ("frames", "copies", "no copy")), end="")
    print("  differences: BMv2, user space, eBPF")
    total = 0
    for scene in SCENES:
        inputs = vectors.SCENES[scene][-1](args.frames // len(SCENES), args.seed)
        outputs, counts = vectors.play(in_user_space(shipped()), scene, *inputs)
        outputs = [[copy for copy in copies if copy[0] in PORTS] for copies in outputs]
        found = [differences(*switch, *inputs, outputs, counts) for switch in SWITCHES]
        sizes = len(outputs), sum(map(len, outputs)), outputs.count([])
        print(f"{scene:11}", *(f"{size:8,}" for size in sizes), " ", *found, flush=True)
        total += sum(found)
    sys.exit(total > 0)


if __name__ == "__main__":
    main()
