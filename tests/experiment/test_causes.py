"""A run in a lab says what it went through."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from bierlab import Experiment, Lab, RunFailed, run
from bierlab.program import shipped
from support.processes import eventually
from support.streams import Stream

pytestmark = pytest.mark.mininet
TOPO = "leaf-spine:leaves=2,hosts=1,spines=2"


def broadcast(lab, size):
    (result,) = run(Experiment("broadcast", algo="multicast", size=size, name=lab.name)).results
    return result


@pytest.fixture(scope="module")
def lab():
    with Lab.start(TOPO, "builtin") as started:
        yield started


def test_a_run_that_is_alone_counts_no_other_byte(lab):
    result = broadcast(lab, "200K")
    assert (result.other_traffic_bytes, result.shared) == (0, False)


def test_other_traffic_is_measured(lab):
    lab.add_group("239.1.1.1", ["h2"])
    with Stream(lab, "h1", "239.1.1.1", ["h2"]):
        assert broadcast(lab, "200K").other_traffic_bytes > 0


def test_cuts_losses_and_restarts_are_in_the_result(lab):
    lab.set_link("l2", "s2", up=False)
    idle_bytes = sum(lab.link_bytes())
    with ThreadPoolExecutor() as pool:
        running = pool.submit(broadcast, lab, "2M")
        assert eventually(lambda: sum(lab.link_bytes()) > idle_bytes + 100_000)
        lab.set_link("h2", "l2", up=False)
        lab.set_loss("l1", "s2", 0.5)
        lab.restart("s2")
        lab.set_link("h2", "l2", up=True)
    result = running.result()
    lab.set_link("l2", "s2", up=True)
    lab.set_loss("l1", "s2", 0)
    standing, *timed = result.events
    assert (standing.text, standing.at_s) == ("the link l2:3 s2:2 is cut", None)
    assert [event.kind for event in timed] == ["cut", "loss", "restart", "mend"]
    assert 0 < timed[0].at_s < timed[-1].at_s < result.completion_s
    assert broadcast(lab, "16K").events == []


def test_a_wrong_program_is_not_reported_as_dead_hosts():
    """The edit makes every switch take BIER for an unknown EtherType."""
    source = json.loads(shipped().bmv2_json)
    source["pipelines"] = json.loads(json.dumps(source["pipelines"]).replace("0xab37", "0xab38"))
    wrong = replace(shipped(), bmv2_json=json.dumps(source))
    with Lab.start(TOPO, "builtin", program=wrong) as lab, pytest.raises(RunFailed) as failure:
        broadcast(lab, "16K")
    said = str(failure.value)
    assert "dead" not in said
    assert "frames stop at l1, l2" in said
    assert "no frame reached s1, s2, h1, h2" in said
    assert "frames: unknown_ethertype" in said
