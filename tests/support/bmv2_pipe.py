"""A BMv2 process with a Target's interface. Frames go in and out by gRPC, so it needs no veth."""

import subprocess
import tempfile
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.topology.graph import Remote


def _frame_message():
    """The two fields that we use of BMv2's request and response, which are laid out alike."""
    fields = [
        {"name": "port", "number": 3, "type": "TYPE_UINT32"},
        {"name": "packet", "number": 4, "type": "TYPE_BYTES"},
    ]
    pool = descriptor_pool.DescriptorPool()
    pool.Add(
        descriptor_pb2.FileDescriptorProto(
            name="frame.proto", syntax="proto3", message_type=[{"name": "Frame", "field": fields}]
        )
    )
    return message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName("Frame"))


Frame = _frame_message()


class Bmv2Process:
    """`simple_switch_grpc` with no program, serving on sockets in a folder of its own."""

    def __init__(self, *flags, address=None):
        self._folder = tempfile.TemporaryDirectory()
        self._flags = flags
        self.address = address or f"unix:{self._folder.name}/control"
        self.frames_address = f"unix:{self._folder.name}/frames"
        self.start()

    def start(self):
        addresses = ["--grpc-server-addr", self.address]
        addresses += ["--dp-grpc-server-addr", self.frames_address]
        self._process = subprocess.Popen(
            ["simple_switch_grpc", "--no-p4", "--", *addresses, *self._flags],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=self._folder.name,
        )

    def wait_for_socket(self):
        while not Path(self.address.removeprefix("unix:")).exists():
            with pytest.raises(subprocess.TimeoutExpired):
                self._process.wait(0.005)

    def kill(self):
        self._process.kill()
        self._process.wait()
        Path(self.address.removeprefix("unix:")).unlink(missing_ok=True)

    def close(self):
        self.kill()
        self._folder.cleanup()


class Bmv2Pipe(P4RuntimeDevice):
    def __init__(self, program):
        self.bmv2 = Bmv2Process()
        try:
            self.bmv2.wait_for_socket()
            super().__init__(Remote(self.bmv2.address), program)
        except BaseException:
            self.bmv2.close()
            raise
        self._frames = grpc.insecure_channel(self.bmv2.frames_address)
        self._stream = self._frames.stream_stream(
            "/p4.bm.DataplaneInterface/PacketStream", Frame.SerializeToString, Frame.FromString
        )

    def process(self, port, frame):
        """BMv2 ends the stream once no packet is left in it, so the list is complete."""
        replies = self._stream(iter([Frame(port=port, packet=frame)]), timeout=20)
        return sorted((reply.port, reply.packet) for reply in replies)

    def stop(self):
        self._frames.close()
        self.close()
        self.bmv2.close()
