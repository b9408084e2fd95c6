"""The P4Runtime server, against the specification, through plain gRPC and p4runtime-shell."""

import itertools
import queue
import shutil
import subprocess
import sys

import grpc
import pytest
from google.protobuf import any_pb2
from google.rpc import status_pb2
from p4.v1 import p4runtime_pb2 as pb
from p4.v1 import p4runtime_pb2_grpc

from bierlab.program import shipped
from bierlab.switch.codec import Codec
from bierlab.switch.entries import Change, CounterCell, MulticastGroup, TableEntry, Update
from bierlab.switch.status import Code
from support import features
from support.features import CPU_PORT, ENTRIES, FEATURES, inserts
from support.wired import switch_process

CODEC = Codec(FEATURES.p4info_text)
Set, Get = pb.SetForwardingPipelineConfigRequest, pb.GetForwardingPipelineConfigRequest
BIDS = itertools.count(10, 10)


class Client:
    def __init__(self, channel, bid, device_id=7):
        self.stub, self.requests = p4runtime_pb2_grpc.P4RuntimeStub(channel), queue.SimpleQueue()
        self.replies = self.stub.StreamChannel(iter(self.requests.get, None), timeout=60)
        self.sender = {"device_id": device_id, "election_id": {"low": bid}}
        self.send(arbitration=self.sender)

    def send(self, **message):
        self.requests.put(pb.StreamMessageRequest(**message))

    def standing(self):
        return next(self.replies).arbitration.status.code

    def leave(self):
        self.requests.put(None)
        list(self.replies)

    def load(self, action=Set.VERIFY_AND_COMMIT, bmv2_json=FEATURES.bmv2_json, p4info=CODEC.p4info):
        config = {"p4info": p4info, "p4_device_config": bmv2_json.encode(), "cookie": {"cookie": 5}}
        self.stub.SetForwardingPipelineConfig(Set(**self.sender, action=action, config=config))

    def write(self, updates, **options):
        messages = [CODEC.encode_update(u) if isinstance(u, Update) else u for u in updates]
        self.stub.Write(pb.WriteRequest(**self.sender, updates=messages, **options))

    def read(self, *entities):
        replies = self.stub.Read(pb.ReadRequest(device_id=7, entities=entities))
        return [entity for reply in replies for entity in reply.entities]

    def entries(self):
        return sorted(repr(CODEC.decode(entity)) for entity in self.read(*CODEC.everything()))


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value


def code_of(call, *arguments, **options):
    return refusal(call, *arguments, **options).code().value[0]


def codes_by_update(error):
    status = status_pb2.Status.FromString(
        dict(error.trailing_metadata())["grpc-status-details-bin"]
    )
    return [pb.Error.FromString(detail.value).canonical_code for detail in status.details]


def serving(mode):
    if mode == "ebpf":
        features.need_ebpf()
    flags = "--no-p4", "--device-id", "7", "--cpu-port", str(CPU_PORT), "--datapath", mode
    return switch_process(*flags)


@pytest.fixture(scope="module", params=["user", "ebpf"])
def channel(request):
    with serving(request.param) as (address, _), grpc.insecure_channel(address) as channel:
        yield channel


@pytest.fixture
def primary(channel):
    client = Client(channel, next(BIDS))
    assert client.standing() == Code.OK
    client.load()
    client.write(inserts(ENTRIES))
    yield client
    client.leave()


def test_what_was_written_is_read_back(primary):
    assert primary.entries() == sorted(map(repr, ENTRIES))
    noted = CODEC.encode_update(Update(Change.MODIFY, ENTRIES[0]))
    noted.entity.table_entry.metadata = b"mine"
    primary.write([noted])
    assert primary.read(noted.entity) == [noted.entity]


@pytest.mark.parametrize(
    "written",
    [
        {"multicast_group_entry": {"multicast_group_id": 1, "metadata": b"mine"}},
        {"clone_session_entry": {"session_id": 1}},
    ],
)
def test_replicas_read_back_in_the_form_in_which_they_were_written(primary, written):
    replicas = [{"port": b"\1\2"}, {"egress_port": 3, "instance": 1}, {"port": b"\0\1"}]
    entry = {kind: fields | {"replicas": replicas} for kind, fields in written.items()}
    entity = pb.Entity(packet_replication_engine_entry=entry)
    primary.write([pb.Update(type=pb.Update.MODIFY, entity=entity)])
    assert primary.read(entity) == [entity]
    assert CODEC.decode(entity).replicas == ((1, 0), (3, 1), (258, 0))


def test_a_read_with_a_bad_request_gives_the_good_entities_and_then_each_status(primary):
    good = [CODEC.encode(entry) for entry in ENTRIES[:2]]
    asked = [good[0], pb.Entity(table_entry={"table_id": 1}), good[1]]
    replies = primary.stub.Read(pb.ReadRequest(device_id=7, entities=asked))
    assert list(next(replies).entities) == good
    assert codes_by_update(refusal(next, replies)) == [Code.OK, Code.NOT_FOUND, Code.OK]


