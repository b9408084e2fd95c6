"""The built-in switch against BMv2, on our program, in delivered copies a CPU-second.

eBPF runs inside the sender's system call. So each switch is charged for its process, for the
sender's calls and for ksoftirqd, and nothing is taken off for the sending itself.
"""

import statistics
from contextlib import ExitStack
from pathlib import Path

import tables
from measuring import BIERLAB
from p4_bier import bitstrings, fill_ours, our_frame
from rig import BMV2, enter_namespace, rig

from bierlab.backends.lab.needs import missing_bmv2
from bierlab.program import shipped
from bierlab.switch.datapath import why_not_ebpf
from bierlab.switch.program import Program

PORTS, MTU, ROUNDS, COPIES_A_ROUND = 8, 4600, 9, 6144
BUILTIN = [*BIERLAB, "switch", "--datapath"]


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
        f"{statistics.median(rates[index] for rates in rounds):,.0f}"
        + f" ({statistics.median(rates[index] / rates[0] for rates in rounds):.1f}x)" * (index > 0)
        for index in range(len(switches))
    ]
    return size, fan_out, *cells


def speed():
    """Our program on an 8-port switch. eBPF takes real root."""
    program = Program(shipped().bmv2_json, shipped().p4info_text)
    tables.require(missing_bmv2() or why_not_ebpf(program))
    enter_namespace()
    commands = {"BMv2": BMV2, "User space": [*BUILTIN, "user"], "eBPF": [*BUILTIN, "ebpf"]}
    with ExitStack() as stack:
        switches = [
            stack.enter_context(rig(each, shipped(), PORTS, MTU)) for each in commands.values()
        ]
        for switch in switches:
            fill_ours(switch.device, PORTS)
        yield "Bytes", "Fan-out", *commands
        for size in (1400, 4096):
            for fan_out in (1, 4, 8):
                yield row(switches, size, fan_out)


if __name__ == "__main__":
    tables.main(speed)
