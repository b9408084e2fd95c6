import pytest

from bierlab.backends.model.encodings import encodings
from bierlab.collectives.schedule import multicast, unicast
from bierlab.control.wanted import wanted
from bierlab.experiment.runner import run
from bierlab.experiment.spec import Experiment
from bierlab.routing.domains import DATA
from bierlab.routing.routing import Routing
from bierlab.topology.load import load_topology
from bierlab.transport.routed import routed

BIER_HEADERS, GROUP_HEADERS = 14 + 44 + 20 + 8 + 60, 14 + 20 + 8 + 28


def trees_of(spec):
    return Routing(load_topology(spec).with_defaults(1e9, 0, 0))


def to(receivers, sender=0):
    return multicast(sender=sender, source=0, length=1000, receivers=receivers, addresses=0)


def test_receivers_in_three_sets_take_three_bitstrings_or_one_list():
    costs = encodings(to([300, 600, 900]), trees_of("leaf-spine:leaves=4,hosts=256,spines=1"))
    assert {name: list(figures.values()) for name, figures in costs.items()} == {
        "bitstring": [3, 3 * BIER_HEADERS, 3 * 4 * (1000 + BIER_HEADERS), 4],
        "id list": [1, BIER_HEADERS, 8 * (1000 + BIER_HEADERS), 4],
        "per group": [1, GROUP_HEADERS, 8 * (1000 + GROUP_HEADERS), 1],
    }


def test_forty_neighbours_take_one_bitstring_or_three_lists():
    costs = encodings(to(range(1, 41)), trees_of("single-switch:hosts=41"))
    assert [figures["frames"] for figures in costs.values()] == [1, 3, 1]


def test_each_distinct_set_is_an_entry_in_the_switches_that_it_crosses():
    trees = trees_of("leaf-spine:leaves=3,hosts=3,spines=1")
    writes = to([[1, 2], [2, 1], [1, 3], [3, 6], [7, 8]], sender=[0, 0, 0, 0, 6])
    assert encodings(writes, trees)["per group"]["switch_entries"] == 3


def test_an_allgather_is_one_group():
    (result,) = run(Experiment("allgather", backend="model", algo="multicast")).results
    assert result.details["encodings"]["per group"]["switch_entries"] == 1


@pytest.mark.parametrize("spec", ["fat-tree:k=4", "leaf-spine:leaves=10,hosts=30,spines=2"])
def test_bier_entries_are_those_that_the_controller_writes(spec):
    trees = trees_of(spec)
    tables = wanted(trees.topology, frozenset(), 1, by_hops=False).tables.values()
    written = max(
        sum(getattr(entry, "table", "") == "bift" and entry.key[0] == DATA for entry in t.values())
        for t in tables
    )
    assert encodings(to([1, 2]), trees)["bitstring"]["switch_entries"] == written


def test_unicast_has_no_encoding():
    write = unicast(sender=0, source=0, length=1000, receiver=1, address=0)
    assert encodings(write, trees_of("single-switch:hosts=2")) == {}


def test_routes_that_are_known_give_the_same_figures():
    routing, writes = trees_of("torus:dims=3x3"), to([1, 2, 4, 8])
    assert encodings(writes, routing, routed(writes, routing).choice) == encodings(writes, routing)