def test_the_status_of_a_large_batch_fits_the_limit_that_the_specification_advises():
    limit = 8192 + 100 * 1000
    options = [(f"grpc.{kind}max_metadata_size", limit) for kind in ("", "absolute_")]
    with serving("user") as (address, _), grpc.insecure_channel(address, options) as channel:
        client = Client(channel, 1)
        client.standing()
        client.load()
        too_wide = CODEC.encode_update(inserts(ENTRIES)[0])
        too_wide.entity.table_entry.match[0].exact.value = b"\1" * 100
        assert codes_by_update(refusal(client.write, [too_wide] * 1000)) == [11] * 1000


def test_a_program_may_come_in_the_older_envelope_or_be_the_one_that_is_running(primary):
    wrapped = any_pb2.Any(value=FEATURES.bmv2_json.encode()).SerializeToString()
    for blob in (b"\x08\x01\x1a" + wrapped[1:], b"\x08\x01", b""):  # field 3 has the JSON
        config = {"p4info": CODEC.p4info, "p4_device_config": blob}
        request = Set(**primary.sender, action=Set.VERIFY_AND_COMMIT, config=config)
        primary.stub.SetForwardingPipelineConfig(request)
        primary.write(inserts(ENTRIES))
        kept = primary.stub.GetForwardingPipelineConfig(Get(device_id=7)).config
        assert kept.p4_device_config == blob


def test_wildcard_reads_give_const_and_default_entries(primary):
    everything = [CODEC.decode(e) for e in primary.read(pb.Entity(table_entry={}))]
    assert [entry.params for entry in everything if entry.table == "by_constant"] == [(3,), (1,)]
    (default,) = primary.read(CODEC.encode(TableEntry("by_word", (), "")))
    assert CODEC.decode(default) == TableEntry("by_word", (), "NoAction")


def test_each_update_of_a_batch_is_tried_and_gets_its_own_status(primary):
    def spoilt(change):
        update = CODEC.encode_update(Update(Change.INSERT, TableEntry("by_word", (99,), "drop")))
        change(update.entity.table_entry)
        return update

    new = [TableEntry("by_word", (word,), "drop") for word in range(10, 16)]
    batch = {
        Code.ALREADY_EXISTS: inserts(ENTRIES[:1]),
        Code.NOT_FOUND: [Update(Change.DELETE, MulticastGroup(9, ()))],
        Code.OUT_OF_RANGE: [spoilt(lambda e: setattr(e.match[0].exact, "value", b"\1" * 5))],
        Code.INVALID_ARGUMENT: [
            spoilt(lambda entry: entry.ClearField("match")),
            spoilt(lambda entry: entry.ClearField("action")),
            spoilt(lambda entry: entry.match.add(field_id=1)),
            spoilt(lambda entry: setattr(entry.match[0].lpm, "value", b"\1")),
            spoilt(lambda entry: entry.action.action.params.add(param_id=1, value=b"\1")),
            pb.Update(type=pb.Update.INSERT),
        ],
        Code.UNIMPLEMENTED: [pb.Update(type=pb.Update.MODIFY, entity={"extern_entry": {}})],
        Code.OK: inserts(new[:5]),
        Code.RESOURCE_EXHAUSTED: inserts(new[5:]),
    }
    error = refusal(primary.write, list(itertools.chain(*batch.values())))
    assert error.code() == grpc.StatusCode.UNKNOWN
    assert codes_by_update(error) == [code for code, updates in batch.items() for _ in updates]
    assert primary.entries() == sorted(map(repr, ENTRIES + new[:5]))


def test_a_bad_config_leaves_the_running_pipeline_as_it_was(primary):
    other = Codec(shipped().p4info_text).p4info
    with_extern = FEATURES.bmv2_json.replace(
        '"extern_instances" : []', '"extern_instances" : [{"name":"m"}]'
    )
    assert code_of(primary.load, bmv2_json=FEATURES.bmv2_json[:999]) == Code.INVALID_ARGUMENT
    assert code_of(primary.load, bmv2_json="{}") == Code.INVALID_ARGUMENT
    assert code_of(primary.load, p4info=other) == Code.INVALID_ARGUMENT
    assert "the extern m" in refusal(primary.load, bmv2_json=with_extern).details()
    assert (
        code_of(primary.write, [], atomicity=pb.WriteRequest.DATAPLANE_ATOMIC) == Code.UNIMPLEMENTED
    )
    assert primary.entries() == sorted(map(repr, ENTRIES))


def test_verifying_changes_nothing_reconciling_keeps_entries_and_committing_clears_them(primary):
    commit = Set(**primary.sender, action=Set.COMMIT)
    assert code_of(primary.stub.SetForwardingPipelineConfig, commit) == Code.NOT_FOUND
    for action in (Set.VERIFY, Set.RECONCILE_AND_COMMIT):
        primary.load(action)
        assert primary.entries() == sorted(map(repr, ENTRIES))
    primary.load(Set.VERIFY_AND_SAVE)
    primary.stub.SetForwardingPipelineConfig(commit)
    assert primary.entries() == []
    config = primary.stub.GetForwardingPipelineConfig(Get(device_id=7)).config
    assert (config.p4info, config.cookie.cookie) == (CODEC.p4info, 5)


