"""Our client with each kind of entity and notice, against BMv2 and against both our datapaths."""

import fcntl
import os
import socket
import struct
import time
from contextlib import ExitStack, closing

import pytest
from p4.v1 import p4runtime_pb2 as pb

from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.errors import BadInput, RunFailed
from bierlab.switch.entries import (
    CounterCell,
    Digest,
    DigestConfig,
    DirectCounter,
    DirectMeter,
    GroupMember,
    Idle,
    Lpm,
    MeterCell,
    PacketIn,
    ProfileGroup,
    ProfileMember,
    Range,
    Rates,
    RegisterCell,
    TableEntry,
    Ternary,
    ValueSet,
    WeightedAction,
)
from bierlab.switch.runtime.notices import DigestLists
from bierlab.topology.graph import Remote
from support import features
from support.bmv2_pipe import Bmv2Process
from support.externs import EXTERNS, Op
from support.features import answer, command, inserts, modifies
from support.wired import BMV2, BUILTIN, switch_process, wired

CPU = "--cpu-port", "1"  # where the program sends every frame
SIOCSIFFLAGS = 0x8914
RATES = Rates(10**6, 20, 2 * 10**6, 40)
INSERTED = [
    ProfileMember("paths", 1, "answer", (1,)),
    ProfileGroup("paths", 1, (GroupMember(1, 2),), 4),
    TableEntry("policed", (1,), "police"),
    TableEntry("by_selector", (Lpm(0, 8),), "", group=1),
    TableEntry("ageing", (7,), "NoAction", idle_timeout_ns=10**12),
    DigestConfig("learnt_t", 10**6, 2, 10**9),
]
MODIFIED = [
    DirectMeter("policed", (1,), RATES),
    DirectCounter("policed", (1,), 3, 300),
    MeterCell("by_bytes", 2, RATES),
    CounterCell("commands", 1, 4, 400),
]
ONLY_OURS = [
    RegisterCell("signs", 1, 0x800),
    RegisterCell("totals", 3, 0x80),
    ValueSet("triples", ((Ternary(1, 3), Range(2, 9), None),)),
]


@pytest.fixture(
    scope="module", params=[pytest.param("bmv2", marks=pytest.mark.bmv2), "user", "ebpf"]
)
def server(request):
    with ExitStack() as stack:
        if request.param == "bmv2":
            process = stack.enter_context(closing(Bmv2Process(*CPU)))
            process.wait_for_socket()
            yield request.param, process.address
            return
        if request.param == "ebpf":
            features.need_ebpf()
        flags = "--no-p4", "--datapath", request.param, *CPU
        yield request.param, stack.enter_context(switch_process(*flags))[0]


@pytest.fixture
def device(server):
    with P4RuntimeDevice(Remote(server[1]), EXTERNS) as device:
        device._load(EXTERNS)
        yield device


def next_of(device, kind, timeout_s=10):
    deadline_s = time.monotonic() + timeout_s
    while notice := device.receive(deadline_s - time.monotonic()):
        if isinstance(notice, kind):
            return notice
    return None


def exchange(device, op, **fields):
    device.send_packet(command(op, **fields))
    return answer(next_of(device, PacketIn).payload).value


def test_each_kind_of_entity_is_fetched_as_it_was_written(server, device):
    modified = MODIFIED + ONLY_OURS * (server[0] != "bmv2")
    assert device.fetch(DigestConfig) == []
    device.write(inserts(INSERTED) + modifies(*modified))
    for entity in INSERTED + modified:
        assert device.fetch(type(entity)).count(entity) == 1
        assert entity in device.fetch(type(entity), entity[0], getattr(entity, "cell", None))
    assert device.default_entry("ageing") == TableEntry("ageing", (), "NoAction")
    device.write(modifies(MeterCell("by_packets", None, RATES)))
    assert [cell.rates for cell in device.fetch(MeterCell, "by_packets")] == [RATES] * 4
    with pytest.raises(RunFailed, match="cannot read from"):
        device.fetch(MeterCell, "by_bytes", 4)


def test_reconciling_keeps_all_that_a_controller_set(server, device):
    if server[0] == "bmv2":
        pytest.skip("BMv2 carries over fewer kinds of entity")
    kept = INSERTED + [
        each
        for each in MODIFIED + ONLY_OURS
        if isinstance(each, DirectMeter | MeterCell | ValueSet)
    ]
    device.write(inserts(INSERTED) + modifies(*kept[len(INSERTED) :]))
    config = {"p4info": device._codec.p4info}
    request = pb.SetForwardingPipelineConfigRequest(
        **device._client.sender(), action="RECONCILE_AND_COMMIT", config=config
    )
    device._client.stub.SetForwardingPipelineConfig(request)
    assert all(entity in device.fetch(type(entity)) for entity in kept)


