"""Runs one command on several hosts of a lab at once, as the ranks of one job."""

import os
import secrets
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from typing import Any

from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.system import linux
from bierlab.errors import BadInput, RunFailed, unknown
from bierlab.torch_backend import NAME, OVERRIDE

BACKENDS = (NAME, "gloo")
_PORTS = range(20000, 32768)
"""Below those that Linux hands out. A random one lets jobs share the hosts."""
_GRACE_S = 2.0


def backend_variable(torch: str | None) -> dict[str, str]:
    """What makes a script use the back end `torch`, whichever one it names."""
    if torch is None:
        return {}
    if torch.lower() not in BACKENDS:
        raise unknown("torch.distributed back end", torch, BACKENDS)
    if not find_spec("torch"):
        raise BadInput("PyTorch is not installed; in bierlab's clone, pip install '.[torch]'")
    return {OVERRIDE: torch.lower()}


def launch(
    lab: Lab,
    command: Sequence[str],
    hosts: Sequence[str] | None = None,
    *,
    torch: str | None = None,
    **options: Any,
) -> None:
    """Rank i runs on `hosts[i]`; by default every host has a rank. `options` are Popen's.

    Returns when all have ended well. If one fails, the rest are stopped and RunFailed names it.
    """
    from bierlab.topology.graph import Port

    topology, interfaces = lab.topology, lab.rpc.emulation.interfaces()
    chosen = topology.hosts if hosts is None else [topology.host(name) for name in hosts]
    if not 0 < len(chosen) == len(set(chosen)):
        raise BadInput("name one host or more, and each only once")
    shared = {
        "OMP_NUM_THREADS": "1",  # as torchrun does: the ranks share this machine's cores
        **options.pop("env", os.environ),
        **backend_variable(torch),
        "WORLD_SIZE": str(len(chosen)),
        "LOCAL_RANK": "0",
        "LOCAL_WORLD_SIZE": "1",
        "MASTER_ADDR": chosen[0].ip,
        "MASTER_PORT": str(secrets.choice(_PORTS)),
    }
    options = {"stdin": subprocess.DEVNULL, "tied": True, **options}
    with ExitStack() as stack:
        ranks: dict[int, tuple[str, subprocess.Popen[Any]]] = {}
        stack.callback(lambda: _stop([process for _, process in ranks.values()]))
        for rank, host in enumerate(chosen):
            own = {"RANK": str(rank), "GLOO_SOCKET_IFNAME": interfaces[Port(host.name, 0)]}
            process = lab.popen(host.name, command, env=shared | own, **options)
            ended = linux.pidfd(process.pid)
            stack.callback(os.close, ended)
            ranks[ended] = f"rank {rank} on {host.name}", process
        while ranks:
            name, process = ranks.pop(linux.readable(list(ranks))[0])
            if status := process.wait():
                raise RunFailed(f"{name} ended with status {status}")


def _stop(processes: Sequence[subprocess.Popen[Any]]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_S)
        process.kill()
        process.wait()
