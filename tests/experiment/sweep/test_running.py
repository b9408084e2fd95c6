"""Sweeps through the command line, on local cores and on Dask."""

import json
import signal
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

import pytest

from bierlab.experiment.runner import run
from bierlab.experiment.spec import Experiment
from bierlab.experiment.sweep.runner import sweep
from bierlab.report.loading import load
from support.sweeps import Installation, eventually, rows, sweep_file

SCRIPTED = "op: broadcast\nalgo: multicast\nbackend: model\ntopo:\n" + "".join(
    f"- net.py:hosts={hosts}\n" for hosts in (2, 3, 4, 5)
)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installation"))


def test_a_sweep_gives_what_run_gives_in_both_files(installed, tmp_path):
    options = {"topo": "single-switch:hosts=4", "backend": "sim", "algo": ["multicast", "ring"]}
    options |= {"op": "allgather", "size": [65536, 131072], "loss": "5%"}
    file = sweep_file(tmp_path, json.dumps(options | {"seed": [0, 1]}))
    status, output = installed.sweep(file, "-j", 1)
    assert (status, "8 points on sim" in output) == (0, True), output

    alone = [
        run(Experiment(**options | {"algo": algo, "size": size}, seed=seed))[algo]
        for seed in (0, 1)
        for size in options["size"]
        for algo in options["algo"]
    ]
    runs, failed = load(tmp_path / "grid-results")
    assert ([each.results for each in runs], failed) == ([alone[:4], alone[4:]], [])
    assert runs[1].arguments.items() >= (options | {"seed": 1}).items()
    table = rows(tmp_path)
    assert [(row["loss"], row["seed"]) for row in table] == [("0.05", seed) for seed in "00001111"]
    assert [(row["algo"], int(row["size_bytes"]), float(row["completion_s"])) for row in table] == [
        (result.algo, result.size_bytes, result.completion_s) for result in alone
    ]


