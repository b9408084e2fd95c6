"""Hands the terminal to Mininet's prompt, p4runtime-shell or a controller, until it exits."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.spec import REMOTE
from bierlab.errors import BadInput
from bierlab.files import is_file
from bierlab.topology.graph import Remote


def prompt(lab: Lab) -> int:
    command = _python("bierlab.backends.lab.terminal.prompt", lab.name)
    lab.rpc.emulation.host_pids()  # Refuses a lab without hosts.
    return _wait_for(lab.popen(lab.topology.switches[0].name, command))


def shell(lab: Lab, switch: str, *, write: bool = False) -> int:
    """With `write`, the shell is primary until the controller next has something to write."""
    if not write and switch in lab.status().programs:
        raise BadInput(
            f"no controller of the lab holds {switch}, so a shell would take it over; "
            "add --write, or look with `bierlab tables`"
        )
    # The controller bids the clock, or just above a writing shell's bid. No two bids may be equal.
    bid = f"1,{time.time_ns()}" if write else f"0,{os.getpid()}"
    command = _python(
        "p4runtime_sh", *_connection(lab.rpc.supervisor.remote(switch)), "--election-id", bid
    )
    return _beside_the_switches(lab, command)


def controller(lab: Lab, script: Path, arguments: Sequence[str]) -> int:
    if not is_file(script):
        raise BadInput(f"there is no file {script}")
    command = _python("bierlab.control.apps.launcher", str(script), *arguments)
    return _beside_the_switches(lab, command)


def _beside_the_switches(lab: Lab, command: Sequence[str]) -> int:
    if lab.backend == REMOTE:
        return _wait_for(subprocess.Popen(command))
    return _wait_for(lab.popen(lab.topology.switches[0].name, command, tied=True))


def _connection(remote: Remote) -> list[str]:
    files = {
        "--cacert": remote.ca_file,
        "--cert": remote.cert_file,
        "--private-key": remote.key_file,
    }
    tls = [f"{option}={file}" for option, file in files.items() if file]
    address = [f"--grpc-addr={remote.address}", f"--device-id={remote.device_id}"]
    return [*address, *tls, *(["--ssl"] if tls else [])]


def _python(module: str, *arguments: str) -> Sequence[str]:
    return [sys.executable, "-m", module, *arguments]


def _wait_for(process: subprocess.Popen[bytes]) -> int:
    """Wait, and leave Ctrl-C to the program."""
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return process.wait()
    finally:
        signal.signal(signal.SIGINT, previous)
