"""The solved exercises of p4lang/tutorials do what their READMEs say."""

import os
import shutil
import struct
import sys
from pathlib import Path

import pytest
from scapy.layers.inet import IP, TCP, IPOption

from bierlab.errors import BadInput
from bierlab.program import compile_p4
from support import exercises
from support.exercises import all_ping, caused_by, delivered, packet, pings

pytestmark = exercises.needing("BIERLAB_TUTORIALS", "p4lang/tutorials")
POD = "pod-topo/topology.json"


@pytest.fixture(params=exercises.BACKENDS)
def solved(request, tmp_path, monkeypatch):
    root = os.environ["BIERLAB_TUTORIALS"]
    with exercises.starting(root, request.param, tmp_path, monkeypatch, ["utils"]) as up:
        yield lambda name, topology="topology.json", program=None: up(
            f"exercises/{name}", topology, "--p4", program or f"solution/{name}.p4"
        )


def at_hosts(frames):
    return [(node, frame) for node, frame in frames if node[0] == "h"]


@pytest.mark.parametrize("topology", [POD, "triangle-topo/topology.json"])
def test_basic(solved, topology):
    assert all_ping(solved("basic", topology))


def test_basic_tunnel(solved):
    lab = solved("basic_tunnel")
    for options, receiver in ([], "h3"), (["--dst_id", "2"], "h2"):
        seen = caused_by(lab, "h1", sys.executable, "send.py", "10.0.3.3", "hello", *options)
        assert [node for node, frame in at_hosts(seen) if frame.endswith(b"hello")] == [receiver]


def test_calc(solved):
    words = "exec", "h1", "--name", solved("calc").name, "--", sys.executable, "calc.py"
    assert "\n42\n" in exercises.bierlab(*words, input="40+2\nquit\n").stdout


def test_ecn(solved):
    lab = solved("ecn")
    capable = packet(lab, "h1", "h2", tos=1)
    assert delivered(lab, "h1", capable)[0][1][IP].tos == 1
    assert 3 in {got[IP].tos for got in exercises.behind_a_queue(lab, "h11", "h1", "h2", capable)}


def test_mri(solved):
    lab = solved("mri")
    asking = packet(lab, "h1", "h2", options=[IPOption(bytes([31, 4, 0, 0]))])
    arrived = exercises.behind_a_queue(lab, "h11", "h1", "h2", asking)
    traces = [struct.unpack_from("!H4I", bytes(got), 36) for got in arrived]
    assert {(count, first, last) for count, last, _, first, _ in traces} == {(2, 1, 2)}
    assert max(depth for *_, depth in traces) > 0


def test_firewall(solved):
    lab = solved("firewall", POD)
    pairs = ("h1", "h2"), ("h1", "h3"), ("h3", "h1")
    assert [exercises.connects(lab, *pair) for pair in pairs] == [True, True, False]


def test_link_monitor(solved):
    lab = solved("link_monitor", POD)
    seen = caused_by(lab, "h1", "timeout", "4", sys.executable, "send.py")
    assert {(node, frame[14]) for node, frame in at_hosts(seen)} == {("h1", 9)}  # hops


def test_load_balance(solved):
    lab = solved("load_balance")
    flows = [packet(lab, "h1", "h2", TCP(sport=port, flags="R")) for port in range(50000, 50012)]
    for flow in flows:
        flow[IP].dst = "10.0.0.1"
    assert {host for flow in flows for host, _ in delivered(lab, "h1", flow)} == {"h2", "h3"}


def test_multicast(solved):
    lab = solved("multicast", "sig-topo/topology.json")
    assert all_ping(lab, ["h1", "h2", "h3"])
    assert not pings(lab, "h1", "h4", wait_s=1)
    lab.switch("s1").set_multicast_group(1, [1, 2, 3, 4])
    assert pings(lab, "h2", "h4")


def test_qos(solved):
    lab = solved("qos")
    sent = [packet(lab, "h1", "h2", kind, tos=1) for kind in (None, TCP())]
    assert [delivered(lab, "h1", each)[0][1][IP].tos for each in sent] == [0xB9, 0xB1]


def test_source_routing(solved):
    lab = solved("source_routing")
    seen = caused_by(lab, "h1", sys.executable, "send.py", "10.0.2.2", typed="2 3 2 2 1\nq\n")
    assert [node for node, _ in seen][:6] == ["s1", "s2", "s3", "s1", "s2", "h2"]


def make_build(source):
    """What the exercises' `make build` leaves, and their controllers read."""
    program, stem = compile_p4(source), Path(source).stem
    for folder in "build", "logs":
        Path(folder).mkdir()
    Path(f"build/{stem}.json").write_text(program.bmv2_json)
    Path(f"build/{stem}.p4.p4info.txtpb").write_text(program.p4info_text)
    return shutil.copy("solution/mycontroller.py", "mycontroller.py")


def test_p4runtime(solved):
    lab = solved("p4runtime", program="advanced_tunnel.p4")
    assert not pings(lab, "h1", "h2", wait_s=1)
    with exercises.controller(lab, make_build("advanced_tunnel.p4"), "Reading tunnel counters"):
        lab.restart("controller")
        assert pings(lab, "h1", "h2")
        assert lab.switch("s1").counter("ingressTunnelCounter")[100].packets == 1
        with pytest.raises(BadInput, match="another controller holds"):
            lab.switch("s1").clear("ipv4_lpm")


def test_flowcache(solved):
    lab = solved("flowcache")
    with exercises.controller(lab, make_build("solution/flowcache.p4"), "on s3"):
        assert lab.exec("h1", ["ping", "-c2", "-w20", "h2"]).returncode == 0
        assert lab.switch("s1").entries("flow_cache")
