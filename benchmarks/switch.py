"""The built-in switch against BMv2, on our program, in delivered copies a CPU-second.

python benchmarks/switch.py

eBPF runs inside the sender's system call. So each switch is charged for its process, for the
sender's calls and for ksoftirqd, and nothing is taken off for the sending itself.
"""

import os
import platform
import statistics
import sys
import timeit
from contextlib import ExitStack
from pathlib import Path

from p4_bier import bitstrings, fill_ours, our_frame
from rig import BMV2, enter_namespace, rig

from bierlab.program import shipped
from bierlab.switch.datapath import why_not_ebpf
from bierlab.switch.program import Program
from bierlab.switch.target import Target

PORTS, MTU, ROUNDS, COPIES_A_ROUND = 8, 4600, 9, 6144
BUILTIN = [sys.executable, "-m", "bierlab", "switch", "--datapath"]


def ksoftirqd_stats():
    names = Path("/proc").glob("[0-9]*/comm")
    return [name.with_name("schedstat") for name in names if _text(name).startswith("ksoftirqd")]


def _text(path):
    try:
        return path.read_text()
    except OSError:  # the process has ended
        return ""


def rate(switch, frames, fan_out, deferred):
    def spent_s():
        in_ksoftirqd = sum(int(stat.read_text().split()[0]) for stat in deferred) / 1e9
        return switch.cpu_s() + switch.sender_s + in_ksoftirqd

    before = spent_s()
    switch.send(frames, fan_out)
    return len(frames) * fan_out / (spent_s() - before)


def frames_for(size, fan_out):
    return [our_frame(bits).ljust(size, b"\0") for bits in bitstrings(PORTS, fan_out, "random")]


def row(switches, size, fan_out):
    """Medians over rounds in which the switches take turns."""
    frames, deferred = frames_for(size, fan_out), ksoftirqd_stats()
    frames *= COPIES_A_ROUND // fan_out // len(frames)
    rounds = [[rate(each, frames, fan_out, deferred) for each in switches] for _ in range(ROUNDS)]
    cells = [
        f"{statistics.median(rates[index] for rates in rounds):10,.0f}"
        f" {statistics.median(rates[index] / rates[0] for rates in rounds):5.1f}x"
        for index in range(len(switches))
    ]
    print(f"{size:5} {fan_out:7}", *cells, flush=True)


def in_process(program):
    target = Target(program)
    fill_ours(target, PORTS)
    for fan_out in (1, 8):
        frame = frames_for(4096, fan_out)[0]
        seconds = min(timeit.repeat(lambda frame=frame: target.process(1, frame), number=10_000))
        print(f"Target.process, 4096 bytes, fan-out {fan_out}: {seconds * 100:.1f} us")


def main():
    enter_namespace()
    program = Program(shipped().bmv2_json, shipped().p4info_text)
    commands = {"BMv2": BMV2, "user space": [*BUILTIN, "user"], "eBPF": [*BUILTIN, "ebpf"]}
    if obstacle := why_not_ebpf(program):
        print(f"no eBPF: {obstacle}")
        del commands["eBPF"]
    print(f"{platform.machine()}, {os.cpu_count()} CPUs, Linux {platform.release()}")
    with ExitStack() as stack:
        switches = [
            stack.enter_context(rig(each, shipped(), PORTS, MTU)) for each in commands.values()
        ]
        for switch in switches:
            fill_ours(switch.device, PORTS)
        print("bytes fan-out", *(f"{name:>17}" for name in commands))
        for size in (1400, 4096):
            for fan_out in (1, 4, 8):
                row(switches, size, fan_out)
    in_process(program)


if __name__ == "__main__":
    main()