def test_a_packet_out_goes_through_the_program_and_can_come_back_as_a_packet_in(primary):
    to_cpu = {"metadata_id": 1, "value": bytes([CPU_PORT])}
    primary.send(packet={"payload": b"\x01\x85hello", "metadata": [to_cpu]})
    packet = next(primary.replies).packet
    assert (packet.payload, [item.value for item in packet.metadata]) == (b"hello", [b"\3", b"\5"])
    primary.send(packet={"metadata": [{"metadata_id": 9, "value": b"\1"}]})
    assert next(primary.replies).error.canonical_code == Code.INVALID_ARGUMENT


def test_counters_are_written_and_read(primary):
    cell, entry = (
        CODEC.queries(CounterCell, "by_nibble")[0],
        CODEC.encode(ENTRIES[0]._replace(action="")),
    )
    direct = pb.Entity(direct_counter_entry={"table_entry": entry.table_entry})
    cell.counter_entry.index.index = 3
    cell.counter_entry.data.packet_count = direct.direct_counter_entry.data.byte_count = 8
    primary.write([pb.Update(type=pb.Update.MODIFY, entity=each) for each in (cell, direct)])
    primary.write([Update(Change.MODIFY, ENTRIES[0]._replace(params=(1,)))])
    assert primary.read(cell, direct) == [cell, direct]
    assert len(primary.read(*CODEC.queries(CounterCell))) == 16
    cell.counter_entry.index.index = 16
    assert codes_by_update(refusal(primary.read, cell)) == [Code.OUT_OF_RANGE]


def test_the_highest_election_id_writes_and_nobody_inherits_its_place():
    with serving("user") as (address, _), grpc.insecure_channel(address) as channel:
        first = Client(channel, 2)
        assert first.standing() == Code.OK
        assert code_of(first.write, []) == code_of(first.entries) == Code.FAILED_PRECONDITION
        get = first.stub.GetForwardingPipelineConfig
        assert code_of(get, Get(device_id=7)) == Code.FAILED_PRECONDITION
        assert code_of(Client(channel, 2).standing) == Code.INVALID_ARGUMENT
        assert code_of(Client(channel, 9, device_id=8).standing) == Code.NOT_FOUND
        lower = Client(channel, 1)
        assert (lower.standing(), code_of(lower.load)) == (
            Code.ALREADY_EXISTS,
            Code.PERMISSION_DENIED,
        )
        higher = Client(channel, 3)
        assert (higher.standing(), first.standing()) == (Code.OK, Code.ALREADY_EXISTS)
        higher.leave()
        assert (first.standing(), code_of(first.load)) == (Code.NOT_FOUND, Code.PERMISSION_DENIED)
        again = Client(channel, 3)
        assert again.standing() == Code.OK
        for client in (again, lower, first):
            client.leave()
        assert Client(channel, 1).standing() == Code.OK


SHELL_SCRIPT = """
import sys
import p4runtime_sh.shell as sh
sh.setup(7, sys.argv[1], (0, 1), config=sh.FwdPipeConfig(sys.argv[2], sys.argv[3]), verbose=False)
entry = sh.TableEntry("by_mask")(action="answer", priority=4)
entry.match["small"], entry.action["value"] = "3..9", "12"
entry.insert()
sh.MulticastGroupEntry(4).add(1, 0).insert()
print([each.priority for each in sh.TableEntry("by_mask").read()])
try:
    entry.insert()
except Exception as error:
    print(error)
sh.teardown()
"""


def test_unmodified_p4runtime_shell_drives_it():
    with serving("user") as (address, _):
        command = [sys.executable, "-c", SHELL_SCRIPT, address, features.P4INFO, features.JSON]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "[4]" in said
    assert "At index 0: ALREADY_EXISTS" in said


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_with_client_authentication_only_a_holder_of_a_certificate_gets_in(tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=switch"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", cert], check=True)
    flags = ["--no-p4", "--grpc-server-ssl", "--grpc-server-with-client-auth"]
    flags += ["--grpc-server-key", key, "--grpc-server-cert", cert, "--grpc-server-cacert", cert]

    def version(*identity):
        credentials = grpc.ssl_channel_credentials(cert.read_bytes(), *identity)
        options = [("grpc.ssl_target_name_override", "switch")]
        with grpc.secure_channel(address, credentials, options) as channel:
            stub = p4runtime_pb2_grpc.P4RuntimeStub(channel)
            return stub.Capabilities(pb.CapabilitiesRequest()).p4runtime_api_version

    with switch_process(*flags) as (address, _):
        assert version(key.read_bytes(), cert.read_bytes()) == "1.3.0"
        assert refusal(version).code() == grpc.StatusCode.UNAVAILABLE
