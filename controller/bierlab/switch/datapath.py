"""Where a switch forwards: in the kernel if it can, and otherwise in this process."""

import errno
import os
import platform
import re
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from bierlab.switch import ports
from bierlab.switch.kernel import bpf
from bierlab.switch.kernel.loaded import KernelProgram, Seat
from bierlab.switch.kernel.target import KernelTarget
from bierlab.switch.layout import PORTS, QUEUE_DEPTHS, TO_USER_SPACE, Fault
from bierlab.switch.ports import KernelPorts, UserPorts
from bierlab.switch.program import Program
from bierlab.switch.queues import Queues
from bierlab.switch.status import Code, Refused
from bierlab.switch.target import Pipeline, Target

Mode = Literal["auto", "ebpf", "user"]
OLDEST_KERNEL = (6, 6)
_TURN_S = 0.25
_QUEUES_EVERY_S = 0.005
_REASON_LENGTH = 100


def why_not_ebpf(program: Program | None = None) -> str | None:
    """What stands in the way of eBPF on this machine, or for this program, if anything does."""
    outcome = load_for_ebpf(program) if program else _obstacle()
    return outcome if isinstance(outcome, str) else None


def load_for_ebpf(program: Program, seats: int = 1) -> KernelProgram | str:
    """The program in the kernel, for so many switches, or what stands in the way.

    The program is then compiled for wherever it will run. If that is nowhere, this raises.
    """
    try:
        if not (obstacle := _obstacle()):
            return KernelProgram(program, seats)
    except (OSError, Refused) as error:
        obstacle = _explained(error)
    Target(program)
    return obstacle


def _obstacle() -> str | None:
    if platform.machine() != "x86_64":  # the store relies on stores being seen in order
        return "the eBPF datapath is for x86-64 only"
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < OLDEST_KERNEL:
        return "eBPF needs Linux {}.{} or later".format(*OLDEST_KERNEL)
    try:
        os.close(bpf.create_map(bpf.MapType.ARRAY, 8, 1))
        os.close(bpf.load_types())
        if not bpf.can_await_programs():
            return "eBPF needs membarrier, which this kernel's nohz_full turns off"
    except OSError as error:
        return _explained(error)
    return None


def _explained(error: OSError | Refused) -> str:
    if isinstance(error, Refused):
        return str(error)
    if error.strerror == os.strerror(errno.EPERM):
        return "eBPF needs real root"
    return f"the kernel refused the program: {str(error.strerror)[:_REASON_LENGTH]}"


@dataclass(frozen=True)
class Settings:
    interfaces: Mapping[int, str]
    mode: Mode
    cpu_port: int | None
    drop_port: int
    queue_depths: bool = False
    """Whether the program is told how many frames wait in each interface's qdisc."""


class Datapath:
    def __init__(
        self, settings: Settings, say: Callable[[str], None], seat: Seat | None = None
    ) -> None:
        """The first pipeline that runs the program of `seat` takes it, and need not be loaded."""
        self._settings, self._say, self._seat = settings, say, seat
        self._indexes = ports.ifindexes(settings.interfaces)
        # Only held: the interfaces are promiscuous until this socket closes.
        self._promiscuous = self._indexes and ports.listen_to_all(self._indexes)
        self._ports: UserPorts | KernelPorts | None = None
        self._started = threading.Event()
        self._reported: set[Fault] = set()
        self.to_controller: Callable[[bytes], None] = lambda _: None

    def prepare(self, program: Program) -> Pipeline:
        """A pipeline that is ready to run. The running one is not disturbed."""
        settings, seed = self._settings, secrets.randbits(64)
        to_controller = {} if settings.cpu_port is None else {settings.cpu_port: TO_USER_SPACE}
        if settings.mode != "user":
            obstacle = why_not_ebpf()
            try:
                if not obstacle:
                    return KernelTarget(
                        program,
                        self._indexes | to_controller,
                        seed=seed,
                        drop_port=settings.drop_port,
                        seat=self._take_seat(program),
                    )
            except (OSError, Refused) as error:
                obstacle = _explained(error)
            if settings.mode == "ebpf":
                raise Refused(f"{obstacle}; use --datapath user", Code.FAILED_PRECONDITION)
            self._say(f"not using eBPF: {obstacle}")
        return Target(program, seed=seed, drop_port=settings.drop_port, real_time=True)

    def _take_seat(self, program: Program) -> Seat | None:
        if not (self._seat and self._seat.program.runs(program)):
            return None
        seat, self._seat = self._seat, None
        return seat

    def run(self, pipeline: Pipeline) -> None:
        old = self._ports
        try:
            self._ports = self._joined(pipeline)
        except OSError as error:
            raise Refused(
                f"cannot use the interfaces: {error.strerror}", Code.FAILED_PRECONDITION
            ) from None
        if old and old is not self._ports:
            old.close()
        self._started.set()
        self._say(f"forwarding in {'user space' if isinstance(pipeline, Target) else 'eBPF'}")

    def _joined(self, pipeline: Pipeline) -> UserPorts | KernelPorts:
        match self._ports, pipeline:
            case UserPorts() as current, Target() as target:
                current.replace(target)
                return current
            case KernelPorts() as attached, KernelTarget() as loaded:
                attached.replace(loaded)
                return attached
            case _, Target() as target:
                return UserPorts(self._settings.interfaces, target, self._elsewhere)
        assert isinstance(pipeline, KernelTarget)
        return KernelPorts(self._indexes, pipeline, self._elsewhere)

    def ports_down(self) -> set[int]:
        """A port with no interface is down, unless it is the CPU's."""
        settings = self._settings
        return set(range(PORTS)) - ports.running(settings.interfaces) - {settings.cpu_port}

    def from_controller(self, frame: bytes) -> None:
        if self._settings.cpu_port is None or self._ports is None:
            raise Refused("packet-out needs --cpu-port and a program", Code.FAILED_PRECONDITION)
        self._ports.inject(self._settings.cpu_port, frame)

    def _elsewhere(self, port: int, frame: bytes) -> None:
        if port == self._settings.cpu_port:
            self.to_controller(frame)

    def _follow_queues(self) -> None:
        queues = Queues()
        while self._ports:
            seen, depths = self._ports.target.store.links(QUEUE_DEPTHS, PORTS), queues.depths()
            for port, index in self._indexes.items():
                seen[port] = depths.get(index, 0)
            time.sleep(_QUEUES_EVERY_S)

    def serve_forever(self) -> None:
        self._started.wait()
        if self._settings.queue_depths:
            threading.Thread(target=self._follow_queues, daemon=True).start()
        while self._ports:
            turn_ends = time.monotonic() + _TURN_S
            while (left_s := turn_ends - time.monotonic()) > 0:
                self._ports.serve(left_s)
            for fault in self._ports.target.faults().keys() - self._reported:
                self._reported.add(fault)
                self._say(f"lost a packet: {fault.value} (said once)")
