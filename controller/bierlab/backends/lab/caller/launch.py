"""Starts and stops a lab's first process, and with it the lab."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from bierlab.backends.lab import needs
from bierlab.backends.lab.rpc import channel
from bierlab.backends.lab.rpc.interfaces import Stubs
from bierlab.backends.lab.spec import BACKENDS, CONTROLLER, REMOTE, Spec
from bierlab.backends.lab.system import deaths, linux
from bierlab.errors import BadInput, BierlabError, RunFailed, unknown
from bierlab.units import format_rate

if TYPE_CHECKING:
    from bierlab.program import P4Program
    from bierlab.topology.graph import Topology

_START_TIMEOUT_S, _STOP_TIMEOUT_S = 90, 10
_MOST_NODES = 1024
_SLOWEST_BPS, _FASTEST_BPS = 10e3, 10e12


def specify(
    name: str,
    topology: Topology | str | Path,
    backend: str,
    program: P4Program | None,
    pcap_dir: Path | None,
) -> Spec:
    """Fill in the defaults, and refuse what cannot run before anything starts."""
    from bierlab.backends.defaults import LINK_DEFAULTS
    from bierlab.backends.pcap import check_folder
    from bierlab.program import shipped

    channel.address(name)
    if isinstance(topology, str | Path):
        from bierlab.topology.load import load_topology

        topology = load_topology(topology)
    if any(switch.name == CONTROLLER for switch in topology.switches):
        raise BadInput(f"a lab keeps the name {CONTROLLER!r} for itself; rename that switch")
    backend, _ = choose_backend(topology, backend)
    if backend != REMOTE:
        if (nodes := len(topology.hosts) + len(topology.switches)) > _MOST_NODES:
            raise BadInput(f"a lab holds {_MOST_NODES} nodes, not {nodes}; use --backend sim")
        topology = topology.with_defaults(*LINK_DEFAULTS[backend].on(topology), loss=0)
        _check_rates(topology)
    if pcap_dir:
        if backend == REMOTE:
            raise BadInput("cannot capture links whose switches run elsewhere; leave --pcap out")
        check_folder(pcap_dir := Path(pcap_dir).absolute())
    return Spec(name, topology, backend, program or shipped(), pcap_dir)


def _check_rates(topology: Topology) -> None:
    for link in topology.links:
        if not _SLOWEST_BPS <= (rate_bps := link.rate_bps or 0) <= _FASTEST_BPS:
            span = f"{format_rate(_SLOWEST_BPS)} to {format_rate(_FASTEST_BPS)}"
            raise BadInput(
                f"the kernel cannot hold {link.a} to {format_rate(rate_bps)}; "
                f"choose {span}, or use --backend sim"
            )


def choose_backend(topology: Topology, wanted: str) -> tuple[str, str]:
    """The back end for `wanted`, which may be `auto`, and why. Refuses one that cannot run."""
    if wanted not in (choices := ("auto", *BACKENDS, REMOTE)):
        raise unknown("lab back end", wanted, choices)
    local = [switch.name for switch in topology.switches if switch.remote is None]
    if wanted == REMOTE or len(local) < len(topology.switches):
        if local:
            raise BadInput(f"switch {local[0]} has no P4Runtime address; give all switches one")
        if wanted in BACKENDS:
            raise BadInput(f"the switches of {topology.name} run elsewhere; leave the back end out")
        return REMOTE, "every switch has a P4Runtime address"
    chosen, why = wanted, "asked for"
    if wanted == "auto":
        found = needs.missing_bmv2() is None
        chosen, why = ("bmv2", "BMv2 is installed") if found else ("builtin", "BMv2 is not on PATH")
    delayed = any(link.delay_s for link in topology.links) or any(
        ocs.delay_s for ocs in topology.optical
    )
    if reason := needs.missing(chosen) or (needs.missing_delay() if delayed else None):
        raise BadInput(reason)
    return chosen, why


def start(spec: Spec) -> subprocess.Popen[bytes]:
    """Start the lab. One with a private name ends when this process does."""
    with ExitStack() as stack:
        listener = stack.enter_context(_claim(spec.name))
        log = stack.enter_context(linux.memory_file())
        ours, theirs = map(stack.enter_context, socket.socketpair())
        descriptors = [listener.fileno(), linux.pidfd(os.getpid())]
        stack.callback(os.close, descriptors[1])
        process = _spawn(spec.backend, theirs, log)
        theirs.close()
        try:
            _await_ready(ours, spec, descriptors, log)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise
        return process


def stop(name: str) -> None:
    """Stop a lab, even one that no longer answers."""
    try:
        with channel.connect(name) as connection:
            first_pid = channel.peer(connection).pid
            ended = linux.pidfd(first_pid)
    except (ConnectionError, ProcessLookupError):
        return
    try:
        Stubs(name, _STOP_TIMEOUT_S).supervisor.finish()
    except RunFailed as failure:
        raise RunFailed(f"the lab is down, but not cleanly: {failure}") from None
    finally:
        with suppress(ProcessLookupError):
            os.kill(first_pid, signal.SIGKILL)
        linux.readable([ended])
        os.close(ended)


def _claim(name: str) -> socket.socket:
    address = channel.address(name)
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(address)
    except OSError:
        listener.close()
        raise BadInput(
            f"a lab named {name!r} is already up; "
            f"stop it with `bierlab down --name {name}` or choose another --name"
        ) from None
    return listener


def _spawn(backend: str, starter: socket.socket, log: IO[bytes]) -> subprocess.Popen[bytes]:
    namespaces = [] if backend == REMOTE else needs.unshare_command()
    return subprocess.Popen(
        [*namespaces, sys.executable, "-m", "bierlab.backends.lab.supervisor.init"],
        stdin=starter.fileno(),
        stdout=log,
        stderr=log,
        cwd="/",  # Python must not import the user's socket.py or random.py.
        env={
            **os.environ,
            "PATH": needs.search_path(),
            "OPENBLAS_NUM_THREADS": "1",  # The supervisor forks, so it keeps to one thread.
            "no_grpc_proxy": "127.0.0.1",
        },
        start_new_session=True,  # Ctrl-C is for the caller, which then stops the lab.
    )


def _await_ready(starter: socket.socket, spec: Spec, passed: list[int], log: IO[bytes]) -> None:
    limit_s = _START_TIMEOUT_S + len(spec.topology.hosts) + len(spec.topology.switches)
    starter.settimeout(limit_s)
    try:
        channel.send(starter, spec, passed)
        outcome, _ = channel.receive(starter)
    except TimeoutError:
        raise RunFailed(
            f"the lab did not start in {limit_s} s; is a process of it stopped?"
        ) from None
    except (EOFError, ConnectionError):
        said = deaths.last_line(log)
        cause = "its first process or its supervisor was killed"
        raise RunFailed(
            f"the lab did not start: {cause if needs.tells_of_a_kill(said) else said}"
        ) from None
    if isinstance(outcome, BierlabError):
        raise outcome
