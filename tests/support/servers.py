"""What a P4Runtime server answers, in a form in which two servers can be compared."""

import queue

import grpc
from google.rpc import status_pb2
from p4.v1 import p4runtime_pb2 as pb
from p4.v1 import p4runtime_pb2_grpc


class Server:
    """A primary controller's view of a server that runs a program: codes, and what reads give."""

    def __init__(self, channel, p4info, bmv2_json):
        self._stub, self._requests = p4runtime_pb2_grpc.P4RuntimeStub(channel), queue.SimpleQueue()
        self._widths = {
            (t.preamble.id, f.id): f.bitwidth for t in p4info.tables for f in t.match_fields
        }
        self._sender = {"election_id": {"low": 1}}
        self._requests.put(pb.StreamMessageRequest(arbitration=self._sender))
        self._stream = self._stub.StreamChannel(iter(self._requests.get, None), wait_for_ready=True)
        next(self._stream)
        config = {"p4info": p4info, "p4_device_config": bmv2_json.encode()}
        self._stub.SetForwardingPipelineConfig(
            pb.SetForwardingPipelineConfigRequest(**self._sender, action=3, config=config)
        )

    def close(self):
        self._requests.put(None)
        list(self._stream)

    def write(self, update):
        try:
            self._stub.Write(pb.WriteRequest(**self._sender, updates=[update]), timeout=20)
            return "OK"
        except grpc.RpcError as error:
            return _code(error)

    def read(self, query):
        try:
            replies = self._stub.Read(pb.ReadRequest(entities=[query]), timeout=20)
            return "OK", {
                _canonical(each, self._widths) for reply in replies for each in reply.entities
            }
        except grpc.RpcError as error:
            return _code(error), set()


_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


def _code(error):
    packed = dict(error.trailing_metadata()).get("grpc-status-details-bin", b"")
    details = status_pb2.Status.FromString(packed).details
    return (
        _NAMES[pb.Error.FromString(details[0].value).canonical_code]
        if details
        else error.code().name
    )


def _canonical(entity, widths):
    """The order of replicas means nothing. BMv2 echoes a query's padding, and shows full ranges."""
    for match in list(entity.table_entry.match):
        ends = [int.from_bytes(end, "big") for end in (match.range.low, match.range.high)]
        if ends == [0, 2 ** widths[entity.table_entry.table_id, match.field_id] - 1]:
            entity.table_entry.match.remove(match)
    for direct in (entity.direct_counter_entry, entity.direct_meter_entry):
        for match in direct.table_entry.match:
            match.exact.value = match.exact.value.lstrip(b"\0")
    entry = entity.packet_replication_engine_entry
    if kind := entry.WhichOneof("type"):
        getattr(entry, kind).replicas.sort(key=str)
    return str(entity)
