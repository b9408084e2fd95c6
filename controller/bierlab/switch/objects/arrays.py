"""Arrays of counters, meters and registers. Their cells are changed in place."""

from collections.abc import Iterator

from bierlab.switch import layout
from bierlab.switch.entries import Change, CounterCell, MeterCell, Rates, RegisterCell
from bierlab.switch.layout import Layout
from bierlab.switch.schema import Cells, Field
from bierlab.switch.status import Code, Refused
from bierlab.switch.store import Store

MAX_BURST = 2**32 - 1


def check_rates(rates: Rates | None) -> None:
    if rates is None:
        return
    if not all(0 <= value < 2**63 for value in rates):
        raise Refused("a meter's rates and bursts are unsigned numbers of up to 63 bits")
    if max(rates.cburst, rates.pburst) > MAX_BURST:
        raise Refused(f"a meter's burst is at most {MAX_BURST}", Code.UNIMPLEMENTED)
    if rates.cir > rates.pir:
        raise Refused(f"the committed rate {rates.cir} is above the peak rate {rates.pir}")


def set_rates(store: Store, at: int, rates: Rates | None) -> None:
    """Both buckets start full. A packet that comes meanwhile is green."""
    check_rates(rates)
    store.set_word(at + layout.METER_IS_SET, 0)
    if rates:
        for bucket, pair in (layout.METER_COMMITTED, rates[:2]), (layout.METER_PEAK, rates[2:]):
            store.set_word(at + bucket + layout.BUCKET_RATE, pair[0])
            store.set_word(at + bucket + layout.BUCKET_BURST, pair[1])
            store.set_word(at + bucket + layout.BUCKET_SPENT, 0)
        store.set_word(at + layout.METER_IS_SET, 1)


def rates_at(store: Store, at: int) -> Rates | None:
    buckets = (at + layout.METER_COMMITTED, at + layout.METER_PEAK)
    words = (
        bucket + word for bucket in buckets for word in (layout.BUCKET_RATE, layout.BUCKET_BURST)
    )
    return Rates(*map(store.word, words)) if store.word(at + layout.METER_IS_SET) else None


class _Array:
    def __init__(self, store: Store, described: Cells, array: layout.Array) -> None:
        self._store, self._described, self._offsets = store, described, array.offsets
        self._name = described.name

    def _cells(self, index: int | None) -> Iterator[tuple[int, int]]:
        return ((each, self._offsets[each]) for each in self._described.indexes(index))


class Counters(_Array):
    def __init__(self, store: Store, described: Cells, plan: Layout) -> None:
        super().__init__(store, described, plan.counters[described.full_name])

    def write(self, _: Change, cell: CounterCell) -> None:
        for _index, at in self._cells(cell.cell):
            self._store.set_counts(at, cell.packets, cell.octets)

    def read(self, _: type, index: int | None) -> Iterator[CounterCell]:
        return (CounterCell(self._name, n, *self._store.counts(at)) for n, at in self._cells(index))

    def used(self) -> dict[int, tuple[int, int]]:
        counts = enumerate(map(self._store.counts, self._offsets))
        return {index: both for index, both in counts if both[0]}


class Meters(_Array):
    def __init__(self, store: Store, described: Cells, plan: Layout) -> None:
        super().__init__(store, described, plan.meters[described.full_name])

    def write(self, _: Change, cell: MeterCell) -> None:
        for _index, at in self._cells(cell.cell):
            set_rates(self._store, at, cell.rates)

    def read(self, _: type, index: int | None) -> Iterator[MeterCell]:
        return (MeterCell(self._name, n, rates_at(self._store, at)) for n, at in self._cells(index))


class Registers(_Array):
    def __init__(self, store: Store, described: Cells, plan: Layout) -> None:
        cells, self._bits = plan.registers[described.full_name]
        super().__init__(store, described, cells)
        self._size = cells.item_bytes

    def write(self, _: Change, cell: RegisterCell) -> None:
        content = Field(0, self._name, self._bits).check(cell.value).to_bytes(self._size, "big")
        for _index, at in self._cells(cell.cell):
            self._store.memory[at : at + self._size] = content

    def read(self, _: type, index: int | None) -> Iterator[RegisterCell]:
        for each, at in self._cells(index):
            value = int.from_bytes(self._store.memory[at : at + self._size], "big")
            yield RegisterCell(self._name, each, value)
