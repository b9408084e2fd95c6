"""Jobs in the model, against closed forms and against `run`."""

import numpy as np
import pytest

from bierlab import Experiment, Job, Task, run
from bierlab.experiment.jobs.runner import PreparedJobs
from bierlab.jobs.choosing import strongest
from bierlab.jobs.clock import play
from bierlab.jobs.graph import Graph
from bierlab.jobs.sharing import Fluid

STAR = "leaf-spine:leaves=1,hosts=4,spines=1"


def played(*tasks, topo=STAR, **options):
    options = {"backend": "model"} | options
    return run(Experiment("job", topo, job=Job("j", tasks), **options)).jobs[0]


def alone_s(op, algo, topo=STAR, **options):
    return run(Experiment(op, topo, algo, "model", **options)).results[0].completion_s


def fluid(demand, time_s=1.0):
    own, end_s, zero = np.ones((1, 1), bool), np.array([time_s]), np.zeros(1, int)
    return Fluid(end_s, 0.0, np.array([[demand]], float), zero, own, own, end_s, end_s, zero)


@pytest.mark.parametrize(
    ("op", "algo", "options"),
    [
        ("allgather", "ring", {"size": "1M"}),
        ("allgather", "multicast", {"size": "256K", "chains": 2}),
        ("allreduce", "multicast", {"size": "1K"}),
        ("broadcast", "chain", {"size": "256K"}),
        ("moe", "multicast", {"tokens": 4}),
        ("flows", "direct", {"flows": "incast:2", "size": "256K"}),
    ],
)
def test_a_chain_takes_the_sum_of_its_parts(op, algo, options):
    job = played(
        Task("a", compute="100us"),
        Task("b", ["a"], op=op, algo=algo, **options),
        Task("c", ["b"], compute=50e-6),
    )
    roll_call_s = 2.048e-6 * (algo == "multicast" and op != "allgather")
    expected_s = 150e-6 + roll_call_s + alone_s(op, algo, **options)
    assert job.completion_s == pytest.approx(expected_s, rel=1e-5)
    assert job.exposed_s == pytest.approx(job.completion_s - 150e-6)


@pytest.mark.parametrize(("algo", "times"), [("ring", 2), ("multicast", 4 / 3)])
def test_only_multicast_gathers_and_scatters_in_opposite_directions(algo, times):
    both = [Task(op, op=op, algo=algo, size="4M") for op in ("allgather", "reducescatter")]
    expected_s = times * alone_s("allgather", algo, size="4M")
    assert played(*both).completion_s == pytest.approx(expected_s, rel=0.03)


@pytest.mark.parametrize("algo", ["multicast", "ring"])
def test_two_tasks_take_as_long_as_one_operation_that_does_both(algo):
    """On rails, the routes of each alone would take the direction that the other needs."""
    both = [Task(op, op=op, algo=algo, size="4M") for op in ("allgather", "reducescatter")]
    expected_s = alone_s("fsdp", algo, "h800:servers=2", size="4M")
    assert played(*both, topo="h800:servers=2").completion_s == pytest.approx(expected_s, rel=0.1)


def test_a_rank_computes_one_task_at_a_time_and_waits_for_no_other_rank():
    job = played(
        Task("a", compute=[1, 2, 3, 4]),
        Task("b", compute=1),
        Task("nap", wait=1),
        Task("c", ["a"], ["h2", "h1"], compute=1),
    )
    assert job["b"].ends_s == [2, 3, 4, 5]
    assert job["c"].ends_s == [4, 3]
    assert job["nap"].end_s == 1


def test_a_rank_without_a_part_waits_for_what_that_task_waits_for():
    job = played(
        Task("a", wait=1),
        Task("b", ["a"], ["h1"], wait=2),
        Task("c", ["b"], ["h1", "h2"], wait=1),
        Task("apart", ["b"], ["h3"], wait=1),
    )
    assert job["c"].starts_s == [3, 1]
    assert job["apart"].start_s == pytest.approx(
        3 + 2e-6, abs=1e-7
    )  # Word of it crosses two links.


