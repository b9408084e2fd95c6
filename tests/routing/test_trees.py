"""The switches take a tree's frames over the links that were planned for them."""

from pathlib import Path

import pytest

from bierlab import Experiment, run
from bierlab.optical.circuits import adding, parse_circuit
from bierlab.topology.load import load_topology

MIXNET = Path(__file__).parents[2] / "examples" / "mixnet.yaml"


@pytest.mark.parametrize("op", ["broadcast", "allgather"])
def test_a_sender_climbs_the_two_way_part_of_a_tree_that_has_one_way_circuits(op):
    cables = load_topology(MIXNET)
    ring = [parse_circuit(cables, f"n{node}:3>n{node % 8 + 1}:3") for node in range(1, 9)]
    model, sim = (
        run(Experiment(op, adding(cables, ring), "multicast", backend, "2M")).results[0]
        for backend in ("model", "sim")
    )
    planned, sent = ([link.wire_bytes for link in each.links] for each in (model, sim))
    assert sent == pytest.approx(planned, abs=0.02 * max(planned))
