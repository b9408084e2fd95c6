"""Jobs in packets, against closed forms and against the model."""

import pytest

from bierlab import Experiment, Job, Task, run
from bierlab.experiment.jobs import reuse
from bierlab.experiment.jobs.runner import PreparedJobs
from bierlab.jobs.recorded import Call, recorded_job

STAR = "leaf-spine:leaves=1,hosts=4,spines=1"


def played(*tasks, backend="sim", **options):
    results = run(Experiment("job", STAR, backend=backend, job=Job("j", tasks), **options))
    assert results.exact
    return results


def alone_s(op, algo, size):
    return run(Experiment(op, STAR, algo, "sim", size)).results[0].completion_s


def test_a_chain_takes_the_sum_of_its_parts():
    results = played(
        Task("a", compute="100us"),
        Task("b", ["a"], op="allgather", algo="ring", size="2M"),
        Task("c", ["b"], op="allreduce", algo="multicast", size="2M"),
    )
    expected_s = (
        100e-6 + alone_s("allgather", "ring", "2M") + alone_s("allreduce", "multicast", "2M")
    )
    assert results.jobs[0].completion_s == pytest.approx(expected_s, rel=0.03)


@pytest.mark.parametrize(("algo", "times"), [("ring", 2), ("multicast", 4 / 3)])
def test_an_overlap_takes_its_closed_form_and_fills_no_queue(algo, times):
    both = [Task(op, op=op, algo=algo, size="4M") for op in ("allgather", "reducescatter")]
    (result,) = played(*both).results
    assert result.completion_s == pytest.approx(times * alone_s("allgather", algo, "4M"), rel=0.03)
    assert (result.queue_drops, result.retransmitted_bytes) == (0, 0)


@pytest.mark.parametrize(
    ("op", "algo"), [("broadcast", "multicast"), ("broadcast", "chain"), ("allreduce", "multicast")]
)
def test_the_model_follows_the_packets_past_a_straggler(op, algo):
    tasks = [
        Task("late", compute=[0, 0, 400e-6, 0]),
        Task("all", ["late"], op=op, algo=algo, size="2M"),
        Task("h1", hosts=["h1"], wait="1us"),
        Task("told", ["h1"], ["h2"], wait=0),
    ]
    sim, model = (played(*tasks, backend=backend) for backend in ("sim", "model"))
    assert sim.results[0].retransmitted_bytes == 0
    for name in "all", "told":
        assert model.jobs[0][name].ends_s == pytest.approx(sim.jobs[0][name].ends_s, 0.05, 1e-6)


def test_sums_at_once_get_disjoint_slots_and_a_later_one_all():
    tasks = [Task(name, op="allreduce", algo="multicast", size="1M") for name in "ab"]
    tasks.append(Task("c", ["a", "b"], op="allreduce", algo="multicast", size="1M"))
    (plan,) = PreparedJobs(Experiment("job", STAR, job=Job("j", tasks))).plans("as written")
    shares = [plan.expected.paces[node][0].fluid.slots for node in range(3)]
    assert ({*shares[:2]}, shares[2]) == ({range(256), range(256, 512)}, None)


@pytest.mark.parametrize("options", [{"cc": "nscc"}, {"loss": "1%"}])
def test_every_byte_arrives_off_the_plan(options):
    tasks = [Task(op, op=op, algo="multicast", size="512K") for op in ("allgather", "allreduce")]
    (result,) = played(*tasks, **options).results
    assert (result.wrong, result.cc) == (0, options.get("cc", "planned"))


def test_a_wrong_byte_shows_in_a_task_that_repeats(monkeypatch):
    again = reuse._Refillable.again

    def spoilt(self):
        (data := again(self)).memories[1][3] ^= 1
        return data

    monkeypatch.setattr(reuse._Refillable, "again", spoilt)
    tasks = [Task("a", op="allreduce", size="4K"), Task("b", ["a"], op="allreduce", size="4K")]
    assert run(Experiment("job", STAR, "ring", "sim", job=Job("j", tasks))).jobs[0].wrong >= 4


def test_a_recorded_script_replays_on_hosts_of_other_names():
    def rank(compute_s):
        gather = Call([], compute_s, "g/1", "allgather", 4096, ["b", "a"])
        return [gather, Call([], 1.0, "", "", 0, []), Call(["g/1"], 2.0, "", "", 0, [])]

    job = recorded_job("script", ["a", "b"], [rank(1.0), rank(5.0)])
    (result,) = run(Experiment("job", "h800:servers=2", "ring", "model", job=job)).results
    assert result.ranks_s[:2] == pytest.approx([7, 8], abs=1e-3)


@pytest.mark.mininet
def test_a_job_runs_in_mininet(bier_lab):
    from bierlab.topology.load import load_topology

    lab = bier_lab(load_topology(STAR).with_defaults(25e6, 0, 0))
    tasks = [Task("a", compute="50ms"), Task("b", ["a"], op="allreduce", size="64K")]
    (job,) = run(Experiment("job", algo="multicast", name=lab.name, job=Job("j", tasks))).jobs
    assert (job.wrong, job["b"].start_s) == (0, pytest.approx(0.05))


def test_a_root_that_waits_for_no_late_leaf_exposes_all_its_sending():
    (job,) = played(
        Task("late", compute=[0, 0, 0, 500e-6]),
        Task("tell", ["late"], op="broadcast", algo="multicast", size="2M"),
        Task("work", ["tell"], compute=[1e-3, 0, 0, 0]),
    ).jobs
    assert job.exposed_s == pytest.approx(alone_s("broadcast", "multicast", "2M"), rel=0.03)
