"""The scenarios of `stress.py` that send SIGKILL, and the check for what is left behind."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

from bierlab import BierlabError, Experiment, Lab, Results, RunFailed, run
from bierlab.backends.lab.probe import Probe, send
from bierlab.backends.lab.rpc import channel
from support.processes import eventually, marked

SMALL = "leaf-spine:leaves=2,hosts=2,spines=1"
RUN = f"run allgather --algo multicast --topo {SMALL} --size 256K --link-rate 1Mbit".split()
HUNG_S = 180


@contextmanager
def nothing_left(counts):
    """Yields the TMPDIR of all that starts in the block. Its name also marks their processes."""
    interfaces = sorted(Path("/sys/class/net").iterdir())
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, TMPDIR=folder):
        yield Path(folder)
        eventually(lambda: not marked(folder))
        for pid in marked(folder):
            counts["FAULT: processes left behind"] += 1
            kill(pid)
        counts["FAULT: files left behind"] += len(list(Path(folder).iterdir()))
    counts["FAULT: interfaces changed"] += sorted(Path("/sys/class/net").iterdir()) != interfaces


def kill(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def bierlab(*arguments):
    command = [sys.executable, "-m", "bierlab", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def ending(process):
    """The exit status and the complaint, or a status of None for a hang or a traceback."""
    try:
        _, complaint = process.communicate(timeout=HUNG_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        return None, "hung"
    last = complaint.strip().rpartition("\n")[2]
    return None if "Traceback" in complaint else process.returncode, last


def duration_s(*arguments):
    started_s = time.monotonic()
    assert ending(bierlab(*arguments)) == (0, "")
    return time.monotonic() - started_s


def saved(path):
    """What a killed run left as its result, which is removed."""
    if not path.exists():
        return "no result file"
    try:
        return "an exact result" if Results.load(path).exact else "FAULT: wrong bytes"
    except BierlabError:
        return "FAULT: half a result file"
    finally:
        path.unlink()


def tally(counts, what, outcome):
    counts[f"{outcome} ({what})" if outcome.startswith("FAULT") else f"{what}: {outcome}"] += 1


def callers(backends, count, rng):
    """Kill `run` or `up` itself, at any moment of its life."""
    counts, name = Counter(), f"stress-{os.getpid()}"
    lives_s = {}
    for backend in backends:
        lives_s["run", backend] = duration_s(*RUN, "--backend", backend)
        lives_s["up", backend] = duration_s("up", SMALL, "--backend", backend, "--name", name)
        Lab.attach(name).stop()
    for _ in range(count):
        (command, backend), life_s = rng.choice([*lives_s.items()])
        with nothing_left(counts) as folder:
            result = folder / "result.json"
            words = [*RUN, "--json", result] if command == "run" else ["up", SMALL, "--name", name]
            with bierlab(*words, "--backend", backend) as process:
                time.sleep(rng.uniform(0, life_s * 1.05))
                process.kill()
            tally(counts, f"{command} killed", saved(result) if command == "run" else left_up(name))
    return counts


def left_up(name):
    if name not in channel.running():
        return "no lab"
    try:
        lab = Lab.attach(name)
    except BierlabError:  # It was ending.
        return "no lab" if eventually(lambda: name not in channel.running()) else "FAULT: name held"
    faults = send(lab, Probe("h1")).faults
    lab.stop()
    return "FAULT: half a lab" if faults else "a working lab"


def strays(backends, count, rng):
    """Kill any one process that a run has started, at any moment."""
    counts = Counter()
    lives_s = {backend: duration_s(*RUN, "--backend", backend) for backend in backends}
    while sum(n for label, n in counts.items() if "process killed" in label) < count:
        backend = rng.choice(backends)
        with nothing_left(counts) as folder:
            process = bierlab(*RUN, "--backend", backend, "--json", folder / "result.json")
            time.sleep(rng.uniform(0, lives_s[backend]))
            if others := {*marked(str(folder))} - {process.pid}:
                kill(rng.choice(sorted(others)))
            (status, complaint), outcome = ending(process), saved(folder / "result.json")
            if status != 0:
                clear = status in (1, 2) and complaint.startswith("bierlab: ")
                outcome = "the run failed with a message" if clear else f"FAULT: {complaint}"
                print(f"  {complaint}", flush=True)
            if others:
                tally(counts, "process killed", outcome)
    return counts


def members(backends):
    """Kill a host, a switch and the controller in the middle of a run, and use the lab again."""
    counts = Counter()
    expected = {"h3": "host h3 died", "s1": "switch s1 died", "controller": "exact"}
    for backend in backends:
        with nothing_left(counts) as folder, Lab.start(SMALL, backend) as lab:
            for victim, words in expected.items():
                outcome = run_and_kill(lab, victim, str(folder))
                tally(
                    counts, f"{victim} killed", words if words in outcome else f"FAULT: {outcome}"
                )
                again = run(Experiment("allgather", size="64K", name=lab.name))
                tally(counts, "next run in that lab", "exact" if again.exact else "FAULT: wrong")
    return counts


def run_and_kill(lab, victim, mark):
    status = lab.status()
    pids = {each.name: each.pid for each in (*status.switches, status.controller)}
    waiting = [victim]

    def strike(_, share):
        if share > 0 and waiting:
            if waiting.pop() in pids:
                lab.exec("h1", ["sh", "-c", 'kill -9 "$0"', str(pids[victim])])
            else:
                lines = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in marked(mark)}
                _, *hosts = sorted(pid for pid, line in lines.items() if b"hosts.worker" in line)
                kill(hosts[[*status.hosts].index(victim)])

    try:
        results = run(Experiment("allgather", algo="multicast", size="16M", name=lab.name), strike)
    except RunFailed as failure:
        return str(failure)
    return "exact" if results.exact and not waiting else "wrong bytes, or nobody was killed"
