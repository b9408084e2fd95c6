"""The quick sketches of routes say what whole walks say, and change no choice."""

import numpy as np
import pytest

from bierlab.routing import atlas, settling, sketches
from bierlab.routing.offers import Traffic, add_routes, new_offer
from bierlab.routing.routing import Routing
from bierlab.routing.walk import new_walk
from bierlab.topology.load import load_topology
from support.graphs import mixed_fabric

FABRICS = [mixed_fabric(1), mixed_fabric(2), "hyperx:dims=2x3,hosts=2", "topoopt:nodes=5"]


def routing_of(fabric):
    topology = load_topology(fabric) if isinstance(fabric, str) else fabric
    return Routing(topology.with_defaults(100e9, 1e-6, 0))


def random_traffic(routing, writes):
    rng, hosts = np.random.default_rng(writes), routing.arcs.hosts
    ranks = [rng.permutation(hosts)[: rng.integers(2, hosts + 1)] for _ in range(writes)]
    sums = (rng.random(writes) < 0.3) & routing.topology.two_way
    return Traffic(
        stage=np.zeros(writes, np.int64),
        sender=np.array([each[0] for each in ranks]),
        chunks=rng.integers(3, 200, writes),
        frame_bytes=np.where(sums, 150.0, rng.choice([4246.0, 4246.0, 900.0], writes)),
        reply_bytes=4246.0 * sums,
        first_row=np.cumsum([0, *(len(each) - 1 for each in ranks)]),
        receiver=np.concatenate([np.sort(each[1:]) for each in ranks]),
    )


def arcs_at(listing, place):
    return listing.arc[listing.end[place] : listing.end[place + 1]].tolist()


@pytest.mark.parametrize("cells", [0, 1 << 20])
@pytest.mark.parametrize("fabric", FABRICS)
def test_a_sketch_has_the_arcs_and_the_latency_of_a_walk(fabric, cells, monkeypatch):
    monkeypatch.setattr(atlas, "_MOST_CELLS", cells)
    routing = routing_of(fabric)
    arcs, routes, traffic = routing.arcs, len(routing.tables.retraced), random_traffic(routing, 20)
    easel = sketches.new_easel(routing, traffic)
    sketches.set_terms(easel, 1e-3, 4.0)
    drawn = easel.sketches
    for write in range(20):
        offer, count = new_offer(arcs, routes), 1
        offered = add_routes(arcs, routing.tables, new_walk(arcs), traffic, offer, write, 0)
        sketches.begin(easel, write, 1)
        for route in range(routes):
            count = sketches.sketch(easel, count, route)
        assert drawn.route[1:count].tolist() == offer.route[:offered].tolist() != []
        assert drawn.latency_s[1:count].tolist() == offer.latency_s[:offered].tolist()
        for place in range(offered):
            both = arcs_at(drawn, 0) + arcs_at(drawn, place + 1)
            assert sorted(both) == sorted(arcs_at(offer, place))


def settled(routing, traffic):
    """In Python, which heeds a patched constant."""
    writes = np.arange(len(traffic.sender))
    pieces = settling.Pieces(np.zeros(2 * len(writes), np.int64), 2 * writes, 0 * writes + 2)
    desk = settling.new_desk(routing, traffic, pieces, rounds=3, stride=5)
    settling.settle(desk, writes, np.array([0, len(writes)]))
    return pieces.route.tolist()


@pytest.mark.parametrize("fabric", FABRICS)
def test_sketches_choose_what_whole_walks_choose(fabric, monkeypatch):
    routing = routing_of(fabric)
    traffic = random_traffic(routing, 8)
    by_sketches = settled(routing, traffic)
    monkeypatch.setattr(settling, "_ROUNDING", np.inf)
    assert settled(routing, traffic) == by_sketches
    assert len(set(by_sketches)) > 1
