"""The lab's record of faults and repairs, from which a run learns what it went through."""

from collections import deque
from collections.abc import Hashable
from time import monotonic
from typing import NamedTuple

from bierlab.backends.events import Event, Kind

_RECORDS_KEPT = 10_000


class _Record(NamedTuple):
    at_s: float
    subject: Hashable
    kind: Kind
    text: str
    lasting: bool


class Journal:
    def __init__(self) -> None:
        self._records: deque[_Record] = deque()
        self._older: dict[Hashable, _Record] = {}
        """The last word on each subject, among the records that are no longer kept."""

    def note(self, subject: Hashable, kind: Kind, text: str, lasting: bool = False) -> None:
        """A `lasting` fault stands until the next note on its subject."""
        self._records.append(_Record(monotonic(), subject, kind, text, lasting))
        if len(self._records) > _RECORDS_KEPT:
            oldest = self._records.popleft()
            self._older[oldest.subject] = oldest

    def close(self, subject: Hashable, text: str) -> None:
        """Note the end of a fault, if there is one."""
        if subject in self._standing(monotonic()):
            self.note(subject, "mend", text)

    def _standing(self, at_s: float) -> dict[Hashable, _Record]:
        last = self._older | {r.subject: r for r in self._records if r.at_s < at_s}
        return {subject: record for subject, record in last.items() if record.lasting}

    def since(self, start_s: float) -> list[Event]:
        """The faults that stood at `start_s`, then all that followed, timed from there."""
        standing = [Event(r.kind, r.text, None) for r in self._standing(start_s).values()]
        after = [
            Event(r.kind, r.text, r.at_s - start_s) for r in self._records if r.at_s >= start_s
        ]
        return standing + after
