"""Groups, with the programs that users bring."""

import shutil
import subprocess

import pytest

from bierlab.backends.lab.probe import Probe, send
from bierlab.errors import BadInput
from support.streams import Stream, member_socket

pytestmark = pytest.mark.mininet
GROUP = "239.1.1.1"


def test_a_plain_udp_socket_reaches_exactly_the_members(lab):
    lab.add_group(GROUP, ["h2", "h5"])
    with lab.udp_socket("h3") as sender, member_socket(lab, "h5", GROUP, 7000) as member:
        with lab.delivers_exactly("h2", "h5", containing=b"hello"):
            sender.sendto(b"hello", (GROUP, 7000))
        member.settimeout(10)
        assert member.recv(100) == b"hello"


def test_joining_leaving_and_removing_take_effect_before_they_return(lab):
    lab.add_group(GROUP, ["h2"])
    lab.join(GROUP, ["h6", "h3"])
    lab.leave(GROUP, ["h2"])
    assert lab.groups() == {GROUP: ("h3", "h6")}
    assert send(lab, Probe("h1", [GROUP])).received == {"h3": 1, "h6": 1}
    lab.remove_group(GROUP)
    with lab.udp_socket("h1") as sender, lab.delivers_exactly():
        sender.sendto(b"to no one", (GROUP, 7000))


def test_only_edge_switches_hold_a_group(any_lab):
    any_lab.add_group(GROUP, ["h2", "h5"])
    assert any_lab.tables("l2")["groups"] == [{"address": GROUP, "members": ["h2", "h5"]}]
    assert any_lab.tables("s1")["groups"] == []


def test_a_thousand_joins_and_leaves_cost_steady_members_nothing(lab):
    lab.add_group(GROUP, ["h2", "h5"])
    with Stream(lab, "h1", GROUP, ["h2", "h5"], lossless=True) as stream:
        for turn in range(500):
            visitor = [("h3", "h4", "h6")[turn % 3]]
            lab.join(GROUP, visitor)
            lab.leave(GROUP, visitor)
        stream.until_flowing()
    assert stream.sent > 100
    assert (stream.lost(), stream.duplicates()) == (0, 0)


def test_the_assertion_names_each_host_that_got_too_much_or_too_little(any_lab):
    with (
        pytest.raises(AssertionError, match="h3 got 0 of 1; h4 got 1 of 0"),
        any_lab.delivers_exactly("h2", "h3"),
    ):
        send(any_lab, Probe("h1", ["h2", "h4"]))


@pytest.mark.skipif(not shutil.which("ping"), reason="ping is not on PATH")
def test_ping_finds_a_host_by_name_with_a_packet_that_needs_fragments(lab):
    assert lab.exec("h4", ["ping", "-c1", "-s9000", "h5"]).returncode == 0


@pytest.mark.skipif(not shutil.which("iperf"), reason="iperf is not on PATH")
@pytest.mark.parametrize(
    ("server", "client", "report"),
    [([], ["h5"], "100 KBytes"), (["-u", "-B", GROUP], [GROUP, "-u", "-b4M"], "(0%)")],
    ids=["tcp", "multicast"],
)
def test_iperf_runs_unmodified(lab, server, client, report):
    lab.add_group(GROUP, ["h5"])
    with lab.popen("h5", ["iperf", "-s", *server], stdout=subprocess.PIPE, text=True) as serving:
        try:
            next(line for line in serving.stdout if "size" in line)
            assert lab.exec("h2", ["iperf", "-c", *client, "-n100K"]).returncode == 0
            assert report in next(line for line in serving.stdout if " sec " in line)
        finally:
            serving.kill()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lab: lab.add_group("10.0.0.1", ["h1"]), "not an IPv4 multicast address"),
        (lambda lab: lab.add_group("239.2.2.2", ["h1", "H3"]), "did you mean 'h3'"),
        (lambda lab: lab.add_group(GROUP, ["h1"]), "exists; use `group join`"),
        (lambda lab: lab.join("239.1.1.11", ["h1"]), f"did you mean '{GROUP}'"),
        (lambda lab: lab.join(GROUP, ["h1", "$(true)"]), "unknown host"),
        (lambda lab: lab.leave(GROUP, ["h2", "h3"]), "h3 is not in"),
        (lambda lab: lab.remove_group("239.9.9.9"), "unknown group"),
    ],
)
def test_a_bad_change_is_refused_and_changes_nothing(any_lab, change, message):
    any_lab.add_group(GROUP, ["h2"])
    with pytest.raises(BadInput, match=message):
        change(any_lab)
    assert any_lab.groups() == {GROUP: ("h2",)}
    assert any_lab.tables("l1")["groups"] == [{"address": GROUP, "members": ["h2"]}]
