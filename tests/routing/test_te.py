import pytest

from bierlab.errors import BadInput
from bierlab.routing.domains import TE
from bierlab.routing.te import TeBits
from bierlab.topology.load import load_topology
from support.fabric import Fabric, bier


def test_a_tree_shares_links_where_shortest_paths_would_not():
    te = TeBits(load_topology("torus:dims=7"))
    (bits,) = te.bitstrings("h1", ["h4", "h5"]).values()
    assert len(te.names(0, bits)) == 2 + 4  # shortest paths go both ways round, over 6 links


def test_a_tree_avoids_links_that_are_named_or_down():
    fabric = Fabric(load_topology("leaf-spine:leaves=2,hosts=1,spines=3"))
    fabric.controller.set_link(fabric.link("l1", "s1"), up=False)
    (bits,) = fabric.controller.te_bitstrings("h1", ["h2"], [fabric.link("s2", "l2")]).values()
    crossings = fabric.send("h1", bier(bits, sub_domain=TE))
    assert [crossing.dst for crossing in crossings] == ["l1", "s3", "l2", "h2"]


def test_hosts_that_do_not_fit_beside_the_links_take_more_sets():
    fabric = Fabric(load_topology("leaf-spine:leaves=5,hosts=52,spines=2"), port_blocks=2)
    receivers = ["h2", "h246", "h247", "h260"]
    trees = fabric.controller.te_bitstrings("h1", receivers)
    assert list(trees) == [0, 1]
    frames = [bier(bits, sub_domain=TE, si=si) for si, bits in trees.items()]
    assert fabric.receivers("h1", *frames) == receivers


def test_a_tree_that_cannot_exist_is_refused():
    topology = load_topology("rfc8279")
    with pytest.raises(BadInput, match="no cables lead from A to h1"):
        TeBits(topology).bitstrings("h4", ["h1"], avoid=topology.links)
    with pytest.raises(BadInput, match="at most 192 links"):
        TeBits(load_topology("fat-tree:k=8")).bitstrings("h1", ["h2"])
