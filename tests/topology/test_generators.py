from collections import Counter
from itertools import combinations
from math import gcd
from pathlib import Path

import networkx as nx
import pytest

from bierlab.errors import BadInput
from bierlab.topology.catalogue import list_topologies
from bierlab.topology.load import load_topology
from bierlab.topology.summary import summarise

WHEEL = Path(__file__).parents[2] / "examples" / "wheel_topology.py"


def fabric(topology):
    """The directed graph that carries data between switches."""
    graph = nx.MultiDiGraph(
        (a.src.node, a.dst.node) for a in topology.arcs if not a.link.management
    )
    graph.remove_nodes_from(host.name for host in topology.hosts)
    return graph


def formulas():
    """Hosts, switches, links between switches, and the diameter between hosts' switches."""
    yield "single-switch:hosts=5", 5, 1, 0, 0
    for a, h, s in [(4, 4, 1), (3, 2, 5)]:
        yield f"leaf-spine:leaves={a},hosts={h},spines={s}", a * h, a + s, a * s, 2
    for k in (2, 4, 6):
        yield f"fat-tree:k={k}", k**3 // 4, 5 * k**2 // 4, k**3 // 2, 4
    yield "fat-tree:hosts=188", 188, 38 + 40 + 25, 38 * 5 + 40 * 5, 4
    yield "full-mesh:nodes=7", 7, 7, 7 * 6 // 2, 1
    yield "torus:dims=9", 9, 9, 9, 4
    yield "torus:dims=3x4x5", 60, 60, 3 * 60, 1 + 2 + 2
    yield "torus:dims=2x2x2", 8, 8, 12, 3
    yield "hyperx:dims=2x3x4,hosts=2", 48, 24, 24 * (1 + 2 + 3) // 2, 3
    for a, p, h in [(2, 1, 1), (4, 2, 2), (3, 1, 2)]:
        g = a * h + 1
        links = g * a * (a - 1) // 2 + g * (g - 1) // 2
        yield f"dragonfly:routers={a},hosts={p},globals={h}", g * a * p, g * a, links, 3
    for q, delta in [(3, -1), (5, 1), (7, -1)]:
        yield f"slim-fly:q={q}", 2 * q * q, 2 * q * q, q * q * (3 * q - delta) // 2, 2
    yield "rail-only:servers=3,gpus=4", 12, 12 + 3 + 4, 2 * 12, 4
    yield "rail-optimised:servers=3,gpus=4,spines=2", 12, 12 + 3 + 4 + 2, 2 * 12 + 4 * 2, 4
    yield "multi-plane:k=4,planes=3", 24, 24 + 8 + 3 * (4 + 2), 3 * 24, 6
    yield "photonic-rails:servers=6,gpus=2", 12, 12 + 6 + 1, 2 * 12, 3 + 2
    for r in (2, 4, 6):
        n = (r + 1) ** 2
        yield f"railx:rails={r}", n, n + 1, 2 * r * n, 2
        yield f"railx:rails={r},wiring=torus", n, n + 1, 2 * r * n, r
    yield "topoopt:nodes=9,rings=1", 9, 10, 9, 8
    yield "topoopt:nodes=25,rings=2", 25, 26, 50, 8
    yield "rfc8279", 4, 6, 5, 3
    yield "rfc9262", 4, 6, 6, 4
    yield f"{WHEEL}:spokes=7", 7, 8, 14, 2


@pytest.mark.parametrize(("spec", "hosts", "switches", "links", "diameter"), list(formulas()))
def test_size_and_diameter_follow_the_formula(spec, hosts, switches, links, diameter):
    topology = load_topology(spec)
    summary = summarise(topology)
    assert (summary.hosts, summary.switches) == (hosts, switches)
    assert summary.links - hosts - summary.management_links == links
    assert summary.diameter == diameter + 2
    graph, edges = fabric(topology), {port.node for port in topology.attachment.values()}
    distances = [nx.single_source_shortest_path_length(graph, edge) for edge in edges]
    assert max(each[edge] for each in distances for edge in edges) == diameter


@pytest.mark.parametrize("name", [listing.name for listing in list_topologies()])
def test_every_listed_name_loads_with_hosts_in_rank_order(name):
    hosts = load_topology(name).hosts
    assert [(h.name, h.bfr_id) for h in hosts] == [(f"h{i + 1}", i + 1) for i in range(len(hosts))]


def test_hosts_fill_leaves_in_order_on_their_first_ports():
    attachment = load_topology("leaf-spine").attachment
    assert [str(attachment[h]) for h in ("h1", "h4", "h5", "h16")] == [
        "l1:1",
        "l1:4",
        "l2:1",
        "l4:4",
    ]


