"""What the controller writes, and what it leaves alone."""

import gc
import random
from dataclasses import replace

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from bierlab.control.controller import Controller
from bierlab.control.wanted import Wanted
from bierlab.errors import BadInput, RunFailed
from bierlab.switch.entries import Change, MulticastGroup, Replica, Update
from bierlab.topology.load import load_topology
from support.fabric import Fabric, random_topology, targets

GROUP = "239.1.1.1"
DATAGRAM = bytes(
    Ether(src="02:00:00:00:00:01", dst="01:00:5e:01:01:01") / IP(src="10.0.0.1", dst=GROUP) / UDP()
)


@pytest.fixture
def fabric():
    return Fabric(load_topology("leaf-spine:leaves=3,hosts=2,spines=2"))


@pytest.mark.parametrize("seed", range(25))
def test_each_receiver_gets_exactly_one_copy_and_nobody_else_any(seed):
    rng = random.Random(seed)
    shape = {"switches": rng.randint(2, 14), "hosts": rng.randint(2, 70), "extra_links": seed}
    fabric = Fabric(random_topology(seed, **shape), port_blocks=rng.randint(1, 7))
    names = [host.name for host in fabric.topology.hosts]
    for _ in range(6):
        receivers = rng.sample(names, rng.randint(1, len(names)))
        bsl, entropy = rng.choice([64, 128, 256]), rng.randrange(1 << 20)
        frames = fabric.frames_to(receivers, bsl, entropy=entropy)
        assert fabric.receivers(rng.choice(names), *frames) == sorted(receivers)
    assert fabric.new_drops() == {}


def test_sets_0_to_15_are_served():
    fabric = Fabric(load_topology("leaf-spine:leaves=64,hosts=63,spines=1"), port_blocks=1)
    receivers = sorted(f"h{256 * si + 100 + si}" for si in range(16))
    assert fabric.receivers("h1", *fabric.frames_to(receivers)) == receivers
    fabric.controller.set_group(GROUP, receivers)
    assert fabric.receivers("h1", DATAGRAM) == receivers


@pytest.mark.parametrize("seed", range(4))
def test_a_to_b_to_a_leaves_identical_tables_and_b_those_of_a_fresh_start(seed):
    a = replace(random_topology(seed), groups={GROUP: ("h1", "h2")})
    b = random_topology(seed + 100, hosts=9)
    fabric = Fabric(a, port_blocks=5)
    at_first = fabric.entries()
    fabric.controller.set_topology(b)
    assert fabric.entries() == Fabric(b, port_blocks=5).entries()
    fabric.controller.set_topology(a)
    assert fabric.entries() == at_first


def test_a_change_writes_only_entries_that_differ(fabric):
    before = {name: set(switch.read()) for name, switch in fabric.switches.items()}
    fabric.controller.set_link(fabric.link("l1", "s1"), up=False)
    differing = {
        (n, e) for n, switch in fabric.switches.items() for e in set(switch.read()) - before[n]
    }
    assert {(name, update.entry) for name, update in fabric.writes} == differing
    assert len(fabric.writes) == len(differing) == 7


def test_a_new_controller_writes_nothing_to_switches_that_are_filled(fabric):
    fabric.controller.set_group(GROUP, ["h3"])
    fabric.controller.set_link(fabric.link("l1", "s1"), up=False)
    fabric.writes.clear()
    Controller(fabric.controller.topology, fabric.devices, down=fabric.controller.down).reconcile()
    assert fabric.writes == []


def test_a_restarted_switch_is_refilled_and_no_other_is_written_to(fabric):
    fabric.controller.set_group(GROUP, ["h3"])
    before = fabric.entries()
    fabric.writes.clear()
    (fabric.switches["l2"],) = targets(1)
    fabric.controller.set_device("l2", fabric.switches["l2"])
    assert (fabric.entries(), fabric.writes) == (before, [])


def test_reconcile_repairs_its_own_entries_and_leaves_a_users(fabric):
    switch, users = fabric.switches["l1"], MulticastGroup(3000, (Replica(1),))
    switch.write([Update(Change.INSERT, users)])
    before = fabric.entries()
    ours = next(entry for entry in switch.read() if getattr(entry, "table", "") == "bift")
    switch.write([Update(Change.DELETE, ours), Update(Change.INSERT, users._replace(id=99))])
    fabric.controller.reconcile()
    assert fabric.entries() == before


