"""Each receiver gets exactly one copy, with only its own bit, and nobody else any."""

import random

import pytest
from scapy.layers.l2 import Ether

from bierlab.routing.domains import TE
from bierlab.routing.routes import Routes
from bierlab.wire.bier import BIER, bfr_ids
from support.fabric import bier, random_topology


@pytest.mark.parametrize("seed", range(3))
def test_random_receivers_on_random_graphs_are_reached_by_the_predicted_tree(fabric_of, seed):
    topology, rng = random_topology(seed, switches=6), random.Random(seed)
    fabric, routes = fabric_of(topology, port_blocks=4), Routes(topology)
    for _ in range(8):
        source, entropy = rng.choice(topology.hosts), rng.randrange(1 << 20)
        hosts = rng.sample(topology.hosts, rng.randint(1, 12))
        (frame,) = fabric.frames_to([host.name for host in hosts], entropy=entropy)
        paths = routes.paths(source.bfr_id - 1, [host.bfr_id - 1 for host in hosts], entropy)
        arcs = [topology.arcs[arc] for arc in set(paths.ravel()) - {-1}]
        crossed = sorted((src, dst) for src, dst, _ in fabric.send(source.name, frame))
        assert crossed == sorted((arc.src.node, arc.dst.node) for arc in arcs)
    assert fabric.new_drops() == {}


@pytest.mark.parametrize("ports", [8, 13, 64])
def test_a_switch_serves_any_set_of_its_ports(fabric_of, ports):
    fabric, rng = fabric_of(f"single-switch:hosts={ports}", port_blocks=8), random.Random(ports)
    names = [host.name for host in fabric.topology.hosts]
    for receivers in [names, names[-1:], *(rng.sample(names, size) for size in (1, 2, 2, 3, 7))]:
        assert fabric.receivers("h1", *fabric.frames_to(receivers)) == sorted(receivers)


def test_three_lengths_and_two_sets_work_at_once(fabric_of):
    fabric = fabric_of("leaf-spine:leaves=5,hosts=60,spines=1", port_blocks=3)
    ids = [1, 27, 64, 65, 128, 129, 235, 256, 257, 300]
    for bsl in (64, 128, 256):
        arrivals = fabric.deliveries("h2", *fabric.frames_to([f"h{i}" for i in ids], bsl))
        headers = [(name, Ether(frame)[BIER]) for name, frame in arrivals]
        named = [(name, bfr_ids(h.bitstring, h.bift_id & 0xFF, bsl)) for name, h in headers]
        assert named == sorted((f"h{i}", [i]) for i in ids)


def test_the_controllers_bier_te_trees_reach_exactly_their_receivers(fabric_of):
    topology, rng = random_topology(5, switches=6), random.Random(5)
    fabric, names = fabric_of(topology, port_blocks=4), [host.name for host in topology.hosts]
    for _ in range(6):
        source, receivers = rng.choice(names), rng.sample(names, rng.randint(1, 12))
        (bits,) = fabric.controller.te_bitstrings(source, receivers).values()
        assert fabric.receivers(source, bier(bits, sub_domain=TE)) == sorted(receivers)


def test_a_tunnel_delivers_what_the_cut_link_would_have(fabric_of):
    fabric = fabric_of("leaf-spine:leaves=3,hosts=1,spines=2")
    frames = [*fabric.frames_to(["h2", "h3"]), *fabric.frames_to(["h2", "h3"], bsl=64)]
    intact = fabric.deliveries("h1", *frames)
    for link in (fabric.link("l1", "s1"), fabric.link("s1", "l2")):
        fabric.cut(link)
        assert fabric.deliveries("h1", *frames) != intact
        fabric.controller.fail_over(link)
        assert fabric.deliveries("h1", *frames) == intact
        fabric.mend(link)
        fabric.controller.set_link(link, up=True)