def test_a_group_does_not_wait_for_another():
    job = played(
        Task("late", hosts=["h4"], compute=1),
        Task("all", ["late"], op="allgather", algo="ring", size="64K", groups=2),
    )
    assert max(job["all"].ends_s[:2]) < 1e-3
    assert min(job["all"].ends_s[2:]) > 1


def test_jobs_share_only_the_links_that_both_cross():
    def end_s(*pairs):
        task = Task("t", op="broadcast", algo="chain", size="4M")
        jobs = [Job("j", [task], hosts) for hosts in pairs]
        results = run(
            Experiment("job", "leaf-spine:leaves=2,hosts=2,spines=1", (), "model", job=jobs)
        )
        return max(job.completion_s for job in results.jobs)

    one_s = end_s(["h1", "h3"])
    assert end_s(["h1", "h3"], ["h4", "h2"]) == pytest.approx(one_s)
    assert end_s(["h1", "h3"], ["h2", "h4"]) == pytest.approx(2 * one_s, rel=0.03)


def test_a_pace_stretches_the_timetable_while_the_links_are_shared():
    tasks = [Task(size, op="allgather", algo="direct", size=size) for size in ("1M", "2M")]
    prepared = PreparedJobs(Experiment("job", STAR, job=Job("j", tasks)))
    paces = prepared.plans("as written")[0].expected.paces
    short_s, (pace,) = paces[0][0].fluid.flow_s, paces[1]
    stretched_s = pace.stretched(np.array([0, 0.5, 1, 1.5]) * short_s)
    assert stretched_s / short_s == pytest.approx([0, 1, 2, 2.5], rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_speeds_overrun_no_link_and_none_could_rise(seed):
    rng = np.random.default_rng(seed)
    demand = rng.random((5, 6)) * (rng.random((5, 6)) < 0.5)
    graph = Graph([Job("j", [Task(str(node), op="x") for node in range(5)])], ["h1"])
    paces = play(graph, dict(enumerate(map(fluid, demand)))).paces
    speed = np.array([pace.alone_s[1] / pace.times_s[1] for (pace,) in paces.values()])
    load, share = speed @ demand, speed * demand.max(axis=1)
    assert load.max() <= 1 + 1e-6
    for own in np.flatnonzero(speed < 1 - 1e-6):
        full = np.flatnonzero((load > 1 - 1e-6) & (demand[own] > 0))
        assert any(share[own] >= share[demand[:, link] > 0].max() - 1e-6 for link in full)


def test_the_strongest_algorithm_depends_on_the_tasks_place():
    tasks = [
        Task("other", op="x"),
        Task("beside", op="x"),
        Task("later", ["other", "beside"], op="x"),
    ]
    offer = {"fast": fluid([1, 0]), "aside": fluid([0, 1], 1.5)}
    choice = strongest(
        Graph([Job("j", tasks)], ["h1"]), {0: {"own": fluid([1, 0])}, 1: offer, 2: offer}
    )
    assert choice == {0: "own", 1: "aside", 2: "fast"}


def test_an_fsdp_step_takes_its_closed_form():
    """In gathers: a layer takes 1 forwards, and backwards 2 by unicast or 4/3 by multicast."""
    results = run(Experiment("job", STAR, (), "model", job="fsdp:layers=8,compute=0", size="8M"))
    gather_s = alone_s("allgather", "multicast", size="8M")
    assert results["best unicast"].completion_s == pytest.approx(24 * gather_s, rel=0.03)
    assert results["multicast"].completion_s == pytest.approx((10 + 28 / 3) * gather_s, rel=0.03)


def test_a_second_micro_batch_hides_communication():
    def step(batches):
        spec = f"moe-decode:layers=3,micro_batches={batches}"
        return run(Experiment("job", STAR, "multicast", "model", job=spec, tokens=8)).jobs[0]

    one, two = step(1), step(2)
    assert two.exposed_s < one.exposed_s / 2
    assert two.tokens_per_s == pytest.approx(4 * 8 / two.completion_s)


def test_each_layer_replays_its_own_layer_of_a_trace():
    experiment = Experiment("job", STAR, job="moe-prefill:layers=2", trace="granite", tokens=4)
    tasks = PreparedJobs(experiment).graph.jobs[0].tasks
    assert [task.layer for task in tasks if task.op == "moe-dispatch"] == [0, 0, 8, 8]
