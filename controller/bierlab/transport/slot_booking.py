"""Finds a sum one slot number that is free in every switch where its tree forks."""

from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats, Ints


class SlotBook(NamedTuple):
    free_s: Floats
    """`[node, slot]`. An owner also holds its own, since a second request would oust the first."""
    turn: Ints
    """By rank, where its search begins in its own share; and last, where searches go on."""
    # What the sum at hand needs:
    needs: Ints
    """How many of the rows below are in use, as its only item."""
    node: Ints
    frame: Ints
    """A chunk's frames take neighbouring slots."""
    from_s: Floats
    until_s: Floats


def new_slot_book(hosts: int, nodes: int, slots: int) -> SlotBook:
    rows = 4 * nodes
    counts = (np.zeros(size, np.int64) for size in (hosts + 1, 1, rows, rows))
    return SlotBook._make((np.zeros((nodes, slots)), *counts, np.zeros(rows), np.zeros(rows)))


def need_slot(book: SlotBook, node: int, frame: int, from_s: float, until_s: float) -> None:
    """The owner must come last."""
    row = book.needs[0]
    if row < len(book.node):
        book.node[row], book.frame[row] = node, frame
        book.from_s[row], book.until_s[row] = from_s, until_s
        book.needs[0] += 1


def find_slot(book: SlotBook, owner: int, unused: bool) -> tuple[int, float]:
    """The slot that has been free longest everywhere or, if none is, how much too late it is.

    The search ends at one that has been free for a good part of the sum's own trip. An owner tries
    its own share first: those stay apart from other owners' however far hosts drift from the plan.
    """
    turn, slots, last = book.turn, book.free_s.shape[1], book.needs[0] - 1
    owners, ample_s = len(turn) - 1, (book.from_s[last] - book.until_s[last]) / 4
    share, best, best_s = slots // owners, 0, np.inf
    for tried in range(share + slots):
        if tried < share:
            slot = owner * share + (turn[owner] + tried) % share
        else:
            slot = (turn[owners] + tried - share) % slots
        late_s = ample_s
        for row in range(last + 1):
            free_s = book.free_s[book.node[row], (slot + book.frame[row]) % slots]
            if free_s:
                late_s = max(late_s, np.inf if unused else free_s - book.from_s[row])
            if late_s >= best_s:
                break
        if late_s == ample_s:
            turn[owner if tried < share else owners] += tried + 1 - share * (tried >= share)
            return slot, 0.0
        if late_s < best_s:
            best, best_s = slot, late_s
    return best, best_s if best_s > 1e-12 else 0.0


def hold_slot(book: SlotBook, slot: int) -> None:
    for row in range(book.needs[0]):
        book.free_s[book.node[row], (slot + book.frame[row]) % book.free_s.shape[1]] = book.until_s[
            row
        ]
