"""Configures interfaces in the current network namespace, a batch of commands at a time."""

import array
import fcntl
import json
import socket
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bierlab.backends.lab import deaths
from bierlab.errors import RunFailed

_SIOCETHTOOL = 0x8946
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


def disable_ipv6() -> None:
    """Keep interfaces made from now on from announcing themselves on the links."""
    setting = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if setting.exists():
        setting.write_text("1")


def disable_offloads(interfaces: Iterable[str]) -> None:
    """With offloads on, checksums are left unfilled and BMv2's capture ring holds 32 frames."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for interface in interfaces:
            for command in _OFFLOADS.values():
                setting = array.array("I", [command, 0])
                request = struct.pack("16sP16x", interface.encode(), setting.buffer_info()[0])
                fcntl.ioctl(handle, _SIOCETHTOOL, request)
