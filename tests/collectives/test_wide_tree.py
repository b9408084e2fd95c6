"""The unicast baseline for small broadcasts, against closed forms."""

import numpy as np
import pytest

from bierlab import Experiment, run
from bierlab.collectives.operations.copying import Broadcast
from bierlab.collectives.registry import Fabric, find
from bierlab.topology.load import load_topology
from bierlab.wire.frames import HEADER_BYTES

RATE_BPS, DELAY_S = 400e9, 1e-6


def children(hosts, size_bytes):
    topology = load_topology(f"single-switch:hosts={hosts}").with_defaults(RATE_BPS, DELAY_S, 0)
    schedule = find("broadcast", "wide-tree")(Broadcast(hosts, size_bytes), Fabric(topology))
    assert sorted(schedule.receiver) == list(range(1, hosts))
    return int(np.bincount(schedule.sender).max())


@pytest.mark.parametrize("hosts", [2, 3, 4, 5, 13, 14, 64])
def test_the_tree_narrows_from_a_star_as_the_message_grows(hosts):
    widths = [children(hosts, 16 << 2 * power) for power in range(12)]
    assert widths == sorted(widths, reverse=True)
    assert (widths[0], widths[-1]) == (hosts - 1, min(3, hosts - 1))


def test_a_small_broadcast_takes_one_latency_and_the_roots_copies():
    options = {"size": 1024, "link_rate": RATE_BPS, "link_delay": DELAY_S}
    results = run(Experiment("broadcast", "leaf-spine", "multicast,wide-tree", "sim", **options))
    by_multicast, by_tree = (each.completion_s for each in results.results)
    frame_s = (1024 + HEADER_BYTES) * 8 / RATE_BPS
    assert results.exact
    assert by_tree == pytest.approx(4 * DELAY_S + (15 + 3) * frame_s, rel=0.02)
    assert by_tree < 1.1 * by_multicast


@pytest.mark.parametrize("size", ["8K", "32K"])
def test_it_beats_the_binary_tree_where_latency_counts(size):
    options = {"size": size, "link_rate": RATE_BPS}
    results = run(Experiment("broadcast", "fat-tree:k=6", "wide-tree,tree", "model", **options))
    wide, binary = (each.completion_s for each in results.results)
    assert wide < 0.8 * binary


@pytest.mark.filterwarnings("error")
def test_it_runs_where_no_circuit_stands_yet():
    assert run(Experiment("broadcast", "optical", "wide-tree", "sim", "8K")).exact
