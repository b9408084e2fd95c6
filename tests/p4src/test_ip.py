"""Hosts that know nothing of BIER."""

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from bierlab.topology.builder import Builder
from bierlab.wire.multiwrite import UDP_PORT

GROUP, GROUP_MAC = "239.1.1.1", "01:00:5e:01:01:01"


def datagram(address, mac, port=5001):
    ethernet = Ether(src="02:00:00:00:00:01", dst=mac)
    return bytes(ethernet / IP(src="10.0.0.1", dst=address, ttl=1) / UDP(dport=port) / (b"x" * 99))


@pytest.fixture
def fabric(fabric_of):
    return fabric_of("leaf-spine:leaves=2,hosts=2,spines=2")


@pytest.mark.parametrize("port", [5001, UDP_PORT])
def test_unicast_arrives_unchanged_but_for_the_receivers_mac(fabric, port):
    for host in fabric.topology.hosts[1:]:
        sent = datagram(host.ip, "02:ff:00:00:00:01", port)
        assert fabric.deliveries("h1", sent) == [(host.name, datagram(host.ip, host.mac, port))]


def test_hosts_may_have_any_addresses(fabric_of):
    net = Builder()
    net.switch("s1")
    for ip in ("192.168.7.9", "10.0.1.255", "10.0.2.0", "1.0.0.1"):
        net.link(net.host(ip=ip), "s1")
    fabric = fabric_of(net.build("scattered"))
    for host in fabric.topology.hosts[1:]:
        assert fabric.receivers("h1", datagram(host.ip, host.mac)) == [host.name]


def test_an_unknown_address_or_group_is_dropped_and_counted(fabric):
    frames = [datagram(address, GROUP_MAC) for address in ("10.0.0.0", "10.0.0.5", GROUP)]
    assert fabric.receivers("h1", *frames) == []
    assert fabric.new_drops() == {"unknown_address": 2, "unknown_group": 1}


def test_any_host_reaches_a_groups_members_but_not_itself(fabric):
    fabric.controller.set_group(GROUP, ["h1", "h3", "h4"])
    sent = datagram(GROUP, GROUP_MAC)
    assert fabric.deliveries("h1", sent) == [("h3", sent), ("h4", sent)]
    assert fabric.receivers("h2", sent) == ["h1", "h3", "h4"]
    assert fabric.receivers("h3", sent) == ["h1", "h4"]
    assert fabric.new_drops() == {}


def test_groups_and_unicast_span_sets(fabric_of):
    fabric = fabric_of("leaf-spine:leaves=5,hosts=60,spines=1", port_blocks=3)
    sent = datagram(GROUP, GROUP_MAC)
    for members in (["h2", "h256", "h257", "h300"], ["h300", "h299"], ["h2"], []):
        fabric.controller.set_group(GROUP, members)
        expected = sorted((name, sent) for name in members if name != "h300")
        assert fabric.deliveries("h300", sent) == expected
    for host in fabric.topology.hosts[254:258]:
        assert fabric.receivers("h1", datagram(host.ip, host.mac)) == [host.name]
    assert fabric.new_drops() == {}
