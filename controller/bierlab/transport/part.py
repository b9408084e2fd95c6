"""One rank's part in a schedule: all that its endpoint needs to know."""

from dataclasses import dataclass
from typing import NamedTuple

from bierlab.wire.frames import Origin

Unlocks = dict[tuple[int, int, int], list[int]]
"""The chunks that wait for an arrival, by its step, address and length."""
Audience = tuple[tuple[int, ...], ...]
"""BFR-ids, grouped by the frame that carries a chunk to them."""


class Chunk(NamedTuple):
    """One frame's payload of a write."""

    kind: int
    step: int
    source: int
    length: int
    audience: Audience
    """Empty for a copy within the rank."""
    address: int
    addresses: dict[int, int] | None
    """By BFR-id, where the receivers do not share `address`."""
    route: int
    cost_s: float
    """The planned pause after it. A sender that is late keeps to these pauses."""
    waits: int
    """How many arrivals must precede it."""
    earliest_s: float = 0.0
    slot: int = 0
    """Where switches gather a sum."""
    unasked: bool = False
    """Whether a sum's contributors send it without a request."""
    contributors: tuple[int, ...] = ()
    """Of such a sum, in the chunk of each. Its `address` is then the owner's number for it."""


@dataclass(frozen=True)
class Paths:
    """What all ranks know of the network."""

    names: tuple[str, ...]
    """Every host's name, by rank."""
    sub_domain: int
    feedback_sub_domain: int
    merging: bool
    """Whether replies can retrace a packet's tree, so that switches may merge them."""
    variants: int
    """Routes from this number on are trees."""
    retraced: bytes
    """By route, whether replies come back along it by the tables alone."""
    overtaking: int
    """By how many chunks one may overtake another, on a shorter route."""
    slots: int
    frame_s: float
    """How long a full frame takes on the slowest link in use."""
    round_trip_s: float
    """Over the longest path, with empty queues."""
    queueing_s: float
    """How long a full queue delays a frame."""


@dataclass(frozen=True)
class Part:
    origin: Origin
    paths: Paths
    chunks: list[Chunk]
    """In the order in which to send those that are ready."""
    unlocks: Unlocks
    due: dict[int, int]
    """How many chunks each BFR-id will send here."""
    writable: range
    """The registered part of the buffer."""
    lane: str
    """The NumPy type in which payloads are added."""
    in_flight: int
    """The most chunks that leave before the answer to the first can be back."""

    def name(self, bfr_id: int) -> str:
        return self.paths.names[bfr_id - 1]