@pytest.mark.parametrize(
    ("spec", "degree"),
    [("fat-tree:k=6", 6), ("dragonfly:routers=4,hosts=2,globals=2", 7), ("slim-fly:q=11", 18)],
)
def test_every_switch_of_a_regular_fabric_has_the_same_ports(spec, degree):
    ports = Counter(arc.src.node for arc in load_topology(spec).arcs if arc.src.number)
    assert set(ports.values()) == {degree}


def test_the_smallest_slim_fly_with_q_5_is_the_hoffman_singleton_graph():
    graph = nx.Graph(fabric(load_topology("slim-fly:q=5")))
    assert (len(graph), {degree for _, degree in graph.degree}, nx.girth(graph)) == (50, {7}, 5)


def test_an_optical_node_has_a_port_on_each_plane_in_rank_order():
    topology = load_topology("optical:nodes=4,planes=3")
    switches = [topology.attachment[host.name].node for host in topology.hosts]
    assert [[port.node for port in ocs.ports] for ocs in topology.optical] == [switches] * 3
    assert {link.width for link in topology.links if not link.management} == {3}
    assert [link.a.node for link in topology.links if link.management] == switches
    assert summarise(topology).needs_circuits


def test_railx_changes_only_its_circuits_between_wirings():
    hyperx, torus = (load_topology(f"railx:rails=4,wiring={w}") for w in ("hyperx", "torus"))
    assert (hyperx.switches, hyperx.optical) == (torus.switches, torus.optical)
    assert {link for link in set(hyperx.links) ^ set(torus.links) if not link.ocs} == set()
    first_rail = [link.a.node for link in hyperx.links if link.ocs == "row1-1"]
    assert first_rail == ["n1", "n2", "n4", "n3", "n5"]
    graph = fabric(hyperx)
    assert {graph.number_of_edges(f"n{a}", f"n{b}") for a, b in combinations(range(1, 6), 2)} == {2}


def test_each_topoopt_ring_is_one_way_with_its_own_coprime_stride():
    circuits = [link for link in load_topology("topoopt:nodes=12,rings=3").links if link.ocs]
    strides = {(c.ocs, (int(c.b.node[1:]) - int(c.a.node[1:])) % 12) for c in circuits}
    assert len(strides) == len({stride for _, stride in strides}) == 3
    assert all(gcd(stride, 12) == 1 for _, stride in strides)
    assert all(link.one_way for link in circuits)


def test_addresses_carry_into_the_next_byte():
    host = load_topology("single-switch:hosts=300").host("h300")
    assert (host.ip, host.mac) == ("10.0.1.44", "02:00:00:00:01:2c")


def test_a_spec_may_be_typed_loosely():
    assert (
        load_topology("Leaf_Spine: Leaves = 2, hosts=3,").links
        == load_topology("leaf-spine:leaves=2,hosts=3").links
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("leaf-spin", "did you mean 'leaf-spine'"),
        ("leaf-spine:leafs=2", "did you mean 'leaves'"),
        ("leaf-spine:4", "NAME=VALUE"),
        ("leaf-spine:hosts=0", "hosts: should be greater"),
        ("leaf-spine:hosts=1,hosts=2", "twice"),
        ("leaf-spine:uplink=nan", "uplink"),
        ("fat-tree:k=5", "even"),
        ("fat-tree:k=4,hosts=17", "room for 16"),
        ("slim-fly:q=9", "odd prime"),
        ("railx:wiring=mesh", "'hyperx' or 'torus'"),
        ("topoopt:nodes=6,rings=3", "only 2 different rings"),
        ("rfc8279:hosts=2", "no parameters"),
        ("torus:dims=60000x60000x60000", "limit of 100,000 switches"),
        ("optical:nodes=1000,planes=60000", "limit of 300,000 optical ports"),
        ("topoopt:nodes=60001,rings=30000", "limit of 300,000 links"),
        ("missing.yaml", "cannot read missing.yaml"),
    ],
)
def test_a_bad_spec_is_refused_with_the_remedy(spec, message):
    with pytest.raises(BadInput, match=message):
        load_topology(spec)


@pytest.mark.parametrize(
    ("source", "message"),
    [("x = 1\n", "registers 0 generators"), ("x = 1\nx / 0\n", "line 2: ZeroDivisionError")],
)
def test_a_fault_in_a_users_generator_file_is_placed(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(BadInput, match=message):
        load_topology(tmp_path / "mine.py")
