"""What the controller needs of a switch, and its record of what each switch holds."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Protocol, cast

from bierlab.errors import RunFailed
from bierlab.switch.entries import Change, E, Entry, TableEntry, Update
from bierlab.switch.entries import identity as identity
from bierlab.switch.explain.steps import Explanation


class Device(Protocol):
    """A `switch.target.Target`, or a `control.p4runtime.P4RuntimeDevice`."""

    def write(self, updates: Iterable[Update]) -> None: ...

    def read(self) -> list[Entry]: ...

    def counter(self, name: str) -> dict[int, tuple[int, int]]: ...


class FullDevice(Device, Protocol):
    """Both of them can also read all else that a program has."""

    def fetch(self, kind: type[E], name: str = "", cell: int | None = None) -> list[E]: ...

    def default_entry(self, table: str) -> TableEntry: ...

    def explain(self, port: int, frame: bytes) -> Explanation: ...


class Absent:
    """Stands in for a switch that does not answer, or is not ours to fill."""

    def __init__(self, switch: str) -> None:
        self._switch = switch

    def write(self, updates: Iterable[Update]) -> None:
        pass

    def read(self) -> list[Entry]:
        return []

    def counter(self, name: str) -> dict[int, tuple[int, int]]:
        raise RunFailed(f"switch {self._switch} does not answer; see `bierlab status`")


Tables = dict[Hashable, Entry]
"""Entries by `identity`."""

_MAX_THREADS = 32


def index(entries: Iterable[Entry]) -> Tables:
    return {identity(entry): entry for entry in entries}


class Fleet:
    """The switches, with a copy of their entries, so that a change needs no read."""

    def __init__(self, devices: Mapping[str, Device], owns: Callable[[Entry], bool]) -> None:
        self.devices = dict(devices)
        self._owns = owns
        self._held: dict[str, Tables] = {}
        self._threads = ThreadPoolExecutor(_MAX_THREADS, "bierlab-controller")

    def forget(self, switches: Iterable[str]) -> None:
        """Have these switches read again before the next change."""
        for switch in switches:
            self._held.pop(switch, None)

    def held(self, switches: Iterable[str]) -> dict[str, Tables]:
        switches = list(switches)
        self._each(self._read, [switch for switch in switches if switch not in self._held])
        return {switch: self._held[switch] for switch in switches}

    def put(self, entries: Mapping[str, Iterable[Entry]]) -> None:
        """Insert or modify those of `entries` that differ, on all switches at once."""
        self._write(
            {
                switch: [
                    Update(Change.INSERT if old is None else Change.MODIFY, entry)
                    for entry in entries[switch]
                    if (old := held.get(identity(entry))) != entry
                ]
                for switch, held in self.held(entries).items()
            }
        )

    def delete(self, entries: Mapping[str, Iterable[Entry]]) -> None:
        self._write(
            {
                switch: [Update(Change.DELETE, e) for e in entries[switch] if identity(e) in held]
                for switch, held in self.held(entries).items()
            }
        )

    def _read(self, switch: str) -> None:
        self._held[switch] = index(filter(self._owns, self.devices[switch].read()))

    def _write(self, batches: Mapping[str, Sequence[Update]]) -> None:
        def write(switch: str) -> None:
            held = self._held.pop(switch)  # after a failure, nobody knows what the switch holds
            self.devices[switch].write(batches[switch])
            for change, entry in batches[switch]:
                if change is Change.DELETE:
                    del held[identity(entry)]
                else:
                    held[identity(entry)] = cast(Entry, entry)
            self._held[switch] = held

        self._each(write, [switch for switch, batch in batches.items() if batch])

    def _each(self, work: Callable[[str], None], switches: Sequence[str]) -> None:
        """Work on every switch: together if they are remote, since each then waits for a reply."""
        if len(switches) > 1 and hasattr(self.devices[switches[0]], "remote"):
            futures = [self._threads.submit(work, switch) for switch in switches]
            wait(futures)
            for future in futures:
                future.result()
        else:
            for switch in switches:
                work(switch)
