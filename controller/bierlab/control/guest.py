"""A switch that may have a controller of the user's own, which must never be disturbed."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from google.protobuf import text_format

from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.errors import BadInput, RunFailed
from bierlab.program import P4Program
from bierlab.switch.codec import Codec
from bierlab.switch.runtime.device_config import json_in

_STREAM_DEADLINE_S = 5


class PrimaryDevice(P4RuntimeDevice):
    """For a user's controller: it takes over a switch that runs `program`, whoever loaded that."""

    def _take_over(self, program: P4Program) -> None:
        self._claim()


class GuestDevice(P4RuntimeDevice):
    """Is primary only while it writes, and only if nobody else is.

    It loads `program` on a switch that runs none or, if `afresh`, in place of what runs.
    """

    def _take_over(self, program: P4Program) -> None:
        if self._afresh or not self._runs_a_program():
            with self._as_primary():
                self._load(program)

    def is_current(self) -> bool:
        try:
            return self._runs_a_program()
        except grpc.RpcError:
            return False

    def follow(self) -> None:
        """Take the names of the program that runs now, as a controller may have loaded another."""
        with self._failing("read from"):
            config = self._running("P4INFO_AND_COOKIE")
        if config and config.p4info != self._codec.p4info:
            self._codec = Codec(config.p4info)

    def program(self) -> P4Program:
        with self._failing("read from"):
            config = self._running("ALL")
        if config is None:
            raise RunFailed(f"the switch at {self.remote.address} runs no program")
        p4info = text_format.MessageToString(config.p4info)
        return P4Program(json_in(config.p4_device_config), p4info)

    def _runs_a_program(self) -> bool:
        config = self._running("P4INFO_AND_COOKIE")
        return config is not None and bool(config.HasField("p4info"))

    def _write_batch(self, updates: bytes) -> None:
        with self._as_primary():
            self._send_batch(updates)

    @contextmanager
    def _as_primary(self) -> Iterator[None]:
        try:
            if not self._client.ask(_STREAM_DEADLINE_S):
                raise BadInput(
                    f"another controller holds the switch at {self.remote.address}, and only one "
                    "may write; stop it first"
                )
            yield
        finally:
            self._client.leave(_STREAM_DEADLINE_S)
