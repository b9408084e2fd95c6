"""The examples of nsg-ethz/p4-learning do what their READMEs say."""

import os
import subprocess
import sys
import time

import pytest
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from support import exercises
from support.exercises import EVERYONE, all_ping, caused_by, delivered, packet

pytestmark = exercises.needing("BIERLAB_P4_LEARNING", "nsg-ethz/p4-learning")


@pytest.fixture(params=exercises.BACKENDS)
def example(request, tmp_path, monkeypatch):
    root = os.environ["BIERLAB_P4_LEARNING"]
    with exercises.starting(root, request.param, tmp_path, monkeypatch) as up:
        yield lambda name, file="p4app.json": up(f"examples/{name}", file)


def receivers(lab, source, frame):
    return sorted(host for host, _ in delivered(lab, source, frame))


def spine_of(lab, port):
    return lab.trace("h1", bytes(packet(lab, "h1", "h2", TCP(sport=port, flags="R"))))[1].dst


@pytest.mark.parametrize(
    "name",
    ["debugging_table", "ip_forwarding", "ip_forwarding_two_tables", "repeater", "ternary_match"],
)
def test_all_hosts_reach_each_other(example, name):
    assert all_ping(example(name))


def test_copy_to_cpu(example):
    lab = example("copy_to_cpu")
    listen = (
        "from socket import *; s = socket(AF_PACKET, SOCK_RAW); s.bind(('s1-cpu-eth1', 3));"
        "s.settimeout(10); print(flush=True); print(s.recv(999).hex())"
    )
    with lab.popen("s1", [sys.executable, "-c", listen], stdout=subprocess.PIPE) as cpu:
        cpu.stdout.readline()
        assert "h2" in receivers(lab, "h1", packet(lab, "h1", "h2", tos=1))
        assert bytes.fromhex(cpu.stdout.read().decode())[:4] == bytes([0, 1, 0, 200])


@pytest.mark.parametrize(
    ("kind", "name", "cell"),
    [("direct", "direct_port_counter", (2,)), ("indirect", "port_counter", 2)],
)
def test_counter(example, kind, name, cell):
    lab = example("counter", f"p4app_{kind}.json")
    lab.trace("h2", bytes(100))
    assert lab.switch("s1").counter(name) == {cell: (1, 100)}


def test_ecmp(example):
    lab = example("ecmp")
    assert all_ping(lab)
    assert {spine_of(lab, port) for port in range(1000, 1024)} == {"s2", "s3", "s4", "s5"}
    assert len({spine_of(lab, 7) for _ in range(4)}) == 1


def test_flowlet_switching(example):
    lab, spines = example("flowlet_switching"), set()
    for _ in range(10):
        spines.add(spine_of(lab, 7))
        time.sleep(0.3)
    assert len(spines) > 1


def test_ecn(example):
    lab = example("ecn")
    capable = packet(lab, "h1", "h3", tos=1)
    assert delivered(lab, "h1", capable)[0][1][IP].tos == 1
    assert 3 in {got[IP].tos for got in exercises.behind_a_queue(lab, "h2", "h1", "h3", capable)}


def test_heavy_hitter(example):
    lab, arrived = example("heavy_hitter"), 0
    frame = bytes(packet(lab, "h1", "h2", TCP(flags="R")))
    with lab.watch() as watch:
        for _ in range(30):
            lab.inject("h1", [frame] * 40)
            arrived += sum(each.at_host for each in watch.until_quiet())
    assert arrived == 1000


@pytest.mark.parametrize("kind", ["direct", "indirect"])
def test_meter(example, kind):
    lab = example("meter", f"p4app_{kind}.json")
    for source, passed in ("aa:aa:aa:aa:aa:aa", range(1, 3)), ("02:00:00:00:00:01", [20]):
        with lab.watch() as watch:
            lab.inject("h1", [bytes(Ether(src=source, dst=EVERYONE) / bytes(50))] * 20)
            assert sum(each.at_host for each in watch.until_quiet()) in passed


def test_multicast(example):
    frame = Ether(src="02:00:00:00:00:01", dst=EVERYONE, type=0x1234) / bytes(50)
    assert receivers(example("multicast"), "h1", frame) == ["h1", "h2", "h3", "h4"]


def test_recirculate(example):
    lab = example("recirculate")
    frame = packet(lab, "h1", "h2")
    assert receivers(lab, "h1", frame) == ["h2"]
    assert str(lab.explain("h1", frame)).count("state start") == 6


def test_reflector(example):
    lab = example("reflector")
    ((host, back),) = delivered(lab, "h1", Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02"))
    assert (host, back.dst) == ("h1", "02:00:00:00:00:01")


def test_simple_int(example):
    seen = caused_by(example("simple_int"), "h1", sys.executable, "send.py", "10.0.2.2", "hi", "1")
    assert [Ether(frame)[IP].ihl for node, frame in seen if node == "h2"][:1] == [8]


def test_source_routing(example):
    lab = example("source_routing")
    seen = caused_by(lab, "h1", sys.executable, "send.py", "10.0.4.2", typed="3 4\nq\n")
    assert [node for node, _ in seen][:4] == ["s1", "s3", "s4", "h2"]


def test_stateful_firewall(example):
    lab = example("stateful_firewall")
    assert exercises.connects(lab, "h1", "h2")
    assert not exercises.connects(lab, "h2", "h1")


def test_verify_checksum(example):
    lab = example("verify_checksum")
    assert "h2" in receivers(lab, "h1", packet(lab, "h1", "h2"))
    assert receivers(lab, "h1", packet(lab, "h1", "h2", chksum=1)) == []


def test_read_write_registers_cli(example):
    lab = example("read_write_registers_cli")
    lab.trace("h1", bytes(packet(lab, "h1", "h2", TCP(flags="R"), tos=50)))
    lab.switch("s1").set_register("tos_register", 20, 1)
    assert {at: v for at, v in enumerate(lab.switch("s1").register("tos_register")) if v} == {
        50: 50,
        1: 20,
    }


@pytest.mark.parametrize(("kind", "third"), [("resubmit", 255), ("recirculate", 253)])
def test_resubmit_recirculate(example, kind, third):
    lab = example("resubmit_recirculate", f"{kind}App.json")
    caused_by(lab, "h1", sys.executable, "send.py", "10.0.1.2", "200")
    assert lab.switch("s1").register_cell(f"{kind}_register", 2) == third


def test_recirculate_and_add_header(example):
    lab = example("recirculate_and_add_header")
    for index in range(3):  # Its own script for this needs Thrift.
        lab.switch("s1").set_register("recirculate_register", 7 + index, index)
    seen = caused_by(lab, "h1", sys.executable, "send_carrier.py", "3")
    assert [sorted(frame[15:18]) for node, frame in seen if node == "h2"] == [[7, 8, 9]]
