"""Schedules, carried out step by step in plain NumPy, with no transport and no switch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bierlab.collectives.bounds import cut_bound_s
from bierlab.collectives.operations.copying import AllGather, AllToAll, Broadcast
from bierlab.collectives.operations.dispatch import Dispatch
from bierlab.collectives.registry import Fabric, algorithms
from bierlab.collectives.schedule import unicast
from bierlab.collectives.workload import Workload
from bierlab.errors import BadInput
from bierlab.experiment.cases import cases
from bierlab.experiment.spec import Experiment
from bierlab.topology.load import load_topology
from support.runs import OPS


def carried_out(collective, schedule, dataset):
    ends = [region.address + len(region.data) for region in dataset.inputs]
    size = max(schedule.extent(collective.ranks).max(), *ends)
    memory = np.zeros((collective.ranks, size), np.uint8)
    for rank, address, data, _ in dataset.inputs:
        memory[rank, address : address + len(data)] = data
    for step in sorted({*schedule.step.tolist(), *collective.computations()}):
        if compute := collective.computations().get(step):
            compute(dataset, memory)
        before = memory.copy()
        for row in np.flatnonzero(schedule.step[schedule.write] == step):
            write = schedule.write[row]
            near = schedule.sender[write], schedule.source[write]
            far = schedule.receiver[row], schedule.address[row]
            (sender, source), (receiver, address) = (
                (far, near) if schedule.pull[write] else (near, far)
            )
            payload = before[sender, source:][: schedule.length[write]]
            target = memory[receiver, address:][: len(payload)]
            if schedule.add[write]:
                target.view(collective.lane)[:] += payload.view(collective.lane)
            else:
                target[:] = payload
    return memory


def workload(rows, experts, token_bytes=8):
    ids = np.array(rows, np.int32)
    return Workload("test", experts, token_bytes, token_bytes, ids, np.ones(ids.shape, np.float32))


def schedule_of(collective, name, topo):
    return algorithms(collective.op)[name](collective, Fabric(load_topology(topo)))


def sent_bytes(schedule, rank):
    """By step, not counting copies within the rank."""
    rows = (schedule.sender[schedule.write] == rank) & (schedule.receiver != rank)
    write = schedule.write[rows]
    return np.bincount(schedule.step[write], schedule.length[write]).astype(int).tolist()


@pytest.mark.parametrize("op", OPS)
@given(leaves=st.integers(1, 4), hosts=st.integers(2, 4), seed=st.integers(0, 99))
def test_every_algorithm_gives_the_right_answer(op, leaves, hosts, seed):
    routed = {"tokens": 3, "experts": 2 + seed, "top_k": 2 + seed % 5, "token_bytes": 16}
    options = (
        routed if op.startswith("moe") else {"size": 4 * seed + (8 if op == "allreduce" else 256)}
    )
    options |= {"dtype": "float32"} if op in ("allreduce", "fsdp") and seed % 2 else {}
    options |= {"groups": leaves} if op == "allgather" and seed % 2 else {}
    topology = load_topology(f"leaf-spine:leaves={leaves},hosts={hosts}")
    for case in cases(Experiment(op, seed=seed, **options), topology)[0]:
        collective, name, schedule = case.collective, case.algo, case.schedule
        dataset = collective.dataset(np.random.default_rng(seed))
        assert collective.check(dataset, carried_out(collective, schedule, dataset)).wrong == 0, (
            name
        )


@pytest.mark.parametrize("topo", ["torus:dims=3x4", "rail-only:servers=3,gpus=3", "topoopt"])
@pytest.mark.parametrize("op", ["allgather", "broadcast", "moe-dispatch"])
def test_hosts_that_forward_copy_rightly(op, topo):
    assert_right_by_hops(op, topo)


@pytest.mark.parametrize("topo", ["torus:dims=3x4", "rail-only:servers=3,gpus=3"])
@pytest.mark.parametrize("op", ["reducescatter", "allreduce", "fsdp", "moe"])
def test_hosts_that_forward_add_rightly(op, topo):
    assert_right_by_hops(op, topo)


def assert_right_by_hops(op, topo):
    routed = {"tokens": 2, "experts": 30, "top_k": 4, "token_bytes": 5000}
    options = routed if op.startswith("moe") else {"size": 120_001}
    ((case,), _) = cases(Experiment(op, algo="hop-by-hop", **options), load_topology(topo))
    schedule, dataset = case.schedule, case.collective.dataset(np.random.default_rng(0))
    assert len(schedule.receiver) == len(schedule) and not schedule.pull.any()
    memory = carried_out(case.collective, schedule, dataset)
    assert case.collective.check(dataset, memory).wrong == 0


RAILS = "rail-only:servers=3,gpus=3", "multi-plane:servers=3", "photonic-rails:servers=3"


@pytest.mark.parametrize("topo", RAILS)
@pytest.mark.parametrize("op", ["moe-dispatch", "moe"])
def test_relays_on_rails_send_one_copy_to_each_server(op, topo):
    topology = load_topology(topo)
    gpus = len(topology.hosts) // 3
    options = {"tokens": 5, "experts": 30, "top_k": 4, "token_bytes": 16}
    for case in cases(Experiment(op, algo="per-leaf,per-server", **options), topology)[0]:
        collective, schedule = case.collective, case.schedule
        dataset = collective.dataset(np.random.default_rng(0))
        assert collective.check(dataset, carried_out(collective, schedule, dataset)).wrong == 0
        between = schedule.sender // gpus != schedule.receiver // gpus
        dispatch = getattr(collective, "dispatch", collective)
        copies = dispatch.crossing(np.arange(3 * gpus) // gpus)[0].sum() // 16
        assert between.sum() == copies * (2 if op == "moe" else 1)
        if case.algo == "per-server":
            assert not ((schedule.sender - schedule.receiver) % gpus)[between].any()


@pytest.mark.parametrize("topo", ["leaf-spine", "leaf-spine:hosts=1,spines=2", "torus", "optical"])
def test_a_fabric_without_rails_has_no_relay_on_them(topo):
    found, skipped = cases(Experiment("moe-dispatch", tokens=1), load_topology(topo))
    assert "per-server" not in {*skipped, *(case.algo for case in found)}


def test_the_check_counts_each_byte_that_differs():
    op = AllGather(4, 64)
    dataset = op.dataset(np.random.default_rng(0))
    memory = carried_out(op, schedule_of(op, "ring", "single-switch:hosts=4"), dataset)
    memory[1, 40:43] ^= 1
    assert op.check(dataset, memory).wrong == 3
    assert op.check(dataset, memory[:, :60]).wrong == 3 + 4 * 4


def test_dispatch_packs_by_source_rank_then_token_with_each_token_once():
    op = Dispatch(2, workload([[3, 2], [0, -1], [1, 2], [-1, -1], [3, 0]], experts=4))
    dataset = op.dataset(np.random.default_rng(0))
    tokens = np.concatenate([region.data for region in dataset.inputs]).reshape(5, 8)
    memory = carried_out(op, schedule_of(op, "multicast", "single-switch:hosts=2"), dataset)
    assert (memory[0, op.output_address :][:24] == tokens[[1, 2, 4]].ravel()).all()
    assert (memory[1, op.output_address :][:24] == tokens[[0, 2, 4]].ravel()).all()
    assert dataset.announcement.view(">u4").tolist() == [[2, 2], [1, 1]]


def test_tokens_cross_between_servers_as_often_as_the_closed_forms_say():
    """256 experts on 4 servers, uniform top-8: 6 times by expert, 2.711 times by server."""
    ids = np.random.default_rng(1).random((20_000, 256)).argsort()[:, :8]
    op = Dispatch(4, workload(ids, 256))
    for name, crossings in ("per-expert", 6), ("per-rank", 2.711):
        schedule = schedule_of(op, name, "single-switch:hosts=4")
        sent = sum(sum(sent_bytes(schedule, rank)) for rank in range(4))
        assert sent / 8 / len(ids) == pytest.approx(crossings, rel=0.01)


def test_steps_have_their_textbook_sizes():
    found = cases(Experiment("allreduce", size=1280), load_topology("single-switch:hosts=8"))[0]
    sizes = {case.algo: sent_bytes(case.schedule, 3) for case in found}
    assert sizes["rabenseifner"] == [640, 320, 160, 160, 320, 640]
    assert sizes["ring"] == [160] * 14
    op = AllToAll(8, 1280)
    assert sent_bytes(schedule_of(op, "bruck", "single-switch:hosts=8"), 3) == [640] * 3
    assert sent_bytes(schedule_of(op, "pairwise", "single-switch:hosts=8"), 3) == [160] * 7


def test_a_schedule_has_no_more_steps_than_a_frame_can_name():
    with pytest.raises(ValueError, match="65,536 steps"):
        unicast(step=1 << 16, sender=0, source=0, length=1, receiver=1, address=0).check(2)


def test_an_unsuited_algorithm_is_left_out_unless_it_is_named():
    topology = load_topology("single-switch:hosts=6")
    assert list(cases(Experiment("allgather"), topology)[1]) == ["doubling"]
    with pytest.raises(BadInput, match="power of two"):
        cases(Experiment("allgather", algo="doubling"), topology)


@pytest.mark.parametrize(
    ("collective", "topo", "bytes_on_the_tightest_link"),
    [
        (AllGather(16, 1600 * 4), "leaf-spine", 1500 * 4),
        (Broadcast(16, 999), "leaf-spine", 999),
        (AllToAll(16, 64 * 16), "leaf-spine", 4 * 12 * 64),
        (AllToAll(16, 64 * 16), "leaf-spine:spines=2", 4 * 12 * 64 / 2),
        (AllToAll(16, 64 * 16), "fat-tree:k=4", 15 * 64),
        (AllGather(8, 8 * 64), "rail-only:servers=2,gpus=4", 64),
    ],
)
def test_the_cut_bound_matches_closed_forms(collective, topo, bytes_on_the_tightest_link):
    topology = load_topology(topo).with_defaults(8.0, 0, 0)
    assert cut_bound_s(collective, topology) == pytest.approx(bytes_on_the_tightest_link)
