"""The pipeline for this process again, leaving a note with a copy of the packet at each event."""

from bierlab.switch import layout
from bierlab.switch.compiled import Event, Legend, NativeCode
from bierlab.switch.lowering import scratch
from bierlab.switch.lowering.code import Code
from bierlab.switch.lowering.headers import VALID_FIELD
from bierlab.switch.lowering.native import Native, append_output, compile_native
from bierlab.switch.lowering.packet import Packet, field_name
from bierlab.switch.lowering.source import Source
from bierlab.switch.lowering.words import Word

MAX_NOTES, MAX_NOTES_BYTES = 10_000, 64 << 20


class Recording(Native):
    """A note is an output to a port beyond the last: the event's word, then the packet."""

    def __init__(self, packet: Packet) -> None:
        self._size = packet.size_bytes
        self.most_notes = min(MAX_NOTES, MAX_NOTES_BYTES // self._size)
        self.events: dict[Event, int] = {}

    def note(self, code: Code, event: Event, word: Word | int) -> None:
        port = layout.PORTS + self.events.setdefault(event, len(self.events))
        code.call("note", self._note, code.word(port), code.word(word))

    def _note(self, code: Code) -> None:
        port, word, _ = code.arguments
        count, first = code.unit.allocate(8), code.unit.allocate(8)
        with code.when(code.load(count) < self.most_notes):
            code.store(count, code.load(count) + 1)
            code.store(first, word, big_endian=True)
            append_output(
                code, port, (first, code.word(8)), (scratch.PACKET, code.word(self._size))
            )


def compile_recorder(source: Source) -> tuple[NativeCode, Legend]:
    packet, platform = source.packet, Recording(source.packet)
    code = compile_native(source, platform)
    names = [(name, f) for name, h in packet.headers.items() for f in (VALID_FIELD, *h.type.fields)]
    places = {field_name(*name): packet.field(*name) for name in (*names, *packet.metadata)}
    fields = {
        name: (8 * (place.address.offset - scratch.PACKET.offset) + place.start, place.bits)
        for name, place in places.items()
    }
    errors = {number: name for name, number in source.errors.items()}
    return code, Legend(
        tuple(platform.events), fields, errors, packet.size_bytes, platform.most_notes
    )