def test_failing_points_stop_no_other_and_their_messages_stay_text(installed, tmp_path):
    faults = "hosts == 3 and os.kill(os.getpid(), 9); assert hosts != 4, 'a \"b\",\\nc'"
    file = sweep_file(tmp_path, SCRIPTED.replace("net.py", "=net.py"), faults)
    (tmp_path / "net.py").rename(tmp_path / "=net.py")
    status, output = installed.sweep(file, "-j", 1)
    assert (status, "2 of 4 points failed" in output, "Traceback" in output) == (1, True, False)
    table = rows(tmp_path)
    assert [row["status"] for row in table] == ["ok", "failed", "failed", "ok"]
    assert table[0]["topo"] == "'=net.py:hosts=2"
    assert "was killed" in table[1]["error"]
    assert table[2]["error"].endswith('a "b",\nc')
    failed = load(tmp_path / "grid-results").failed
    assert [each.arguments["topo"] for each in failed] == ["=net.py:hosts=3", "=net.py:hosts=4"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_ended_sweep_leaves_no_process_and_resumes(installed, tmp_path, ending):
    mark = tmp_path / "mark"
    stall = f"m = Path({str(mark)!r}); hosts == 4 and not m.exists() and "
    file = sweep_file(
        tmp_path, SCRIPTED, stall + "m.write_text(str(os.getpid())) and time.sleep(999)"
    )
    kept = tmp_path / "grid-results" / "points"
    with installed.start("bierlab", "sweep", file, "-j", 1) as process:
        worker = eventually(lambda: mark.exists() and mark.read_text())
        eventually(lambda: len(list(kept.glob("*.json"))) == 2)
        process.send_signal(ending)
        assert "Traceback" not in process.communicate(timeout=100)[0]
    eventually(lambda: not running(worker))
    assert not (kept.parent / "results.csv").exists()

    if ending == signal.SIGKILL:
        earlier = {json.loads(path.read_text())["started_s"] for path in kept.glob("*.json")}
        status, output = installed.sweep(file, "-j", 1)
        assert (status, "2 already done" in output) == (0, True), output
        assert [float(row["started_s"]) in earlier for row in rows(tmp_path)] == [1, 1, 0, 0]

        with (installed.package / "collectives" / "algorithms" / "broadcast.py").open("a") as code:
            code.write("# edited\n")
        assert installed.sweep(file, "--check") == (0, f"{file}: 4 points on model\n")


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_two_dask_workers_share_a_sweep(installed, tmp_path):
    pytest.importorskip("distributed")
    # A point notes which Dask worker it is on, and waits until both have one.
    meet = f"d = Path({str(tmp_path)!r}); (d / f'on{{os.getppid()}}').touch(); "
    meet += "[time.sleep(0.05) for _ in range(1200) if len(list(d.glob('on*'))) < 2]"
    file, contact = sweep_file(tmp_path, SCRIPTED, meet), tmp_path / "scheduler.json"
    shared = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    shared += "--scheduler-file", contact
    alone = "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path
    with ExitStack() as stack:
        for role in ("scheduler", "--port", 0), ("worker", *alone), ("worker", *alone):
            stack.callback(stack.enter_context(installed.start("dask", *role, *shared)).kill)
        eventually(lambda: contact.exists() and contact.read_text().endswith("}"))
        status, output = installed.sweep(
            file, "--scheduler", json.loads(contact.read_text())["address"]
        )
    assert status == 0, output
    assert [(row["ranks"], row["status"]) for row in rows(tmp_path)] == [(n, "ok") for n in "2345"]
    assert len(list(tmp_path.glob("on*"))) == 2


@pytest.mark.mininet
def test_a_real_time_lab_has_the_machine_to_itself(installed, tmp_path):
    text = "op: broadcast\nalgo: multicast\ntopo: single-switch:hosts=2\nsize: 16K\n"
    file = sweep_file(tmp_path, text + "backend: builtin\nseed: [0, 1]")
    status, output = installed.sweep(file, "-j", 2)
    assert status == 0, output
    spans = sorted((float(row["started_s"]), float(row["wall_s"])) for row in rows(tmp_path))
    assert [a + wall_s <= b for (a, wall_s), (b, _) in combinations(spans, 2)] == [True]


def test_baselines_run_beside_multicasts_options_and_a_moved_file_keeps_one_name(
    installed, tmp_path
):
    first, moved = tmp_path / "first", tmp_path / "moved"
    first.mkdir()
    (first / "mine.py").write_text(
        "from bierlab.collectives.algorithms.allgather import *\n"
        "algorithm(AllGather, 'mine')(lambda *given: by_ring(*given))\n"
    )
    grid = "{op: allgather, topo: net.py, backend: sim, size: 1K, chains: 1, repair: ring, "
    file = sweep_file(first, grid + "algo: [multicast, ring, mine.py]}")
    status, output = installed.sweep(file, "-j", 1)
    assert status == 0, output
    first.rename(moved)
    (merged,) = sweep(moved / file.name).runs
    assert [result.algo for result in merged.results] == merged.arguments["algo"]
    assert list(merged.inputs_sha256) == ["topo", str(moved / "mine.py")]


def test_a_point_with_no_plan_runs_beside_one_that_has(tmp_path):
    grid = "{op: allgather, topo: 'optical:nodes=4', backend: sim, algo: [multicast, doubling], "
    swept = sweep(sweep_file(tmp_path, grid + "size: 8K, ocs: swot, reconfig: 1us}"), jobs=1)
    assert (swept.complete, len(swept.runs[0].results)) == (True, 2)


@pytest.mark.parametrize("options", [["--jobs", 0], ["--scheduler", ""]])
def test_a_check_refuses_what_the_sweep_would(installed, tmp_path, options):
    status, output = installed.sweep(sweep_file(tmp_path, SCRIPTED), "--check", *options)
    assert status == 2 and output.startswith(f"bierlab: {options[0]}")
