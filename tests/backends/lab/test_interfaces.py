"""What users do to a lab's interfaces and sockets by hand."""

import socket

import pytest

from bierlab.backends.lab.probe import Probe, ping, send
from bierlab.cli.lab_text import status_text
from bierlab.errors import BadInput
from support.runs import IN_MININET

pytestmark = pytest.mark.mininet


def ip(lab, node, *commands):
    script = " && ".join(f"ip {command}" for command in commands)
    assert lab.exec(node, ["sh", "-c", script]).returncode == 0


def test_one_socket_joins_as_many_groups_as_the_switches_hold(any_lab):
    with any_lab.udp_socket("h1") as member:
        for number in range(4096):
            request = bytes([239, 2, *divmod(number, 256), 10, 0, 0, 1])
            member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
        assert any_lab.exec("h1", ["cat", "/proc/net/igmp"]).stdout.count("02EF") == 4096


def test_a_host_whose_interface_is_down_is_named_and_comes_back_whole(any_lab):
    def routes():
        return sorted(any_lab.exec("h2", ["sh", "-c", "ip route; ip neigh"]).stdout.splitlines())

    before = routes()
    ip(any_lab, "h2", "link set h2-eth0 down")
    assert any_lab.status().unreachable == ["h2"]
    assert "h2-eth0 is down" in status_text(any_lab.status())
    ip(any_lab, "h2", "link set h2-eth0 up", "link set h2-eth0 down", "link set h2-eth0 up")
    assert routes() == before
    assert (any_lab.status().unreachable, any_lab.status().interfaces) == ([], [])
    with any_lab.udp_socket("h2") as sender, any_lab.udp_socket("h5") as receiver:
        receiver.bind(("", 5000))
        with any_lab.delivers_exactly("h5"):
            sender.sendto(b"x", ("10.0.0.5", 5000))


def test_a_switch_carries_on_while_one_of_its_interfaces_is_down(lab):
    ip(lab, "l1", "link set l1-eth3 down")
    assert [(link.a, link.b) for link in lab.status().links if not link.up] == [("l1:3", "s1:1")]
    assert send(lab, Probe("h1")).faults == []
    ip(lab, "l1", "link set l1-eth3 up")
    assert all(link.up for link in lab.status().links)
    assert [send(lab, Probe("h1", entropy=entropy)).faults for entropy in (0, 1)] == [[], []]


@pytest.mark.parametrize("backend", IN_MININET)
def test_a_deleted_interface_is_a_lost_link_and_the_rest_carry_on(bier_lab, backend):
    lab = bier_lab("single-switch:hosts=4", backend)
    lab.set_loss("h3", "s1", 0.5)
    send(lab, Probe("h1"), count=4)
    counted = lab.link_bytes()
    ip(lab, "s1", "link del s1-eth3")
    ip(lab, "h4", "link del h4-eth0")
    assert lab.status().unreachable == ["h3", "h4"]
    assert "s1-eth3 is deleted" in status_text(lab.status())
    assert lab.link_bytes() == counted
    lab.restart("s1")
    assert [host for host, time_s in ping(lab, Probe("h1")).items() if time_s] == ["h2"]
    with pytest.raises(BadInput, match="s1-eth3 is deleted"):
        lab.set_link("h3", "s1", up=True)
    with pytest.raises(BadInput, match="h4-eth0 is deleted"):
        send(lab, Probe("h4"))
