"""Cut links, and switches and controllers that die."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

import bierlab
from bierlab.backends.lab.probe import Probe, send, trace
from bierlab.errors import BadInput, RunFailed
from support.streams import Stream

pytestmark = pytest.mark.mininet
GROUP = "239.1.1.1"
OTHERS = ["h2", "h3", "h4", "h5", "h6"]
FABRIC = [(leaf, spine) for leaf in ("l1", "l2", "l3") for spine in ("s1", "s2")]


def test_each_fabric_link_can_be_cut_under_traffic_with_no_duplicate(lab):
    lab.add_group(GROUP, OTHERS)
    before = lab.tables("l1")["bift"]
    with Stream(lab, "h1", GROUP, OTHERS) as stream:
        for leaf, spine in FABRIC:
            assert lab.set_link(leaf, spine, False, reconverge_after_s=0.02) == []
            stream.until_flowing()
            lab.set_link(leaf, spine, True)
            stream.until_flowing()
    assert stream.duplicates() == 0
    assert lab.tables("l1")["bift"] == before
    for entropy in (0, 1):  # Through each spine: none is frozen.
        assert send(lab, Probe("h1", entropy=entropy)).faults == []


def test_an_allgather_finishes_exactly_while_the_links_are_cut_in_turn(lab):
    experiment = bierlab.Experiment("allgather", algo="multicast", size="3M", name=lab.name)
    idle_bytes = sum(lab.link_bytes())
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bierlab.run, experiment)
        while sum(lab.link_bytes()) < idle_bytes + 100_000 and not running.done():
            time.sleep(0.01)
        for cuts, (leaf, spine) in enumerate(cycle(FABRIC)):
            if cuts >= len(FABRIC) and running.done():
                break
            lab.set_link(leaf, spine, False, reconverge_after_s=0.02)
            time.sleep(0.05)
            lab.set_link(leaf, spine, True)
    (result,) = running.result().results
    assert result.wrong == 0
    assert result.retransmitted_bytes > 0


@pytest.mark.parametrize(("backups", "reached"), [(True, OTHERS), (False, ["h2", "h5", "h6"])])
def test_only_backups_get_packets_through_before_new_routes(lab, backups, reached):
    lab.rpc.links.cut("s1", "l2", backups)
    assert sorted(send(lab, Probe("h1")).received.items()) == [(host, 1) for host in reached]


def test_new_routes_avoid_a_cut_link(lab):
    lab.set_link("l1:3", "s1", False)
    delivery = trace(lab, Probe("h1"))
    assert delivery.faults == []
    assert "s1" not in {crossing.dst for crossing in delivery.crossings}


def test_a_partition_is_reported_with_its_hosts_and_the_rest_carry_on(lab):
    assert lab.set_link("l2", "s1", False) == []
    assert lab.set_link("s2", "l2", False) == ["h3", "h4"]
    assert lab.status().unreachable == ["h3", "h4"]
    assert send(lab, Probe("h1")).faults == ["h3 got 0 of 1", "h4 got 0 of 1"]
    assert lab.set_link("l2", "s1", True) == []


def test_a_mended_link_has_the_loss_that_it_had(any_lab):
    any_lab.set_link("h2", "l1", False)
    any_lab.set_loss("h2", "l1", 1)
    any_lab.set_link("h2", "l1", True)
    assert send(any_lab, Probe("h1", ["h2", "h3"])).received == {"h3": 1}


def test_a_killed_switch_is_named_and_comes_back_filled(lab):
    lab.add_group(GROUP, OTHERS)
    before = lab.tables("l1") | {"drops": {}}
    lab.check()
    lab.exec("l1", ["sh", "-c", f"kill -9 {lab.status().switches[0].pid}"])
    with (
        Stream(lab, "h1", GROUP, OTHERS),
        pytest.raises(RunFailed, match=r"switch l1 died.*Killed"),
    ):
        lab.check()
    assert lab.tables("l1") | {"drops": {}} == before


def test_a_restarted_controller_keeps_groups_and_cuts_and_drops_no_traffic(lab):
    lab.add_group(GROUP, OTHERS)
    lab.set_link("l1", "s2", False)
    before = lab.status().controller.pid
    with Stream(lab, "h1", GROUP, OTHERS, lossless=True) as stream:
        lab.restart("controller")
        stream.until_flowing()
    assert lab.status().controller.pid != before
    assert (stream.lost(), stream.duplicates()) == (0, 0)
    lab.leave(GROUP, ["h2"])
    assert send(lab, Probe("h1", [GROUP])).received == dict.fromkeys(OTHERS[1:], 1)


def test_a_stopped_switch_holds_up_no_other_and_gets_the_changes_that_it_missed(any_lab):
    any_lab.rpc.processes.stop("l3")
    try:
        any_lab.add_group(GROUP, ["h1"])
        any_lab.set_link("l1", "s1", False)
        assert any_lab.status().lost == ["l3"]
        with pytest.raises(RunFailed, match="switch l3 is stopped"):
            any_lab.check()
        assert send(any_lab, Probe("h3", [GROUP])).received == {"h1": 1}
    finally:
        any_lab.restart("l3")
    assert send(any_lab, Probe("h6", [GROUP])).received == {"h1": 1}


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [("l1", "l2", "l1 is linked to h1:0, h2:0, s1:1, s2:1"), ("L1", "s1", "did you mean 'l1'")],
)
def test_a_link_that_does_not_exist_is_refused(any_lab, a, b, message):
    with pytest.raises(BadInput, match=message):
        any_lab.set_link(a, b, False)
    assert all(link.up for link in any_lab.status().links)
