"""A switch process on veths in a namespace of its own. It takes real root."""

import ctypes
import os
import select
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bierlab.backends.lab.system import iproute, linux

_CLONE_NEWNET, _ETH_P_ALL = 0x40000000, 3
_SOL_PACKET, _AUXDATA, _IGNORE_OUTGOING, _SO_RCVBUFFORCE = 263, 8, 23, 33
BUILTIN = (sys.executable, "-m", "bierlab", "switch")
# BMv2 reads port states from sysfs, which must be the new namespace's.
BMV2 = ("unshare", "--mount", "sh", "-c", 'mount -t sysfs sysfs /sys && exec "$@"', "sh")
BMV2 += ("simple_switch_grpc",)


@contextmanager
def switch_process(*flags, command=BUILTIN):
    """The address of a switch that serves P4Runtime, and its process."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "control"
        argv = [*command, *flags, "--", "--grpc-server-addr", f"unix:{path}"]
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen([*linux.DYING_WITH_PARENT, *argv], text=True, **streams) as process:
            try:
                said = ""
                while command == BUILTIN and "P4Runtime on" not in said:
                    line = process.stderr.readline()
                    assert line, f"the switch ended: {said}"
                    said += line
                yield f"unix:{path}", process
            finally:
                process.kill()


@contextmanager
def _new_namespace():
    with Path("/proc/thread-self/ns/net").open() as ours:
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        try:
            yield
        finally:
            linux.setns(ours.fileno())


class Wired:
    def __init__(self, address, process, ends):
        self.address, self.process, self.ends = address, process, ends
        self._ports = {end.fileno(): port for port, end in ends.items()}
        self._poll = select.epoll()
        for descriptor in self._ports:
            self._poll.register(descriptor, select.EPOLLIN)

    def receive(self, count, timeout_s=10):
        """At least `count` frames with their ports, unless time runs out, and any that wait."""
        frames, deadline = [], time.monotonic() + timeout_s
        while ready := self._poll.poll(max(0, deadline - time.monotonic()) * (len(frames) < count)):
            frames += [
                (self._ports[each], _read(self.ends[self._ports[each]])) for each, _ in ready
            ]
        return frames

    def exchange(self, port, frame, count):
        self.ends[port].send(frame)
        return sorted(self.receive(count))


def _read(end):
    """With the VLAN tag back in, if the kernel lifted it out."""
    frame, ((*_, auxiliary),), _, _ = end.recvmsg(1 << 16, 64)
    status, tci, tpid = struct.unpack("=I12xHH", auxiliary)
    return frame[:12] + struct.pack("!HH", tpid, tci) + frame[12:] if status & 0x10 else frame


@contextmanager
def wired(ports, *flags, command=BUILTIN):
    with ExitStack() as stack:
        with _new_namespace():
            iproute.disable_ipv6()
            names = [f"{side}{port}" for port in ports for side in "sh"]
            iproute.batch("ip", (f"link add s{n} type veth peer name h{n}" for n in ports))
            iproute.disable_offloads(names)
            iproute.batch("ip", (f"link set {name} mtu 9500 up" for name in names))
            ends = {port: stack.enter_context(_far_end(f"h{port}")) for port in ports}
            interfaces = [f"--interface={port}@s{port}" for port in ports]
            address, process = stack.enter_context(
                switch_process(*interfaces, *flags, command=command)
            )
        yield Wired(address, process, ends)


def _far_end(name):
    end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    end.setsockopt(_SOL_PACKET, _AUXDATA, 1)
    end.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, 1)
    end.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 32 << 20)
    end.bind((name, _ETH_P_ALL))
    return end
