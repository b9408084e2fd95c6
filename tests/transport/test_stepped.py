import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bierlab.collectives.schedule import unicast
from bierlab.transport.stepped.slots import split


def moves(schedule):
    columns = schedule.sender, schedule.source, schedule.address, schedule.length
    return [
        (sender, source + i, address + i)
        for sender, source, address, length in zip(*columns, strict=True)
        for i in range(length)
    ]


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 60)), min_size=1, max_size=6),
    st.lists(st.integers(0, 9), min_size=1, max_size=4).filter(any),
)
def test_a_split_moves_each_byte_once_in_whole_lanes_and_in_proportion(writes, shares):
    sender, length = np.array(writes).T
    source = np.arange(len(writes)) * 100
    whole = unicast(sender=sender, source=source, length=length, receiver=3, address=source + 4000)
    pieces = list(split(whole, shares, lane_bytes=4))
    assert sorted(move for piece in pieces for move in moves(piece)) == sorted(moves(whole))
    for piece, share in zip(pieces, shares, strict=True):
        assert not (piece.source % 4).any()
        assert share or not len(piece)
        wanted = np.bincount(sender, length, 3) * share / sum(shares)
        assert abs(np.bincount(piece.sender, piece.length, 3) - wanted).max() <= 4
