"""The bytes that writes put on each link, from the routes alone."""

import numpy as np
from scipy.sparse import csr_array

from bierlab.collectives.arrays import Flags, distinct
from bierlab.collectives.schedule import Ints, Schedule
from bierlab.routing.routes import Routes
from bierlab.topology.graph import Topology
from bierlab.transport.chunking import frame_starts, shares_address
from bierlab.wire.frames import HEADER_BYTES, TARGET_BYTES, padded


def chunk_loads(chunks: Schedule, entropy: Ints, routes: Routes) -> csr_array:
    """`[chunks, arcs]`: the bytes of each chunk's frames on each arc, without feedback.

    A frame's list of addresses is counted to the end, though the last switch removes it.
    """
    topology, starts = routes.topology, frame_starts(chunks)
    frame, write = np.cumsum(starts, dtype=np.int64) - 1, chunks.write[starts]
    sender = chunks.sender[chunks.write]
    remote = np.flatnonzero(chunks.receiver != sender)
    paths = routes.paths(sender[remote], chunks.receiver[remote], entropy[chunks.write[remote]])
    row, hop = np.nonzero(paths >= 0)
    arcs = len(topology.arcs)
    crossing, arc = np.divmod(distinct(frame[remote][row] * arcs + paths[row, hop]), arcs)

    outward = HEADER_BYTES + target_bytes(chunks, starts) + (chunks.length * ~chunks.pull)[write]
    chunk = write[crossing]
    loads = csr_array((outward[crossing], (chunk, arc)), (len(chunks), arcs))
    if (pulled := chunks.pull[chunk]).any():
        sums = HEADER_BYTES + padded(chunks.length[chunk[pulled]])
        loads += csr_array(
            (sums, (chunk[pulled], reverse_arcs(topology)[arc[pulled]])), loads.shape
        )
    return loads


def target_bytes(writes: Schedule, starts: Flags) -> Ints:
    """The length of each frame's list of addresses."""
    receivers = np.diff(np.flatnonzero(starts), append=len(starts))
    return ~shares_address(writes)[writes.write[starts]] * receivers * TARGET_BYTES


def reverse_arcs(topology: Topology) -> Ints:
    """For each arc, the other direction of its link."""
    leaving = {arc.src: index for index, arc in enumerate(topology.arcs)}
    return np.array([leaving[arc.dst] for arc in topology.arcs])
