"""Whole runs through the P4 program in virtual time."""

import pytest

from bierlab.experiment.runner import run
from support.runs import LEAF_SPINE, OPS, simulate, small

MIB = 1 << 20


@pytest.mark.parametrize("loss", ["0", "1%", "5%"])
@pytest.mark.parametrize("op", OPS)
def test_every_operation_is_exact(op, loss):
    results = run(small(op, loss=loss)).results
    assert [result.wrong for result in results] == [0] * len(results)
    assert all(result.completion_s >= result.bound_s > 0 for result in results)
    assert any(result.retransmitted_bytes for result in results) == (loss != "0")


@pytest.fixture(scope="module")
def allgather():
    return simulate("allgather", topo=LEAF_SPINE, size="4M")


def test_multicast_allgather_puts_its_payload_once_on_each_link_of_each_tree(allgather):
    tree_links = 16 + 4
    assert 1 < allgather["multicast"].wire_bytes / (4 * MIB * tree_links) < 1.1
    assert 1.8 < allgather["ring"].wire_bytes / allgather["multicast"].wire_bytes < 1.9


def test_multicast_and_ring_allgather_are_within_a_tenth_of_the_bound(allgather):
    for algo in "multicast", "ring":
        assert allgather[algo].bound_s == pytest.approx(15 / 16 * 4 * MIB * 8 / 100e9)
        assert allgather[algo].completion_s < 1.1 * allgather[algo].bound_s


def test_direct_allgather_takes_what_the_uplinks_need(allgather):
    uplink_s = 4 * 12 * (MIB / 4) * 8 / 100e9
    assert 1 < allgather["direct"].completion_s / uplink_s < 1.1


def test_nothing_is_dropped_or_resent_on_clean_links(allgather):
    assert {(r.queue_drops, r.retransmitted_bytes) for r in allgather.results} == {(0, 0)}


@pytest.mark.parametrize(("spines", "slack"), [(1, 1.1), (2, 1.15)])
@pytest.mark.parametrize("op", ["allgather", "broadcast", "moe-dispatch"])
def test_multicast_stays_near_the_bound(op, spines, slack):
    (result,) = simulate(op, topo=f"leaf-spine:spines={spines}", algo="multicast").results
    assert result.completion_s < slack * result.bound_s
    assert (result.wrong, result.retransmitted_bytes) == (0, 0)


@pytest.mark.parametrize("chains", [1, 3, 4])
def test_chains_take_turns_and_still_fill_the_links(chains):
    (result,) = simulate("allgather", algo="multicast", size="8M", chains=chains).results
    assert (result.wrong, result.retransmitted_bytes) == (0, 0)
    assert result.completion_s < 1.35 * result.bound_s


def test_a_seed_replays_its_run():
    first, again, other = (run(small("allgather", loss="5%", seed=seed)) for seed in (1, 1, 2))
    assert first == again
    assert first.results != other.results


def test_300_hosts_in_two_sets_are_reached():
    topo = "leaf-spine:leaves=10,hosts=30,spines=2"
    (result,) = simulate("broadcast", topo=topo, algo="multicast", size="16K").results
    assert (result.ranks, result.wrong) == (300, 0)
