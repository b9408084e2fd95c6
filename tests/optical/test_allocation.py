from collections import Counter
from itertools import permutations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bierlab.collectives.schedule import multicast
from bierlab.optical.allocation import by_demand, demand_of
from bierlab.optical.circuits import circuits_of, connected
from bierlab.topology.builder import Builder
from bierlab.topology.checks import check
from bierlab.topology.load import load_topology


def hybrid(planes):
    """Three racks of two hosts, on a packet spine and on optical switches."""
    net = Builder()
    spine, racks = net.switch("spine"), [net.switch(name) for name in "abc"]
    for rack in racks:
        net.hosts_on(rack, 2)
        net.link(rack, spine)
    for plane in range(planes):
        net.ocs(f"ocs{plane}", racks)
    return net.build("hybrid")


def test_a_multicast_write_counts_once_for_each_rack():
    write = multicast(sender=0, source=0, length=100, receivers=[[1, 2, 3, 4]], addresses=0)
    demand = demand_of(write, hybrid(1))
    assert {pair: size for pair, size in demand.items() if size} == {
        ("a", "b"): 100,
        ("a", "c"): 100,
    }


def test_each_circuit_goes_to_the_pair_with_most_demand_for_each_that_it_has():
    wired = by_demand(hybrid(4), {("a", "b"): 90, ("a", "c"): 28})
    held = Counter((link.a.node, link.b.node) for link in circuits_of(wired))
    assert (held["a", "b"], held["a", "c"]) == (3, 1)


@given(st.integers(2, 9), st.integers(1, 4), st.integers(0, 1000))
def test_without_a_packet_fabric_every_port_is_used_and_every_host_reached(nodes, planes, seed):
    topology = load_topology(f"optical:nodes={nodes},planes={planes}")
    pairs = list(permutations([f"n{i + 1}" for i in range(nodes)], 2))
    sizes = np.random.default_rng(seed).integers(0, 4, len(pairs)) ** 4
    wired = by_demand(topology, dict(zip(pairs, sizes.tolist(), strict=True)))
    check(wired)
    assert connected(wired)
    assert len(circuits_of(wired)) == nodes * planes
