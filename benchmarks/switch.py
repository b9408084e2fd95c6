"""The built-in switch against BMv2, in delivered copies a CPU-second.

eBPF runs inside the sender's system call. So each switch is charged for its process, for the
sender's calls and for ksoftirqd, and nothing is taken off for the sending itself.
"""

from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import tables
import typer
from measuring import BIERLAB
from p4_bier import ETHERNET, INNER, SETS, bitstrings, cell, fill_ours, our_frame
from rig import BMV2, enter_namespace, rig
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from bierlab.backends.lab.needs import missing_bmv2
from bierlab.program import compile_p4, shipped
from bierlab.switch.datapath import why_not_ebpf
from bierlab.switch.entries import Change, Lpm, MulticastGroup, Replica, TableEntry, Update
from bierlab.switch.program import Program

PORTS, MTU, SIZES, COPIES_A_ROUND = 8, 4600, (1400, 4096), 3072
BUILTIN = [*BIERLAB, "switch", "--datapath"]
COMMANDS = {"BMv2": BMV2, "User space": [*BUILTIN, "user"], "eBPF": [*BUILTIN, "ebpf"]}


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


def rows(switches, frames, fan_out, rounds):
    """For each size, medians over rounds in which the switches take turns."""
    deferred = ksoftirqd_stats()
    for size in SIZES:
        load = [frame.ljust(size, b"\0") for frame in frames]
        load *= COPIES_A_ROUND // fan_out // len(load)
        taken = [[rate(each, load, fan_out, deferred) for each in switches] for _ in range(rounds)]
        yield fan_out, size, *(cell(taken, index) for index in range(len(switches)))


@contextmanager
def running(program, ports):
    with ExitStack() as stack:
        yield [stack.enter_context(rig(each, program, ports, MTU)) for each in COMMANDS.values()]


def prepare():
    tables.require(missing_bmv2() or why_not_ebpf())
    enter_namespace()


def write(switches, change, entry):
    for switch in switches:
        switch.device.write([Update(change, entry)])


def ours(rounds: int = 9):
    """Our program on an 8-port switch. eBPF takes real root."""
    prepare()
    tables.require(why_not_ebpf(Program(shipped().bmv2_json, shipped().p4info_text)))
    yield "Fan-out", "Bytes", *COMMANDS
    with running(shipped(), PORTS) as switches:
        for switch in switches:
            fill_ours(switch.device, PORTS)
        for fan_out in (1, 4, 8):
            frames = list(map(our_frame, bitstrings(PORTS, fan_out, "random")))
            yield from rows(switches, frames, fan_out, rounds)


def basic(switches, rounds):
    route = TableEntry("ipv4_lpm", (Lpm(0x0A000200, 24),), "ipv4_forward", (2, 2))
    write(switches, Change.INSERT, route)
    frame = bytes(Ether(**ETHERNET) / IP(src="10.0.1.1", dst="10.0.2.2") / UDP())
    yield from rows(switches, [frame] * SETS, 1, rounds)


def multicast(switches, rounds):
    """It floods group 1, and sends nothing back to port 1."""
    frame = bytes(Ether(**ETHERNET, type=0x0800)) + INNER
    for change, fan_out in (Change.INSERT, 4), (Change.MODIFY, 8):
        write(switches, change, MulticastGroup(1, tuple(map(Replica, range(2, fan_out + 2)))))
        yield from rows(switches, [frame] * SETS, fan_out, rounds)


def others(
    tutorials: Annotated[Path | None, typer.Option(envvar="BIERLAB_TUTORIALS", exists=True)] = None,
    rounds: int = 9,
):
    """Two solutions from TUTORIALS, a copy of p4lang/tutorials."""
    tables.require(not tutorials and "set BIERLAB_TUTORIALS to a copy of p4lang/tutorials")
    prepare()
    yield "Program", "Fan-out", "Bytes", *COMMANDS
    for exercise in basic, multicast:
        name = exercise.__name__
        program = compile_p4(tutorials / "exercises" / name / "solution" / f"{name}.p4")
        with running(program, PORTS + 1) as switches:
            yield from ((f"`{name}`", *row) for row in exercise(switches, rounds))


if __name__ == "__main__":
    tables.main(ours, others)
