"""What a switch tells its controller unasked: digests and idle entries. It is given the time."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count
from typing import Any

from p4.v1 import p4runtime_pb2

from bierlab.switch.entries import Digest, DigestConfig, Idle
from bierlab.switch.messages import stream
from bierlab.switch.runtime.entities import Entities
from bierlab.switch.schema import numbered

DIGEST_PERIOD_S, SWEEP_PERIOD_S = 0.005, 0.1
REMINDER_NS = 2 * 10**9
"""An entry that stays idle is reported again after this long."""
ITEMS_A_MESSAGE = 1000
MAX_UNACKNOWLEDGED = 65_536


class DigestLists:
    """Gathers one digest into lists, and holds back what awaits an acknowledgement."""

    def __init__(self) -> None:
        self._ids = count(1)
        self._buffer: dict[Digest, None] = {}
        self._first_ns = 0
        self._sent: dict[int, tuple[int, list[Digest]]] = {}
        self._held_back: set[Digest] = set()

    def due(
        self, config: DigestConfig, digests: Iterable[Digest], now_ns: int
    ) -> Iterator[tuple[int, list[Digest]]]:
        self._expire(now_ns - config.ack_timeout_ns)
        size = min(config.max_list_size or ITEMS_A_MESSAGE, ITEMS_A_MESSAGE)
        for digest in digests:
            if digest not in self._held_back:
                self._first_ns = self._first_ns if self._buffer else now_ns
                self._buffer[digest] = None
                if len(self._buffer) >= size or not config.max_timeout_ns:
                    yield self._flush(config, now_ns)
        if self._buffer and now_ns - self._first_ns >= config.max_timeout_ns:
            yield self._flush(config, now_ns)

    def acknowledge(self, list_id: int) -> None:
        self._held_back.difference_update(self._sent.pop(list_id, (0, ()))[1])

    def clear(self) -> None:
        self._buffer, self._sent, self._held_back = {}, {}, set()

    def _expire(self, sent_by_ns: int) -> None:
        while self._sent:
            list_id, (sent_ns, _) = next(iter(self._sent.items()))
            if sent_ns > sent_by_ns and len(self._held_back) <= MAX_UNACKNOWLEDGED:
                return
            self.acknowledge(list_id)

    def _flush(self, config: DigestConfig, now_ns: int) -> tuple[int, list[Digest]]:
        list_id, digests, self._buffer = next(self._ids), list(self._buffer), {}
        if config.ack_timeout_ns:
            self._sent[list_id] = now_ns, digests
            self._held_back.update(digests)
        return list_id, digests


class Notices:
    """It also keeps selectors told of the ports that are down."""

    def __init__(self, entities: Entities, ports_down: Callable[[], Collection[int]]) -> None:
        self._entities, self._pipeline, self._ports_down = entities, entities.pipeline, ports_down
        self._schema = schema = entities.pipeline.program.schema
        self._lists = {name: DigestLists() for name in schema.digests}
        self._reported: dict[Idle, int] = {}
        self._next_sweep_ns = 0
        self._selects = any(profile.has_selector for profile in schema.profiles.values())
        self._sweeps = self._selects or any(t.has_timeouts for t in schema.tables.values())

    def period_s(self) -> float | None:
        """How soon `due` may have something, if ever."""
        if any(rings.config for rings in self._pipeline.digests.values()):
            return DIGEST_PERIOD_S
        return SWEEP_PERIOD_S if self._sweeps else None

    def acknowledge(self, ack: Any) -> None:
        digest = numbered("digest", ack.digest_id, self._schema.digests)
        self._lists[digest.name].acknowledge(ack.list_id)

    def due(self, now_ns: int) -> Iterator[Any]:
        yield from self._digest_lists(now_ns)
        if self._sweeps and now_ns >= self._next_sweep_ns:
            if self._selects:
                self._pipeline.set_ports_down(self._ports_down())
            yield from self._idle_entries(now_ns)
            took_ns = max(0, time.monotonic_ns() - now_ns)  # large tables are swept less often
            self._next_sweep_ns = now_ns + max(int(SWEEP_PERIOD_S * 1e9), 10 * took_ns)

    def _digest_lists(self, now_ns: int) -> Iterator[Any]:
        for name, rings in self._pipeline.digests.items():
            if not rings.config:
                self._lists[name].clear()
                continue
            for list_id, digests in self._lists[name].due(rings.config, rings.take(), now_ns):
                response = stream.to_digest_list(self._schema.digests[name], list_id, digests)
                response.digest.timestamp = time.time_ns()
                yield response

    def _idle_entries(self, now_ns: int) -> Iterator[Any]:
        recent = {idle: at for idle, at in self._reported.items() if now_ns - at < REMINDER_NS}
        self._reported = {idle: recent.get(idle, now_ns) for idle in self._pipeline.idle()}
        fresh = [idle.entry for idle in self._reported if idle not in recent]
        for start in range(0, len(fresh), ITEMS_A_MESSAGE):
            part = fresh[start : start + ITEMS_A_MESSAGE]
            messages = [self._entities.encode(entry).table_entry for entry in part]
            notification = {"table_entry": messages, "timestamp": time.time_ns()}
            yield p4runtime_pb2.StreamMessageResponse(idle_timeout_notification=notification)
