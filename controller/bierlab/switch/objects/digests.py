"""A digest: its config, and the rings in which the program leaves what it sends."""

from collections.abc import Iterator

from bierlab.switch import layout
from bierlab.switch.entries import Change, Digest, DigestConfig
from bierlab.switch.layout import DigestLayout, Layout
from bierlab.switch.objects.changes import check_presence
from bierlab.switch.schema import DigestType
from bierlab.switch.status import Refused
from bierlab.switch.store import Store


class DigestRings:
    def __init__(self, store: Store, described: DigestType, plan: Layout) -> None:
        self._store, self._name = store, described.name
        self._rings = [ring for ring in plan.digests.values() if ring.name == described.full_name]
        self.config: DigestConfig | None = None

    def write(self, change: Change, config: DigestConfig) -> None:
        check_presence(change, bool(self.config), f"config of the digest {self._name}")
        if change is not Change.DELETE and min(config[1:]) < 0:
            raise Refused(
                f"the times and the size in the config of {self._name} cannot be negative"
            )
        self.config = None if change is Change.DELETE else config
        for ring in self._rings:
            self._store.set_word(ring.header_at + layout.DIGEST_IS_ON, bool(self.config))
        if not self.config:
            self.take()

    def read(self, *_: object) -> list[DigestConfig]:
        return [self.config] if self.config else []

    def take(self) -> list[Digest]:
        return [digest for ring in self._rings for digest in self._take(ring)]

    def _take(self, ring: DigestLayout) -> Iterator[Digest]:
        written = self._store.word(ring.header_at + layout.DIGESTS_WRITTEN)
        for number in range(self._store.word(ring.header_at + layout.DIGESTS_TAKEN), written):
            at, values = ring.ring.offsets[number % ring.ring.length], []
            for size in map(layout.container_bytes, ring.widths):
                values.append(int.from_bytes(self._store.memory[at : at + size], "big"))
                at += size
            yield Digest(self._name, tuple(values))
        self._store.set_word(ring.header_at + layout.DIGESTS_TAKEN, written)
