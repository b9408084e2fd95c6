"""Whole runs in real time, on both switches."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from bierlab import Experiment, Lab
from bierlab.errors import RunFailed
from bierlab.experiment.runner import prepare, run
from bierlab.topology.files import from_yaml
from support.runs import IN_MININET, OPS, small

MIXTRAL = Path(__file__).parents[3] / "shared/data/mixtral-routing.json"
RATE = "100Mbit"


@pytest.mark.parametrize("loss", ["0", "5%"])
@pytest.mark.parametrize("backend", IN_MININET)
def test_every_operation_is_exact(backend, loss):
    runs = [prepare(small(op, backend=backend, loss=loss, link_rate=RATE)) for op in OPS]
    with runs[0].start() as network:
        results = [result for each in runs for result in each.run_on(network).results]
    assert [result.wrong for result in results] == [0] * len(results)
    assert loss == "0" or any(result.retransmitted_bytes for result in results)


@pytest.mark.parametrize("backend", IN_MININET)
def test_link_counters_agree_with_virtual_time(backend):
    experiment = small("allgather", topo="leaf-spine", size="1M", algo="multicast,ring")
    real = run(replace(experiment, backend=backend))
    for ours, virtual in zip(real.results, run(experiment).results, strict=True):
        assert (ours.wrong, ours.retransmitted_bytes) == (0, 0)
        assert ours.wire_bytes == pytest.approx(virtual.wire_bytes, rel=0.02)
        assert ours.completion_s > ours.bound_s


@pytest.mark.skipif(not MIXTRAL.exists(), reason="the Mixtral trace is not here")
@pytest.mark.parametrize("backend", IN_MININET)
def test_a_real_trace_is_dispatched_exactly(backend):
    options = {"trace": MIXTRAL, "tokens": None, "token_bytes": 64, "algo": "multicast"}
    (result,) = run(small("moe-dispatch", backend=backend, link_rate=RATE, **options)).results
    assert result.wrong == 0


def proc(pid, name):
    """A file about a process, or nothing if that has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def descendants(pid):
    return [child.pid for child in psutil.Process(pid).children(recursive=True)]


def running(pid):
    return proc(pid, "stat").rpartition(b") ")[2][:1] not in (b"", b"Z")


def hosts_among(pids):
    return [pid for pid in pids if b"hosts.worker" in proc(pid, "cmdline")]


@pytest.mark.mininet
def test_a_killed_host_ends_the_run_with_its_name():
    prepared = prepare(small("allgather", backend="builtin", size="16M", link_rate="20Mbit"))

    def kill_h3(label, share):
        hosts = hosts_among(descendants(os.getpid()))
        if share > 0:
            os.kill(hosts[3], signal.SIGKILL)  # the first is the hosts' parent

    with pytest.raises(RunFailed, match="host h3 died"):
        prepared.run(kill_h3)


@pytest.mark.mininet
def test_hosts_whose_lab_vanishes_say_so_without_a_traceback(capfd):
    def stop_the_lab(label, share):
        if share > 0:
            network.lab.stop()
            time.sleep(0.5)  # for the hosts to find their interfaces gone

    prepared = prepare(small("allgather", topo="single-switch", backend="builtin", size="16M"))
    with prepared.start() as network, pytest.raises(RunFailed, match=r"lab .*stopped"):
        prepared.run_on(network, stop_the_lab)
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.mininet
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_no_result(how, tmp_path):
    command = "run allgather --backend builtin --topo single-switch:hosts=4 --link-rate 1Mbit"
    with subprocess.Popen(
        [sys.executable, "-m", "bierlab", *command.split(), "--json", tmp_path / "out.json"],
        stderr=subprocess.PIPE,
    ) as process:
        while process.poll() is None:
            started = descendants(process.pid)
            if len(hosts_among(started)) > 4:
                break
            time.sleep(0.2)
        process.send_signal(how)
        assert b"Traceback" not in process.stderr.read()
    deadline = time.monotonic() + 20
    while any(map(running, started)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert started
    assert not any(map(running, started))
    assert not list(tmp_path.iterdir())


@pytest.mark.mininet
def test_a_run_in_a_lab_records_the_faults_that_its_links_have_now():
    with Lab.start("leaf-spine:leaves=2,hosts=1,spines=2", "builtin") as lab:
        lab.set_loss("h1", "l1", 0.01)
        lab.set_link("l1", "s2", up=False)
        results = run(Experiment("broadcast", algo="multicast", size="16K", name=lab.name))
    lossy = [(link.a.node, link.loss) for link in from_yaml(results.topology).links if link.loss]
    assert (results.exact, lossy) == (True, [("h1", 0.01)])
    assert "s2:1 was down" in results.notes[0]
    assert results.arguments["topo"] == "leaf-spine:leaves=2,hosts=1,spines=2"
    assert "loss" not in results.arguments
