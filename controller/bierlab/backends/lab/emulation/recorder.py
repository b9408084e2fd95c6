"""The process that writes a lab's pcap files."""

import socket
import time
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path

from bierlab.backends.lab.rpc.interfaces import RecorderApi
from bierlab.backends.lab.rpc.process import ServerProcess
from bierlab.backends.lab.system import linux
from bierlab.backends.lab.system.tap import Tap
from bierlab.backends.pcap import Captures
from bierlab.errors import RunFailed
from bierlab.topology.graph import Arc

_FLUSH_EVERY_S = 0.2


class Recorder(RecorderApi):
    def __init__(self, opened: socket.socket, arcs: Mapping[int, Arc], folder: Path) -> None:
        self._socket = opened
        self._tap = Tap(opened, arcs, ring_mb=64)
        self._captures = Captures(folder, arcs.values())

    def until_asked(self, requests: Connection) -> None:
        flushed_s = time.monotonic()
        watched = [self._socket.fileno(), requests.fileno()]
        while requests.fileno() not in linux.readable(watched, _FLUSH_EVERY_S):
            self._drain()
            if time.monotonic() - flushed_s > _FLUSH_EVERY_S:
                self._captures.flush()
                flushed_s = time.monotonic()

    def follow(self, arcs: Mapping[int, Arc]) -> None:
        self._drain()
        self._tap.arcs = arcs

    def finish(self) -> None:
        self._drain()
        self._captures.close()
        if missed := self._tap.drops():
            raise RunFailed(f"the pcap files lack {missed} frames; lower the link rate")

    def _drain(self) -> None:
        for arrival in self._tap.arrivals():
            self._captures.write(*arrival)


def start_recorder(
    opened: socket.socket, arcs: Mapping[int, Arc], folder: Path
) -> ServerProcess[RecorderApi]:
    with opened:
        recorder = ServerProcess(
            "pcap writer", RecorderApi, lambda: Recorder(opened, arcs, folder), [opened.fileno()]
        )
    recorder.wait_until_ready()
    return recorder
