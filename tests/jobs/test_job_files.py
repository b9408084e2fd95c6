"""Job files, their refusals, and the commands that take them."""

import csv
import json
import shlex

import pytest
from typer.testing import CliRunner

from bierlab import BadInput, Experiment, Job, Results, Task, read_job, run, sweep, write_job
from bierlab.cli.main import app
from bierlab.cli.rerunning import rerun
from bierlab.report.repeat import commands

GATHER = "{name: a, op: allgather, size: 64K}"


def job_file(folder, *tasks):
    path = folder / "step.yaml"
    path.write_text("hosts: [h1, h2, h3]\ntasks:\n" + "".join(f"  - {task}\n" for task in tasks))
    return path


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("{name: b, compute: 1us, after: [b]}", "cycle.*b after b"),
        ("{name: b, compute: 1us, after: [aa]}", "unknown task 'aa'; did you mean 'a'"),
        ("{name: b, compte: 1us}", "unknown key 'compte'"),
        ("{name: a, compute: 1us}", "two tasks are named 'a'"),
        ("{name: b}", "needs one of op, compute and wait"),
        ("{name: b, compute: 5}", "needs a unit"),
        ("{name: b, compute: 1us, size: 4M}", "has no op"),
        ("{name: b, compute: [1us, 2us]}", "2 times for 3 ranks"),
        ("{name: b, compute: 1us, hosts: [h9]}", "unknown host of this job 'h9'"),
        ("{name: b, op: allgather, hosts: [h1, h1]}", "appears twice"),
        ("{name: b, op: allgather, hosts: [h1]}", "two hosts or more"),
        ("{name: b, op: algather}", "unknown operation"),
        ("{name: b, op: allgather, algo: rng}", "did you mean 'ring'"),
        ("{name: b, op: allgather, algo: doubling}", "power of two"),
        ("{name: b, op: allgather, tokens: 4}", "does not apply to allgather"),
    ],
)
def test_a_refusal_gives_the_line(tmp_path, task, message):
    with pytest.raises(BadInput, match=rf"step.yaml: line 4: tasks\[1\].*{message}"):
        run(Experiment("job", job=job_file(tmp_path, GATHER, task)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "smi"}, "unknown back end"),
        ({"size": "1M"}, "--size would have no effect"),
        ({"loss": "1%", "backend": "model"}, "needs packets"),
        ({"algo": "per-server"}, "unknown algorithm"),
        ({"job": "moe-decod"}, "did you mean 'moe-decode'"),
        ({"job": "fsdp:layer=2"}, "did you mean 'layers'"),
        ({"job": "missing.yaml"}, "cannot read missing.yaml"),
    ],
)
def test_options_that_cannot_hold_are_refused(tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        run(Experiment("job", **{"job": job_file(tmp_path, GATHER)} | options))


def test_a_written_job_reads_back(tmp_path):
    tasks = [
        Task("1", compute=(1e-6, 2.5e-3)),
        Task("no: yes, #", ["1"], ["h2", "h1"], op="allgather", size=4096),
    ]
    write_job(job := Job("step", tasks, ("h1", "h2"), tokens=8), tmp_path / "j.yaml")
    assert read_job(tmp_path / "j.yaml") == job


def test_a_job_from_python_reruns():
    job = Job("j", [Task("a", op="allgather", size="64K")], ["h1", "h5"])
    saved = Results.model_validate_json(run(Experiment("job", job=job)).model_dump_json())
    again = rerun(saved)
    assert not again.differences
    assert again.results.jobs == saved.jobs


def test_the_command_writes_results_a_page_and_a_trace(tmp_path):
    path = job_file(tmp_path, GATHER, "{name: <b>$x^$, compute: 5us, after: a}")
    out = {"json": "r.json", "report": "r.html", "perfetto": "t.json", "csv": "tables"}
    options = [f"--{name}={tmp_path / file}" for name, file in out.items()]
    done = CliRunner().invoke(app, ["job", str(path), *options], catch_exceptions=False)
    assert "best unicast" in done.stdout.splitlines()[-1]
    first, _ = json.loads((tmp_path / "r.json").read_text())["jobs"]
    assert (first["name"], first["algo"], first["wrong"]) == ("step", "multicast", 0)
    assert "job1-timeline" in (tmp_path / "r.html").read_text()
    (command,) = commands(Results.load(tmp_path / "r.json"), None)
    assert CliRunner().invoke(app, shlex.split(command)[1:]).stdout.endswith(done.stdout[-300:])
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert len(slices) == 2 * 3 * 2
    end_us = max(each["ts"] + each["dur"] for each in slices[:6])
    assert end_us == pytest.approx(first["completion_s"] * 1e6, abs=1e-3)
    rows = csv.DictReader((tmp_path / "tables/finishing.csv").read_text().splitlines())
    ends_s = [float(r["end_s"]) for r in rows if (r["algo"], r["task"]) == ("multicast", "a")]
    assert ends_s == first["tasks"][0]["ends_s"]


def test_a_sweep_takes_files_and_presets(tmp_path):
    job_file(tmp_path, "{name: a, op: allgather}")
    grid = "job: [step.yaml, fsdp:layers=1,prefetch=0]\nsize: [48K, 96K]\nalgo: multicast"
    (tmp_path / "grid.yaml").write_text(grid)
    assert [len(each.jobs) for each in sweep(tmp_path / "grid.yaml", jobs=1).runs] == [1] * 4
    rows = list(csv.DictReader((tmp_path / "grid-results/results.csv").read_text().splitlines()))
    assert [row["size_bytes"] for row in rows] == ["49152"] * 2 + ["98304"] * 2
    assert [bool(row["tokens_per_s"]) for row in rows] == [False, True] * 2