def test_a_change_that_a_failed_write_cut_short_is_finished_by_the_next(fabric):
    def fail():
        fabric.after_write = lambda: None
        raise RunFailed("the reply was lost")

    fabric.after_write = fail
    with pytest.raises(RunFailed):
        fabric.controller.set_group(GROUP, ["h2", "h6"])
    fabric.controller.reconverge()
    assert fabric.receivers("h4", DATAGRAM) == ["h2", "h6"]


def test_a_join_is_one_write_to_each_edge_switch_and_removal_leaves_no_trace(fabric):
    before = fabric.entries()
    fabric.controller.set_group(GROUP, ["h2"])
    fabric.writes.clear()
    fabric.controller.set_group(GROUP, ["h2", "h5"])
    written = [(name, update.change) for name, update in fabric.writes]
    assert written == [(leaf, Change.MODIFY) for leaf in ("l1", "l2", "l3")]
    fabric.controller.remove_group(GROUP)
    assert fabric.entries() == before


def test_a_steady_member_loses_nothing_while_others_come_and_go():
    fabric = Fabric(load_topology("leaf-spine:leaves=5,hosts=60,spines=1"), port_blocks=2)
    fabric.controller.set_group(GROUP, ["h290"])
    copies, rng = [], random.Random(0)
    fabric.after_write = lambda: copies.append(fabric.receivers("h1", DATAGRAM).count("h290"))
    for _ in range(30):
        others = [f"h{rng.randint(1, 300)}" for _ in range(rng.randrange(3))]
        fabric.controller.set_group(GROUP, ["h290", *others])
    assert set(copies) == {1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.set_group("10.0.0.1", ["h1"]), "not an IPv4 multicast address"),
        (lambda c: c.set_group(GROUP, ["h1", "H2"]), "did you mean 'h2'"),
        (lambda c: c.remove_group(GROUP), "unknown group"),
        (lambda c: c.tables("L1"), "did you mean 'l1'"),
        (lambda c: c.set_link(load_topology("rfc8279").links[-1], up=False), "has no link"),
        (lambda c: c.set_topology(load_topology("rfc8279")), "unknown switch"),
        (lambda c: c.set_topology(load_topology("leaf-spine:leaves=2,hosts=64")), "port 65"),
        (
            lambda c: c.set_topology(
                replace(c.topology, groups={f"239.0.{i >> 8}.{i & 255}": () for i in range(4097)})
            ),
            "at most 4096 groups",
        ),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(fabric, call, message):
    with pytest.raises(BadInput, match=message):
        call(fabric.controller)
    assert (fabric.writes, fabric.controller.topology) == ([], fabric.topology)


def test_tables_name_hosts_neighbours_tunnels_and_drops(fabric):
    fabric.controller.set_group(GROUP, ["h2", "h5"])
    fabric.controller.fail_over(fabric.link("l1", "s1"))
    fabric.send("h1", bytes(60))
    tables = fabric.controller.tables("l1")
    rows = [
        (r["neighbour"], r["variants"], r["bits"]) for r in tables["bift"] if not r["sub_domain"]
    ]
    remote = ["h3", "h4", "h5", "h6"]
    assert rows == [
        ("h1", [0, 1], ["h1"]),
        ("h2", [0, 1], ["h2"]),
        ("s1", [0], remote),
        ("s2", [1], remote),
    ]
    assert {"port": 3, "neighbour": "s1", "tunnel": ["s2", "l2", "s1"]} in tables["ports"]
    assert tables["groups"] == [{"address": GROUP, "members": ["h2", "h5"]}]
    assert tables["drops"] == {"unknown_ethertype": 1}


def test_a_controller_holds_no_more_tables_after_many_failures_than_after_a_few():
    def tables_held():
        gc.collect()
        return sum(isinstance(each, Wanted) for each in gc.get_objects())

    fabric = Fabric(load_topology("leaf-spine:leaves=6,hosts=1,spines=2"), port_blocks=2)
    held = []
    for links in fabric.topology.links[:9], fabric.topology.links[9:]:
        for link in links:
            fabric.controller.set_link(link, up=False)
            fabric.controller.set_link(link, up=True)
        held.append(tables_held())
    assert held[0] == held[1]
