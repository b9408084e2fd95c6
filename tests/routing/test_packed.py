"""Packed trees, against ForestColl's published optima, closed forms and the P4 program."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from bierlab import BadInput, Experiment, run
from bierlab.backends.sim import Sim
from bierlab.collectives.bounds import cut_bound_s
from bierlab.collectives.operations.copying import AllGather, Broadcast
from bierlab.experiment.cases import cases
from bierlab.experiment.measure import measure
from bierlab.routing import routing as routing_module
from bierlab.routing.arcs import arcs_of
from bierlab.routing.domains import TREES
from bierlab.routing.routes import Routes
from bierlab.routing.routing import Routing
from bierlab.switch.target import Target
from bierlab.topology.load import load_topology
from bierlab.wire import frames
from support.graphs import improved, mixed_fabric
from support.runs import OPS


def rated(spec, rate_bps=400e9):
    topology = load_topology(spec) if isinstance(spec, str) else spec
    return topology.with_defaults(rate_bps, 1e-6, 0)


def modelled(op, topo, **options):
    return run(Experiment(op, topo, backend="model", **options))


@pytest.mark.parametrize(
    ("spec", "gigabytes_per_s"),
    [("h100:servers=2", 533.33), ("h100:servers=4", 516.13), ("h800", 216.77), ("torus", 213.33)],
)
def test_the_bound_is_forestcolls_optimum(spec, gigabytes_per_s):
    topology = rated(spec)
    gather = AllGather(len(topology.hosts), 1 << 30)
    algbw = gather.size_bytes / cut_bound_s(gather, topology)
    assert algbw == pytest.approx(gigabytes_per_s * 1e9, rel=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_the_bound_is_that_of_the_worst_of_all_cuts(seed):
    topology = rated(mixed_fabric(seed, most_switches=5))
    arcs, size = arcs_of(topology), 1 << 20
    gather_s = spread_s = 0
    for count in range(1, arcs.nodes):
        for side in combinations(range(arcs.nodes), count):
            inside = np.isin(np.arange(arcs.nodes), side)
            if 0 < (ranks := inside[: arcs.hosts].sum()) < arcs.hosts:
                byte_s = 1 / (1 / arcs.byte_s[inside[arcs.tail] & ~inside[arcs.head]]).sum()
                gather_s = max(gather_s, ranks * size * byte_s)
                spread_s = max(spread_s, inside[0] * size * byte_s)
    gather = AllGather(arcs.hosts, size * arcs.hosts)
    assert cut_bound_s(gather, topology) == pytest.approx(gather_s)
    assert cut_bound_s(Broadcast(arcs.hosts, size), topology) == pytest.approx(spread_s)


@pytest.mark.parametrize("op", ["allgather", "broadcast"])
@pytest.mark.parametrize(
    "topo",
    ["torus", "full-mesh", "topoopt", "h800:servers=2", mixed_fabric(1), mixed_fabric(5)],
    ids=lambda topo: getattr(topo, "name", topo),
)
def test_large_runs_come_close_to_the_bound(op, topo):
    results = modelled(op, topo, size="256M", algo="multicast,forest")
    assert 1 < results["multicast"].completion_s / results["multicast"].bound_s < 1.10
    assert 1 < results["forest"].completion_s / results["forest"].bound_s < 1.15


@pytest.mark.parametrize("seed", range(len(OPS)))
def test_a_faster_or_an_added_link_never_slows_a_run(seed):
    op, topology = OPS[seed], mixed_fabric(seed, most_switches=6)
    work = {"tokens": 64} if op.startswith("moe") else {"size": "4M"}
    before, after = (modelled(op, each, **work) for each in (topology, improved(topology, seed)))
    for result in after.results:
        if result.algo in {each.algo for each in before.results}:
            assert result.completion_s < 1.03 * before[result.algo].completion_s, result.algo


@pytest.mark.parametrize("topo", ["h800:servers=2", "h100", "torus", "dragonfly"])
@pytest.mark.parametrize("algo", ["multicast", "tree"])
def test_a_few_chunks_take_no_detour_that_delays_them(topo, algo):
    rate = None if topo.startswith("h") else "400Gbit"
    packed_s, shortest_s = (
        modelled("broadcast", topo, algo=algo, size="16K", routes=routes, link_rate=rate)
        .results[0]
        .completion_s
        for routes in ("packed", "shortest")
    )
    assert packed_s <= 1.02 * shortest_s


def test_multicast_keeps_up_with_deepeps_relay_on_fewer_nic_bytes():
    options = {"backend": "sim", "trace": "granite", "algo": "multicast,per-server"}
    ours, theirs = run(Experiment("moe", "h800:servers=4", **options)).results
    assert (ours.wrong, ours.retransmitted_bytes, ours.queue_drops) == (0, 0, 0)
    assert ours.completion_s < 1.02 * theirs.completion_s
    assert ours.tiers["nic"] < 0.95 * theirs.tiers["nic"]
    assert sum(ours.tiers.values()) == ours.wire_bytes


def test_other_receiver_sets_and_algorithms_cost_no_table_write(monkeypatch):
    topology = rated("rail-optimised")
    sim, writes, write = Sim(topology), [], Target.write
    monkeypatch.setattr(Target, "write", lambda *given: (writes.append(1), write(*given)))
    counts = []
    for seed in range(3):
        for case in cases(Experiment("moe", tokens=4, seed=seed), topology)[0][:3]:
            assert measure(sim, case, seed=seed).wrong == 0
            counts.append(len(writes))
    assert counts[0] > 0 and set(counts) == {counts[0]}


def delivered(sim, tree, sender):
    """Who gets a frame for all other hosts. A loop would show as a link crossed twice."""
    host = sim.topology.hosts[sender]
    others = tuple(each.bfr_id for each in sim.topology.hosts if each != host)
    origin = frames.Origin(host.bfr_id, host.mac, host.ip)
    hops = sim.trace(host.name, frames.header(origin, TREES, 0, others, tree, 0))
    assert len(hops) < 4 * len(sim.topology.arcs)
    return sorted(hop.dst for hop in hops if hop.dst in sim.topology.attachment)


def test_every_tree_serves_every_sender_before_and_during_a_failure(monkeypatch):
    topology = rated("torus:dims=3x3")
    sim, tables = Sim(topology), Routing(topology).run_tables
    sim.install(tables)
    names, write = [host.name for host in topology.hosts], Target.write

    def check():
        for tree in range(0, len(tables.trees), 7):
            sender = tree % len(names)
            assert delivered(sim, tree, sender) == sorted(names[:sender] + names[sender + 1 :])

    check()
    link = topology.links[-1]
    sim.set_link(link, up=False)
    sim.controller.fail_over(link)
    monkeypatch.setattr(Target, "write", lambda *given: (write(*given), check()))
    check()
    sim.controller.reconverge()
    sim.set_link(link, up=True)
    sim.controller.set_link(link, up=True)
    monkeypatch.undo()
    assert sim.controller.for_runs != tables
    sim.install(tables)
    assert sim.controller.for_runs == tables
    check()


def test_a_labs_own_routes_go_round_a_slow_link_and_the_shortest_do_not():
    ring = rated("torus:dims=3")
    slow = replace(ring.links[3], rate_bps=40e9)
    ring = replace(ring, links=(*ring.links[:3], slow, *ring.links[4:]))
    assert (Routes(ring).paths(0, 1, 0) >= 0).sum() == 4
    assert (Routing(ring, "shortest").routes.paths(0, 1, 0) >= 0).sum() == 3
    results = run(Experiment("allgather", ring, backend="sim", size="96K", routes="shortest"))
    assert results.exact
    assert results["direct"].links[6].wire_bytes > 32 << 10


def test_trees_that_do_not_fit_become_fewer_with_a_note(monkeypatch):
    monkeypatch.setattr(routing_module, "MAX_BIFTS", 30)
    results = run(Experiment("allgather", "torus", backend="sim", size="1M", algo="multicast"))
    assert results.exact
    assert any("tables take 18 of" in note for note in results.notes)


def test_a_users_policy_gives_the_only_trees():
    options = {"backend": "sim", "size": "256K", "routes": "examples/widest_trees.py"}
    results = run(Experiment("allreduce", "torus:dims=3x3", algo="multicast,ring", **options))
    assert results.exact and "routes" in results.inputs_sha256


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[topology.links[4:]]", "tree 1 has a cycle"),
        ("[topology.links[4:6]]", "tree 1 does not reach h4"),
        ("[['n1-n2']]", "no two-way link"),
        ("[]", "gives no tree"),
        ("1 / 0", "line 4: ZeroDivisionError"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(body, message, tmp_path):
    path = tmp_path / "mine.py"
    header = "from bierlab.routing.policy import policy\n@policy\ndef mine(topology):\n"
    path.write_text(f"{header}    return {body}\n")
    with pytest.raises(BadInput, match=message):
        modelled("allgather", "torus:dims=4", routes=path)


@pytest.mark.parametrize(
    ("topo", "options", "message"),
    [
        ("optical:nodes=4", {}, "need two-way links for data, .* do not join h1 to h2"),
        ("topoopt", {}, "need two-way links for data"),
        ("railx", {"ocs": "auto"}, "--ocs changes circuits"),
        ("photonic-rails", {"reconfig": "1ms"}, "--reconfig changes circuits"),
    ],
)
def test_a_policy_needs_two_way_circuits_that_stand(topo, options, message):
    routes = "examples/widest_trees.py"
    with pytest.raises(BadInput, match=message):
        run(Experiment("allgather", topo, backend="sim", routes=routes, **options))
