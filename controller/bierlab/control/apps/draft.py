"""A switch that does not run yet, into which entries are read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from bierlab.control import encoding
from bierlab.control.apps.ledger import Ledger
from bierlab.control.apps.p4switch import P4Switch
from bierlab.errors import BadInput
from bierlab.program import P4Program
from bierlab.switch.entries import E, TableEntry, Update


class Draft:
    """Checks each update against the program, and notes where it came from."""

    def __init__(self, program: P4Program) -> None:
        self.ledger, self._codec = Ledger(), encoding.codec_of(program)
        self.switch = P4Switch(self, self._codec.schema)
        self.place: Callable[[], str] = str

    def write(self, updates: Iterable[Update]) -> None:
        for update in updates:
            self._codec.encode(update.entry)
            self.ledger.write([update], self.place())

    def fetch(self, kind: type[E], name: str = "", cell: int | None = None) -> list[E]:
        return self.ledger.fetch(kind, name, cell)

    def default_entry(self, table: str) -> TableEntry:
        return self.ledger.default_entry(table)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """What is written or refused inside comes from `place`."""
        self.place = lambda: place
        try:
            yield
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
