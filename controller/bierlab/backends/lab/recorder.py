"""The process that writes a lab's pcap files."""

import socket
import time
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path

from bierlab.backends.lab import linux
from bierlab.backends.lab.child import Servant
from bierlab.backends.lab.tap import Tap
from bierlab.backends.pcap import Captures
from bierlab.errors import RunFailed
from bierlab.topology.graph import Arc

_FLUSH_EVERY_S = 0.2


class Recorder:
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
        """File what arrives from now on under these arcs, after the panel was patched anew."""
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


def start_recorder(opened: socket.socket, arcs: Mapping[int, Arc], folder: Path) -> Servant:
    with opened:
        recorder = Servant("pcap writer", lambda: Recorder(opened, arcs, folder), [opened.fileno()])
    recorder.answer()
    return recorder
