"""A lab on a user's own program."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bierlab import BadInput, Lab
from bierlab.backends.lab.needs import missing
from bierlab.backends.lab.readings import readings
from bierlab.backends.lab.spec import Probe
from bierlab.switch import entries as e
from support.exercises import BACKENDS, bierlab, pings

ROOT = Path(__file__).parents[3]
EXTERNS = ROOT / "tests/switch/programs/externs/build/externs.json"
ROUTER = {"program": ROOT / "examples/router.p4", "entries": ROOT / "examples/router_entries.py"}
LEARNER = """
import sys
from bierlab import Lab
from bierlab.switch.entries import Change, DigestConfig, Update
from p4.tmp import p4config_pb2

lab = Lab.attach(sys.argv[1])
with lab.connect("s1") as switch:
    switch.write([Update(Change.INSERT, DigestConfig("learnt_t"))])
    lab.inject("h2", [bytes(14) + bytes([6]) + bytes(60)])
    print(switch.receive(10).values, p4config_pb2.P4DeviceConfig(reassign=True).reassign)
    try:
        lab.switch("s1").add("ageing", 77, "answer", [1])
    except Exception as error:
        print(error)
"""


def started(backend, topology, **app):
    if reason := missing(backend):
        pytest.skip(reason)
    return Lab.start(topology, backend, **app)


@pytest.fixture(scope="module", params=BACKENDS)
def own(request):
    def entries(topology, switches):
        switches["s1"].add("ageing", 1, "answer", [5])

    with started(request.param, "single-switch:hosts=2", program=EXTERNS, entries=entries) as lab:
        yield lab


def run(lab, *words):
    done = bierlab(*words, "--name", lab.name)
    return done.stdout + done.stderr


def test_restarts_bring_back_what_was_written(own):
    switch = own.switch("s1")
    member = e.ProfileMember("hops", 1, "answer", (3,))
    indirect = e.TableEntry("by_profile", (1,), "", member=1)
    switch.device.write(e.Update(e.Change.INSERT, each) for each in (member, indirect))
    switch.add("policed", 4, "police")
    switch.add("policed", 5, "police")
    switch.set_meter("policer", e.Rates(1, 2, 3, 4))
    switch.delete("policed", 5)
    switch.set_meter("by_bytes", e.Rates(10, 20, 30, 40))
    switch.set_default("ageing", "answer", {"value": 9})
    switch.add("mixed", {"word": "10.0.0.0/8", "small": "1..5"}, "answer", [1], priority=2)
    switch.set_multicast_group(3, [1, 2])
    switch.set_clone_session(2, [1])
    before = own.tables("s1")
    own.restart("controller")
    own.restart("s1")
    assert own.tables("s1") == before
    rows = {each["name"]: each["rows"] for each in before["sections"]}
    assert rows["ageing"] == [["1", "answer(value=5)"], ["default", "answer(value=9)"]]
    assert rows["by_profile"] == [["1", "member 1"]]


def test_only_what_a_switch_takes_of_a_batch_is_kept(own):
    switch = own.switch("s1")
    batch = [switch.entry("ageing", word, "answer", [0]) for word in (2, 1)]
    with pytest.raises(BadInput, match="s1 refuses update 2, and took 1 of 2"):
        switch.device.write(e.Update(e.Change.INSERT, each) for each in batch)
    own.restart("s1")
    assert sorted((x.key, x.params) for x in switch.entries("ageing")) == [
        ((1,), (5,)),
        ((2,), (0,)),
    ]
    switch.delete("ageing", 2)


def test_commands_change_and_show_a_switch(own):
    assert not run(own, "table", "add", "s1", "ageing", "word=8", "answer", "0x10")
    assert "8                 answer(value=16)" in run(own, "tables", "s1", "ageing")
    assert not run(own, "table", "delete", "s1", "ageing", "8")
    own.switch("s1").reset_counter("commands")
    own.trace("h2", bytes(100))
    counted = json.loads(run(own, "counter", "s1", "commands", "--json"))
    assert counted == [{"index": 0, "packets": 1, "bytes": 100}]
    assert "needs BIER" in run(own, "group", "add", "239.1.1.1", "h1")


def test_registers_are_read_written_and_brought_back(own):
    own.switch("s1").set_register("totals", 40, 2)
    own.restart("s1")
    own.trace("h2", bytes(14) + bytes([8, 0x20, 0, 0, 0, 0, 2]) + bytes(40))
    assert own.switch("s1").register("totals") == [0, 0, 42, 0]
    assert run(own, "register", "s1", "totals", "2") == "42\n"
    own.switch("s1").set_register("signs", -2)
    assert own.switch("s1").register("signs") == [0xFFE] * 2


def test_a_users_controller_hears_digests_and_is_not_displaced(own, tmp_path):
    (tmp_path / "learn.py").write_text(LEARNER)
    said = run(own, "controller", tmp_path / "learn.py", own.name)
    assert said.startswith("(0, 2, 0) True\nanother controller holds the switch")


def test_watch_gives_the_rate_of_what_was_sent(own):
    flood = "import socket,time\ns=socket.socket(17,3);s.bind(('h2-eth0',0));print(flush=True)\n"
    flood += "while True: s.send(bytes(1000)); time.sleep(0.002)"
    with own.popen("h2", [sys.executable, "-c", flood], stdout=subprocess.PIPE) as sender:
        sender.stdout.readline()
        reading = next(readings(own, 0.5))
        shown = run(own, "watch", "-c", "1", "--every", "200ms")
        sender.terminate()
    rates = {link.src: link.rate_bps for link in reading.links}
    assert 0 < rates["h2"] <= 1.05 * 1000 * 8 / 0.002
    assert rates["h1"] == 0
    assert "h2 -> s1:2" in shown


@pytest.mark.parametrize("backend", BACKENDS)
def test_entries_that_a_switch_refuses_are_placed_and_leave_no_lab(backend, tmp_path):
    if reason := missing(backend):
        pytest.skip(reason)
    lines = (f"table_add ageing answer {word} => 1\n" for word in range(5))
    (tmp_path / "full.txt").write_text("".join(lines))
    name = tmp_path.name[-20:].strip("_")
    with pytest.raises(BadInput, match=r"full.txt: line 5: s1 refuses it"):
        Lab.start(
            "single-switch", backend, name=name, program=EXTERNS, entries=tmp_path / "full.txt"
        )
    with pytest.raises(BadInput):
        Lab.attach(name)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_program_that_a_switch_cannot_run_is_refused_by_name(backend, tmp_path):
    (tmp_path / "odd.json").write_text(EXTERNS.read_text().replace("register_write", "frob"))
    with pytest.raises(BadInput, match=r"odd.json: .*frob"):
        started(backend, "single-switch", program=tmp_path / "odd.json")


@pytest.mark.p4c
@pytest.mark.parametrize("backend", BACKENDS)
def test_an_explanation_agrees_with_the_real_packet(backend):
    with started(backend, "leaf-spine:leaves=2,hosts=1,spines=1", **ROUTER) as lab:
        assert pings(lab, "h1", "h2")
        frame = lab.rpc.controller.probe_frames(Probe("h1", ["h2"]), bytes(30))[1][0]
        told = [(v.came_from, v.at.node, v.frame) for v in lab.explain("h1", frame).visits]
        assert told == lab.trace("h1", frame)[: len(told)]
        assert told[-1][1] == "h2"
        assert run(lab, "send", "h1", "h2") == "h2  1 of 1\n"
        assert "bierlab: collectives need BIER" in run(lab, "run", "allgather")
        lengths = lab.switch("l1").register("last_length")
        assert (len(lengths), sum(map(bool, lengths))) == (512, 2)
        lab.switch("l1").set_register("last_length", 7)
        assert set(lab.switch("l1").register("last_length")) == {7}
        lab.switch("s1").delete("routes", "10.0.0.2/32")
        said = run(lab, "trace", "h1", "h2", "--explain")
        assert "table Route.routes [dst=0xa000002]  => miss  (router.p4:" in said
        assert said.endswith("bierlab: h2 got 0 of 1\n")


def test_bier_explains_its_tree_and_keeps_its_own_tables(lab):
    said = run(lab, "trace", "h1", "h2", "h6", "--explain")
    assert [line[:2] for line in said.splitlines() if " receives " in line] == ["h2", "h6"]
    with pytest.raises(BadInput, match="the lab's controller owns the table macs"):
        lab.switch("l1").clear("macs")
    assert lab.tables("l1")["sections"] == []
    assert lab.tables("l1", ["macs"])["sections"][0]["rows"]