def test_a_meter_earns_tokens_as_time_passes(device):
    device.write(modifies(MeterCell("by_packets", 0, Rates(0, 1, 4, 2))))
    assert [exchange(device, Op.PACKETS) for _ in range(2)] == [0, 1]
    assert any(exchange(device, Op.PACKETS) == 2 for _ in range(50))
    time.sleep(0.3)
    assert exchange(device, Op.PACKETS) == 1


def test_a_digest_comes_once_until_it_is_acknowledged(device):
    device.write(inserts([DigestConfig("learnt_t", ack_timeout_ns=10**12)]))
    for wide in (1 << 79, 1 << 79, 1 << 79, 2):
        device.send_packet(command(Op.LEARN, small=9, wide=wide))
    time.sleep(0.3)  # for all four to arrive before the first is acknowledged
    learnt = [next_of(device, Digest) for _ in range(2)]
    assert learnt == [Digest("learnt_t", (1 << 79, 1, 9)), Digest("learnt_t", (2, 1, 9))]
    device.send_packet(command(Op.LEARN, small=9, wide=1 << 79))
    assert next_of(device, Digest) == learnt[0]


def test_an_entry_without_traffic_is_reported_and_stays(device):
    idle, lasting = (
        TableEntry("ageing", (n,), "NoAction", (), 0, n) for n in (3 * 10**8, 4 * 10**9)
    )
    start_s = time.monotonic()
    device.write(inserts([idle, lasting._replace(idle_timeout_ns=10**12)]))
    assert next_of(device, Idle) == Idle(idle._replace(action=""))
    assert time.monotonic() - start_s > 0.29
    assert idle in device.fetch(TableEntry, "ageing")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize(
    "switch", [pytest.param(BMV2, marks=pytest.mark.bmv2), BUILTIN], ids=["bmv2", "builtin"]
)
def test_an_action_is_left_out_while_the_link_that_it_watches_is_down(switch):
    actions = WeightedAction("answer", (5,)), WeightedAction("answer", (6,), watch_port=2)
    entry = TableEntry("by_selector", (None,), "", action_set=actions)

    def set_link(is_up):
        fcntl.ioctl(lab.ends[2], SIOCSIFFLAGS, struct.pack("16sH22x", b"h2", is_up))
        lab.ends[2].getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)  # which clears it
        time.sleep(0 if switch == BUILTIN else 1.1)  # the kernel may take a second to tell the peer

    def answers():
        frames = (command(Op.SELECTOR, wide=n * 77777) for n in range(20))
        return {answer(lab.exchange(1, frame, 1)[0][1]).value for frame in frames}

    with (
        wired([1, 2], "--no-p4", command=switch) as lab,
        P4RuntimeDevice(Remote(lab.address), EXTERNS) as device,
    ):
        set_link(0)
        device.write(inserts([entry]))
        assert device.fetch(TableEntry, "by_selector") == [entry]
        assert device.fetch(ProfileMember) == device.fetch(ProfileGroup) == []
        changes = [(1, {5, 6}), (0, {5})] * (switch == BUILTIN)  # BMv2 looks at a port only once
        for is_up, expected in [(0, {5}), *changes]:
            set_link(is_up)
            deadline_s = time.monotonic() + 10
            while answers() != expected:
                assert time.monotonic() < deadline_s
                time.sleep(0.05)


def test_a_running_switch_explains_a_frame_unless_it_is_bmv2(server, device):
    local, frame = features.in_user_space(EXTERNS), command(Op.SELECTOR, wide=1 << 79)
    for switch in (device, local):
        switch.write(inserts(INSERTED))
    if server[0] == "bmv2":
        with pytest.raises(BadInput, match="cannot explain a frame"):
            device.explain(2, frame)
    else:
        assert device.explain(2, frame) == local.explain(2, frame)


def test_digests_are_gathered_by_size_and_time_and_held_back_until_the_ack_timeout():
    lists, config = DigestLists(), DigestConfig("d", 10, 3, 100)

    def due(now_ns, digests=""):
        return ["".join(each) for _, each in lists.due(config, digests, now_ns)]

    assert [due(0, "aab"), due(5, "cd"), due(14, "a"), due(15)] == [[], ["abc"], [], ["d"]]
    assert [due(104, "abc"), due(105, "dabc")] == [[], ["abc"]]
