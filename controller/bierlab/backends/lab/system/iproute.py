"""Configures interfaces in the current network namespace, a batch of commands at a time."""

import array
import errno
import json
import socket
import struct
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bierlab.backends.lab.system import deaths
from bierlab.errors import RunFailed

if sys.platform != "win32":  # There it is only imported, by runs that need no lab.
    import fcntl

IFF_UP = 1
_SIOCGIFFLAGS, _SIOCSIFFLAGS, _SIOCETHTOOL = 0x8913, 0x8914, 0x8946
_IFREQ = struct.Struct("16sH22x")
_MEMBERSHIP_BYTES = 128
"""More than a group costs the socket that joins it."""
_OFFLOADS = {"rx": 0x15, "tx": 0x17, "sg": 0x19, "tso": 0x1F, "gso": 0x24, "gro": 0x2C}
"""The ETHTOOL_S* command that sets each offload (linux/ethtool.h)."""


def run(*argv: str, stdin: str = "") -> str:
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode < 0:
        raise RunFailed(f"the lab's {argv[0]} command died ({deaths.describe(done.returncode)})")
    if done.returncode:
        raise RunFailed(f"{argv[0]} failed in the lab: {' '.join(done.stderr.split())}")
    return done.stdout


def batch(tool: str, commands: Iterable[str]) -> None:
    """Run `ip` or `tc` once for all of `commands`."""
    run(tool, "-batch", "-", stdin="".join(f"{command}\n" for command in commands))


def tc_statistics(*query: str) -> list[dict[str, Any]]:
    return list(json.loads(run("tc", "-statistics", "-json", *query)))


def flags(handle: socket.socket, interface: str) -> int | None:
    """Of an interface in the namespace of `handle`, or None if there is no such interface."""
    try:
        reply = fcntl.ioctl(handle, _SIOCGIFFLAGS, _IFREQ.pack(interface.encode(), 0))
    except OSError as error:
        if error.errno == errno.ENODEV:
            return None
        raise
    return int(_IFREQ.unpack(reply)[1])


def set_up(handle: socket.socket, interface: str, up: bool) -> None:
    """Much quicker than running `ip`."""
    if (old := flags(handle, interface)) is not None:
        new = old | IFF_UP if up else old & ~IFF_UP
        fcntl.ioctl(handle, _SIOCSIFFLAGS, _IFREQ.pack(interface.encode(), new))


def disable_ipv6() -> None:
    """Keep interfaces made from now on from announcing themselves on the links."""
    _set("ipv6/conf/default/disable_ipv6", 1)


def allow_memberships(groups: int) -> None:
    """Linux lets a socket join 20 groups."""
    _set("ipv4/igmp_max_memberships", groups)
    with suppress(PermissionError):  # Some kernels keep this one from a rootless lab.
        _set("core/optmem_max", groups * _MEMBERSHIP_BYTES)


def _set(name: str, value: int) -> None:
    """A namespace has a file only for the settings that are its own, and that the kernel knows."""
    setting = Path("/proc/sys/net", name)
    if setting.exists():
        setting.write_text(str(value))


def disable_offloads(interfaces: Iterable[str]) -> None:
    """With offloads on, checksums are left unfilled and BMv2's capture ring holds 32 frames."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for interface in interfaces:
            for command in _OFFLOADS.values():
                setting = array.array("I", [command, 0])
                request = struct.pack("16sP16x", interface.encode(), setting.buffer_info()[0])
                fcntl.ioctl(handle, _SIOCETHTOOL, request)
