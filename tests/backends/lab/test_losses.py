"""Frames that switches and their links lose, which no program drops."""

import os
import subprocess
import sys

import pytest
from scapy.layers.l2 import Ether

from bierlab.backends.lab import needs
from bierlab.backends.lab.probe import Probe, send
from bierlab.topology.load import load_topology
from bierlab.wire.bier import BIER, Proto
from bierlab.wire.idlist import id_lists, list_header
from support.streams import Stream, stalled

pytestmark = pytest.mark.mininet
SIZE = 100


def frame(header):
    return bytes(Ether(src="02:00:00:00:00:01", dst="ff:ff:ff:ff:ff:ff") / header).ljust(SIZE, b"x")


def flood(lab, frames):
    """The copies that hosts other than h1 got, and those counted as dropped."""
    before, drops = lab.link_bytes(), lab.queue_drops()
    with stalled(lab, "s1", 600):
        for _ in range(frames // 1000):
            lab.inject("h1", [frame(BIER(proto=Proto.OAM, bitstring=0b11111110))] * 1000)
    grown = zip(lab.topology.arcs, before, lab.settled_link_bytes(), strict=True)
    got = sum(b - a for arc, a, b in grown if arc.src.node == "s1") // SIZE
    return got, lab.queue_drops() - drops


@pytest.mark.bmv2
def test_every_copy_that_bmv2_does_not_send_is_counted(bier_lab):
    lab = bier_lab(load_topology("single-switch:hosts=8").with_defaults(10e9, 0, 0), "bmv2")
    frames, fan_out = 3000, 7  # More than its capture ring holds.
    got, dropped = flood(lab, frames)
    at_egress = lab.tables("s1")["drops"].get("queue_full", 0)
    at_ingress = dropped - at_egress
    assert at_ingress > 0
    assert got + at_egress == (frames - at_ingress) * fan_out
    lab.restart("s1")
    assert lab.queue_drops() == dropped


def test_copies_that_go_round_or_that_the_program_drops_are_not_lost(lab):
    drops = lab.queue_drops()
    lab.add_group("239.1.1.1", ["h2", "h3", "h6"])
    with Stream(lab, "h1", "239.1.1.1", ["h3"], interval_s=0.005) as stream:
        lab.set_link("l1", "s1", False, reconverge_after_s=0.1)  # Backups recirculate.
        lab.inject("h1", [frame(list_header(*id_lists([2, 5]), proto=Proto.OAM))])  # Resubmitted.
        send(lab, Probe("h1", ttl=1))
        stream.until_flowing()
    assert lab.queue_drops() == drops


REMOTE = """
import socket, subprocess, sys

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from bierlab import Lab
from bierlab.backends.lab.system import iproute
from bierlab.cli.lab_text import status_text

MAC = "02:00:00:00:00:01"
iproute.disable_ipv6()
pairs = {"a1": "h1", "b1": "h2", "a2": "b2"}
iproute.batch("ip", [f"link add {a} type veth peer name {b}" for a, b in pairs.items()])
iproute.batch("ip", [f"link set {name} up" for name in ["lo", *pairs, *pairs.values()]])
iproute.disable_offloads([*pairs, *pairs.values()])
for number, name in enumerate("ab"):
    ports = f"-i 1@{name}1 -i 2@{name}2 --device-id {number}"
    options = f"--no-p4 {ports} -- --grpc-server-addr 127.0.0.1:5005{number}"
    subprocess.Popen([*sys.argv[2:], *options.split()], stdout=subprocess.DEVNULL)
with Lab.start(sys.argv[1]) as lab:
    sender, receiver = (socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in "ab")
    sender.bind(("h1", 0x800))
    receiver.bind(("h2", 0x800))
    for size in 1472, 1440, 1428:
        headers = Ether(src=MAC, dst=MAC) / IP(src="10.0.0.1", dst="10.0.0.2") / UDP()
        sender.send(bytes(headers / bytes(size)))
    print(len(receiver.recv(9000)), lab.tables("a")["drops"], lab.tables("b")["drops"])
    print(status_text(lab.status()))
"""
TWO_SWITCHES = """
hosts: [h1, h2]
switches:
  - {name: a, remote: {address: "127.0.0.1:50050", device_id: 0}}
  - {name: b, remote: {address: "127.0.0.1:50051", device_id: 1}}
links: [[h1, "a:1"], [h2, "b:1"], ["a:2", "b:2"]]
"""


def test_what_a_small_mtu_between_remote_switches_loses_is_counted(tmp_path):
    if reason := needs.missing("builtin"):
        pytest.skip(reason)
    (tmp_path / "two.yaml").write_text(TWO_SWITCHES)
    switch = [sys.executable, "-m", "bierlab", "switch"]
    command = [*needs.unshare_command(), sys.executable, "-c", REMOTE, tmp_path / "two.yaml"]
    environment = {**os.environ, "PATH": needs.search_path()}
    printed = subprocess.check_output([*command, *switch], text=True, env=environment, timeout=120)
    assert printed.startswith("1470 {'lost_on_link_to_b': 2} {}")
    assert "1560 for 1500" in printed
