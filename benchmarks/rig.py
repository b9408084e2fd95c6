"""One switch process on veths, in a namespace of its own, and what its copies cost in CPU."""

import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from bierlab.backends.lab.system import iproute, linux
from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.topology.graph import Remote

BMV2 = ["simple_switch_grpc"]
WINDOW_FRAMES = 48
"""Under the 64 that a BMv2 egress queue holds, so that nothing is lost."""
_INSIDE = "BIERLAB_RIG_NAMESPACE"
_rigs = itertools.count()


def enter_namespace():
    """Start this script again in new network and mount namespaces, which end with it."""
    if _INSIDE not in os.environ:
        user = ["--user", "--map-root-user"] if os.geteuid() else []
        argv = ["unshare", *user, "--net", "--mount", sys.executable, *sys.argv]
        os.execvpe("unshare", argv, os.environ | {_INSIDE: "1"})
    iproute.disable_ipv6()
    iproute.run("mount", "-t", "sysfs", "sysfs", "/sys")  # BMv2 reads port states from it.


def _unless_waiting_s():
    """A clock that stops while this thread waits for a CPU. CPU time may leave out softirqs."""
    with open("/proc/thread-self/schedstat", "rb", buffering=0) as stat:  # noqa: PTH123
        return time.perf_counter() - int(stat.read(128).split()[1]) / 1e9


class Rig:
    """Frames go in by port 1. `device` is the switch's P4Runtime."""

    def __init__(self, device, pid, far_ends):
        self.device, self._pid, self._far_ends = device, pid, far_ends
        self.sender_s = 0.0
        """Time on a CPU inside `send` calls, where a switch in the kernel does its work."""

    def delivered(self):
        """Frames that have come out of each port, from port 1 on."""
        rows = (line.split() for line in Path("/proc/net/dev").read_text().splitlines()[2:])
        received = {row[0]: int(row[2]) for row in rows}
        return [received[f"{name}:"] for name in self._far_ends]

    def cpu_s(self):
        stats = Path(f"/proc/{self._pid}/task").glob("*/schedstat")
        return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9

    def send(self, frames, fan_out, burst=WINDOW_FRAMES):
        """Send a window at a time, and wait for every copy of each."""
        expected = sum(self.delivered())
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
            sender.bind((self._far_ends[0], 0))
            for start in range(0, len(frames), burst):
                window = frames[start : start + burst]
                self.sender_s -= _unless_waiting_s()
                for frame in window:
                    sender.send(frame)
                self.sender_s += _unless_waiting_s()
                expected += fan_out * len(window)
                deadline = time.monotonic() + 10
                while (arrived := sum(self.delivered())) != expected:
                    if time.monotonic() > deadline:
                        raise SystemExit(f"{arrived} copies arrived, not {expected}")
                    time.sleep(0.0005)

    def copies_per_cpu_s(self, frames, fan_out, burst=WINDOW_FRAMES):
        before = self.cpu_s()
        self.send(frames, fan_out, burst)
        return len(frames) * fan_out / (self.cpu_s() - before)


@contextmanager
def rig(command, program, ports, mtu=1500):
    """`command` takes BMv2's flags."""
    prefix = f"r{next(_rigs)}"
    pairs = [(f"{prefix}s{port}", f"{prefix}h{port}") for port in range(1, ports + 1)]
    names = list(itertools.chain(*pairs))
    iproute.batch("ip", (f"link add {near} type veth peer name {far}" for near, far in pairs))
    iproute.disable_offloads(names)
    iproute.batch("ip", (f"link set {name} mtu {mtu} up" for name in names))
    interfaces = [f"--interface={port}@{near}" for port, (near, _) in enumerate(pairs, 1)]
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix:{folder}/control"
        argv = [*command, *interfaces, "--no-p4", "--", "--grpc-server-addr", address]
        switch = subprocess.Popen(
            [*linux.DYING_WITH_PARENT, *argv], stdout=subprocess.DEVNULL, cwd=folder
        )
        try:
            with P4RuntimeDevice(Remote(address), program, timeout_s=30) as device:
                yield Rig(device, switch.pid, [far for _, far in pairs])
        finally:
            switch.kill()
            switch.wait()
            iproute.batch("ip", (f"link delete {near}" for near, _ in pairs))
