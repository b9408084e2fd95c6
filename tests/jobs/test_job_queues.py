"""Under `planned`, ranks that start apart fill no queue."""

import pytest

from bierlab import Experiment, Job, Task, run
from bierlab.transport.rate.choosing import scheme_for

FAT_TREE = "fat-tree:k=4"
STAGED = [("allgather", "doubling"), ("reducescatter", "halving")]


def played(tasks, topo=FAT_TREE, backend="sim", **options):
    results = run(Experiment("job", topo, backend=backend, job=Job("j", tasks), **options))
    assert results.exact
    return results


@pytest.mark.parametrize(("op", "algo"), STAGED)
def test_a_straggler_delays_stages_by_its_lateness_and_no_more(op, algo):
    late = Task("late", compute=[0] * 5 + [100e-6] + [0] * 10)
    (result,) = played([late, Task("all", ["late"], op=op, algo=algo, size="4M")]).results
    (alone,) = run(Experiment(op, FAT_TREE, algo, "model", "4M")).results
    assert result.queue_drops == 0
    assert result.completion_s == pytest.approx(100e-6 + alone.completion_s, rel=0.01)


def test_stages_keep_to_the_plan_when_some_ranks_are_ready_before_it_expects():
    """On NVLink such a queue fills in 3 µs, which is less than a round trip."""
    some = [f"h{rank + 1}" for rank in (2, 7, 15, 1, 4, 5, 0, 8)]
    tasks = [
        Task("a", op="reducescatter", algo="halving", size="4M"),
        Task("b", [], some, op="reducescatter", algo="halving", size="11M"),
        Task("c", ["b"], op="allreduce", algo="rabenseifner", size="12M"),
    ]
    (sim,) = played(tasks, "h800:servers=2", queue="512K").results
    (model,) = played(tasks, "h800:servers=2", "model").results
    assert sim.queue_drops == 0
    assert sim.completion_s == pytest.approx(model.completion_s, rel=0.02)


@pytest.mark.parametrize(("size", "warns"), [("128K", True), ("16M", False)])
def test_the_model_says_when_the_queues_that_it_lacks_may_matter(size, warns):
    tasks = [Task(name, op="allreduce", algo="rabenseifner", size=size) for name in "ab"]
    notes = played(tasks, backend="model").notes
    assert any("may end j too soon" in note for note in notes) == warns


def test_the_result_says_when_queues_dropped_frames():
    tasks = [Task(name, op="alltoall", algo="direct", size="1M") for name in "abc"]
    assert not any("dropped" in note for note in played(tasks).notes)
    results = played(tasks, queue="16K")
    drops = results.results[0].queue_drops
    assert drops and any(f"dropped {drops:,} frames" in note for note in results.notes)


@pytest.mark.parametrize(("queue", "depth_bytes"), [(None, 1 << 20), ("512K", 512 << 10)])
def test_a_link_of_twice_400g_has_twice_the_queue_unless_one_is_given(queue, depth_bytes):
    queues = scheme_for("planned", queue=queue).queues
    assert [queues.at(bps, 0).depth_bytes for bps in (1e9, 800e9)] == [512 << 10, depth_bytes]


def test_nvlink_holds_what_a_late_pipeline_sends_beyond_its_mean_rate():
    def late(name, at_us):
        return Task(name, compute=[at_us.get(rank, 0) * 1e-6 for rank in range(16)])

    tasks = [
        late("a", {11: 67}),
        Task("b", ["a"], op="broadcast", algo="forest", size="4M"),
        late("c", {7: 77}),
        Task("d", ["c"], op="reducescatter", algo="multicast", size="4M"),
    ]
    assert played(tasks, "h800:servers=2", queue="512K").results[0].queue_drops
    assert not played(tasks, "h800:servers=2").results[0].queue_drops


def test_ranks_that_wait_for_a_straggler_leave_the_links_to_others():
    gather = Task("gather", op="allgather", algo="ring", size="2M")
    late = Task("late", compute=[1e-3] + [0] * 15)
    tasks = [gather, late, Task("sum", ["late"], op="allreduce", algo="ring", size="2M")]
    alone, beside = (played(own).jobs[0]["gather"] for own in (tasks[:1], tasks))
    assert beside.end_s == pytest.approx(alone.end_s, rel=0.01)


def test_pipelines_of_one_frame_do_not_hold_each_other_up():
    tasks = [Task(str(n), op="broadcast", algo="chain", size="4K") for n in range(8)]
    one, eight = (played(own).jobs[0].completion_s for own in (tasks[:1], tasks))
    assert eight == pytest.approx(one, rel=0.1)
