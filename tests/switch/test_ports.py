"""The switch as a process on real interfaces."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.switch.entries import Change, TableEntry, Update
from bierlab.switch.layout import SPARE
from bierlab.topology.graph import Remote
from support import features, vectors
from support.features import ENTRIES, FEATURES, Op, answer, command, in_user_space, inserts
from support.wired import wired

pytestmark = [pytest.mark.mininet, pytest.mark.skipif(os.geteuid(), reason="needs real root")]
BURST = 1500


@pytest.fixture(scope="module", params=["user", "ebpf"])
def running(request):
    if request.param == "ebpf":
        features.need_ebpf()
    with (
        wired(range(4), "--no-p4", "--datapath", request.param) as switch,
        P4RuntimeDevice(Remote(switch.address), FEATURES, timeout_s=60) as device,
    ):
        device.write(inserts(ENTRIES))
        yield switch, device


def test_frames_on_the_wire_are_bmv2s(running):
    recording = vectors.load("features")
    for (port, frame), expected in zip(recording.arrivals, recording.outputs, strict=True):
        assert running[0].exchange(port, frame, len(expected)) == expected


@pytest.mark.parametrize("tags", ["81000005", "88a80007 81000005"])
def test_vlan_tags_reach_the_program_in_the_frame_and_leave_once(running, tags):
    frame = bytes(12) + bytes.fromhex(tags) + b"\x88\xb5" + bytes(range(60))
    assert running[0].exchange(0, frame, 1) == in_user_space().process(0, frame)


def test_copies_of_a_jumbo_frame_may_differ_in_length(running):
    frame, reference = command(Op.MULTICAST, nibble=1, payload=os.urandom(9000)), in_user_space()
    reference.write(inserts(ENTRIES))
    copies = running[0].exchange(0, frame, 4)
    assert copies == sorted(reference.process(0, frame))
    assert len({len(copy) for _, copy in copies}) == 2


def from_two_cpus(switch, frame):
    """The halves of each answer, when two ports send a burst at the same time."""

    def burst(port, cpu):
        os.sched_setaffinity(0, {cpu})
        together.wait()
        for _ in range(BURST):
            switch.ends[port].send(frame)

    cpus, together = sorted(os.sched_getaffinity(0)), threading.Barrier(2)
    with ThreadPoolExecutor() as pool:
        bursts = [pool.submit(burst, *pair) for pair in ((2, cpus[0]), (3, cpus[-1]))]
    assert [each.result() for each in bursts] == [None, None]
    return [divmod(answer(out).value, 2**32) for _, out in switch.receive(2 * BURST)]


def test_a_packets_register_updates_happen_together_across_cpus(running):
    slow = command(Op.TALLY, small=2000)
    seen = sorted(pair for _ in range(5) for pair in from_two_cpus(running[0], slow))
    first = seen[0][0]
    assert seen == [(count, count) for count in range(first, first + 10 * BURST)]


def test_a_packet_sees_an_entry_whole_while_it_is_replaced(running):
    switch, device = running
    versions = [TableEntry("by_word", (5,), "answer_twice", (n, n)) for n in range(1, 2 * SPARE)]
    device.write(inserts(versions[:1]))
    with ThreadPoolExecutor() as pool:
        writing, seen = pool.submit(device.write, [Update(Change.MODIFY, v) for v in versions]), []
        while not seen or not writing.done():
            seen += from_two_cpus(switch, command(Op.EXACT, word=5))
    writing.result()
    assert len(seen) % (2 * BURST) == 0
    assert all(high == low != 0 for high, low in seen)


def test_by_default_the_switch_says_where_it_forwards_and_stops_when_killed():
    features.need_ebpf()
    with wired([0, 1], "--no-p4") as switch:
        with P4RuntimeDevice(Remote(switch.address), FEATURES, timeout_s=60):
            assert "forwarding in eBPF" in switch.process.stderr.readline()
        assert len(switch.exchange(0, command(Op.FORWARD), 1)) == 1
        switch.process.kill()
        switch.process.wait()
        switch.ends[0].send(command(Op.FORWARD))
        assert switch.receive(1, timeout_s=0.1) == []


def test_a_program_given_as_a_file_forwards_without_a_controller():
    with wired([0, 1], str(features.JSON), "--datapath", "user") as switch:
        ((_, frame),) = switch.exchange(0, command(Op.CONSTANT, small=7), 1)
    assert answer(frame).value == 3


def test_a_copy_may_be_shorter_than_the_headers_that_the_kernel_found(running):
    frame = bytearray(command(Op.TRUNCATE, payload=bytes(60)))
    frame[12:14] = b"\x86\xdd"  # IPv6, whose header would end at byte 54
    reference = in_user_space()
    reference.write(inserts(ENTRIES))
    expected = reference.process(0, bytes(frame))
    assert [len(copy) for _, copy in expected] == [40]
    assert running[0].exchange(0, bytes(frame), 1) == expected
