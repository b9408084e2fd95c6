"""Generated frames through BMv2, user space and eBPF, compared byte for byte. It takes real root.

python benchmarks/switch_equivalence.py [--frames 100000] [--seed 2]

The built-in switch runs as `bierlab switch` on veths, so that the way in and out is compared too.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.program import shipped
from bierlab.topology.graph import Remote
from support import vectors
from support.features import inserts
from support.wired import wired

SCENES = ("leaf", "collectives")
MODES = ("user", "ebpf")


def differences(recording, mode):
    """Frames whose copies differ, plus one if there are more copies or the drop counters differ."""
    ports = {port for port, _ in recording.arrivals}.union(range(1, 65))
    with (
        wired(ports, "--no-p4", "--datapath", mode) as switch,
        P4RuntimeDevice(Remote(switch.address), shipped(), timeout_s=120) as device,
    ):
        device.write(inserts(recording.entries))
        found = 0
        for (port, frame), expected in zip(recording.arrivals, recording.outputs, strict=True):
            on_wires = [copy for copy in expected if copy[0] in ports]
            if switch.exchange(port, frame, len(on_wires)) != on_wires:
                print(f"{mode} differs for port {port}, frame {frame.hex()}")
                found += 1
        more = switch.receive(1, timeout_s=1)
        return found + bool(more or sorted(device.counter("drops").items()) != recording.counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    print("scene        frames   copies  dropped  differ: user  eBPF")
    total = 0
    for scene in SCENES:
        recording = vectors.on_bmv2(scene, args.frames // len(SCENES), args.seed)
        found = [differences(recording, mode) for mode in MODES]
        sizes = (
            len(recording.arrivals),
            sum(map(len, recording.outputs)),
            recording.outputs.count([]),
        )
        print(
            f"{scene:11}",
            *(f"{size:8,}" for size in sizes),
            f"{found[0]:12} {found[1]:5}",
            flush=True,
        )
        total += sum(found)
    sys.exit(total > 0)


if __name__ == "__main__":
    main()
