"""What a scheme asks of the switches' queues, and how that scales with a link's rate."""

from math import inf
from typing import NamedTuple

import numpy as np

from bierlab.routing.arcs import Arcs
from bierlab.wire.frames import CHUNK_BYTES, HEADER_BYTES

FRAME_BYTES = HEADER_BYTES + CHUNK_BYTES
QUEUE_BYTES, QUEUE_BPS = 512 << 10, 400e9
"""Under `planned`. On a faster link such a queue would fill before a sender could hear of it."""
DROP, TRIM, PAUSE = "drop", "trim", "pause"
"""What a full queue does."""
BUFFER_SHARE = 1 / 8
"""A switch pauses a link whose frames take this much of what is free in its buffer."""
SLOWEST_BPS = 25e9
"""A slower link is treated as one of this rate in slow motion: the same bytes, and longer times."""
_BUFFER_BYTES, _KMIN_BYTES, _KMAX_BYTES = 32 << 20, 400e3, 1600e3
"""At 100 Gbit/s."""
_FEWEST_FRAMES = 16


class Sizes(NamedTuple):
    depth_bytes: float
    """Of a port's queue or, where switches pause, what one link may bring."""
    kmin_bytes: float
    kmax_bytes: float
    buffer_bytes: float


class Queues(NamedTuple):
    """A size of 0 follows from each link's rate."""

    full: str = DROP
    pmax: float = 0.0
    """The chance of a mark rises from 0 at `kmin_bytes` to this at `kmax_bytes`. 0 means none."""
    depth_bytes: float = 0
    kmin_bytes: float = 0
    kmax_bytes: float = 0
    buffer_bytes: float = 0
    shallow: bool = False
    """Whether sizes follow from the bandwidth-delay product, and not from a switch's buffer."""
    depth_bps: float = inf
    """A link that is faster than this has a queue deeper than `depth_bytes`, in proportion."""

    def at(self, rate_bps: float, fabric_s: float) -> Sizes:
        scale, product = max(rate_bps, SLOWEST_BPS) / 100e9, rate_bps * fabric_s / 8
        buffer = self.buffer_bytes or scale * _BUFFER_BYTES
        usual = {TRIM: product, DROP: 5 * product, PAUSE: BUFFER_SHARE * buffer}[self.full]
        if self.full != PAUSE and not self.shallow:
            usual = BUFFER_SHARE * buffer
        depth = self.depth_bytes * max(1, rate_bps / self.depth_bps) or usual
        low, high = scale * _KMIN_BYTES, scale * _KMAX_BYTES
        if self.shallow:
            low, high = 0.2 * min(depth, product), 0.8 * min(depth, product)
        # Both rules put one threshold at four times the other. So does giving only one.
        kmin = self.kmin_bytes or min(low, self.kmax_bytes / 4 or inf)
        kmax = self.kmax_bytes or max(high, 4 * kmin)
        return Sizes(depth, kmin if self.pmax else inf, kmax, buffer)


def fabric_round_trip_s(arcs: Arcs) -> float:
    """For a full frame and its ACK between far hosts, or a few frames' time if that is more.

    A few slow links do not count: they would deepen every other link's queue.
    """
    tail, head, byte_s = arcs.tail[arcs.data], arcs.head[arcs.data], arcs.byte_s[arcs.data]
    byte_s = byte_s.clip(max=np.median(byte_s))
    delay_s = arcs.delay_s + np.append(arcs.delay_s, 0)[arcs.reverse]
    delay_s = np.where(arcs.reverse < 0, 2 * arcs.delay_s, delay_s)[arcs.data]
    hop_s, start = delay_s + (FRAME_BYTES + HEADER_BYTES) * byte_s, 0
    for _ in range(2):  # The host furthest from any host is at the fabric's edge.
        away_s = np.where(np.arange(arcs.nodes) == start, 0, inf)
        while (nearer := away_s[tail] + hop_s < away_s[head]).any():
            np.minimum.at(away_s, head[nearer], (away_s[tail] + hop_s)[nearer])
        away_s = np.nan_to_num(away_s[: arcs.hosts], posinf=0)
        start = int(away_s.argmax())
    return float(max(away_s.max(), _FEWEST_FRAMES * FRAME_BYTES * byte_s.max()))
