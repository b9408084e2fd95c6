"""Decides when to give up on a peer, so that no run hangs."""

from collections.abc import Iterable

from bierlab.errors import RunFailed
from bierlab.transport.part import Part

PATIENCE_S = 5.0
_LEAST_POLLS = 100
"""At 10% loss on each of eight links, so many all fail less than once in 10^24 times."""
_MOST_ATTEMPTS = 200


class Watchdog:
    """A peer is dead once it has ignored enough polls, for long enough."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self.silent: dict[int, tuple[int, float]] = {}
        """For each BFR-id with unanswered polls: how many, and when the first was sent."""

    def polled(self, peers: Iterable[int], now_s: float, patience_s: float = PATIENCE_S) -> int:
        """Count a poll of `peers`, and say by how much to stretch the wait for the next."""
        dead, counts = [], []
        for peer in peers:
            polls, since_s = self.silent.get(peer, (0, now_s))
            self.silent[peer] = polls + 1, since_s
            counts.append(polls)
            if polls >= _LEAST_POLLS and now_s - since_s >= patience_s:
                dead.append(self._part.name(peer))
        me = self._part.name(self._part.origin.bfr_id)
        if len(dead) == len(self._part.paths.names) - 1 > 1:
            raise RunFailed(f"{me} is cut off: no host answered it for {patience_s:g} s")
        if dead:
            raise RunFailed(
                f"{', '.join(dead)} did not answer {me} for {patience_s:g} s: dead or cut off"
            )
        return 1 + max(0, min(counts) - _LEAST_POLLS)


def check_attempts(part: Part, peer: int, attempts: int) -> None:
    """Give up on a chunk that never gets through, although the peer answers."""
    if attempts > _MOST_ATTEMPTS:
        raise RunFailed(
            f"{part.name(peer)} answers {part.name(part.origin.bfr_id)}, but one frame between "
            f"them was lost {_MOST_ATTEMPTS} times; does the path drop large frames?"
        )
