"""Waits until frames that are on their way have moved on.

No clock decides that: a switch that gets no CPU makes the wait longer, and never ends it early.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from time import monotonic, sleep

from bierlab.backends.lab.rpc.interfaces import EmulationApi
from bierlab.backends.lab.spec import Backlog
from bierlab.errors import RunFailed

_PAUSE_S = 0.002
"""Between looks. It also lets the kernel carry a frame from a queue to a switch, or back."""
_STUCK_S = 60
_SETTLE_ROUNDS = 20
_ANSWER_S = 0.01
"""What a host is given to answer the last frame that it got."""


def flush(
    emulation: EmulationApi, switches: Iterable[str], meanwhile: Callable[[], None] = lambda: None
) -> None:
    """Return once what these switches and all links hold now has reached the next node.

    Frames that come later do not prolong the wait. `meanwhile` is called all through it.
    """
    names = list(switches)
    _drain(lambda left: emulation.switch_backlogs(left or names), meanwhile)
    _drain(lambda _: emulation.link_backlogs(), meanwhile)


def settled_link_bytes(emulation: EmulationApi, switches: Sequence[str]) -> list[int]:
    counted = emulation.link_bytes()
    for _ in range(_SETTLE_ROUNDS):
        sleep(_ANSWER_S)
        flush(emulation, switches)
        before, counted = counted, emulation.link_bytes()
        if counted == before:
            break
    return counted


def _drain(
    look: Callable[[list[str]], Mapping[str, Backlog]], meanwhile: Callable[[], None]
) -> None:
    """Until each backlog of the first look is gone or worked off. `look` is told which are left."""
    sleep(_PAUSE_S)
    first = left = look([])
    moved_s = monotonic()
    while left:
        meanwhile()
        sleep(_PAUSE_S)
        now_s, before = monotonic(), left
        left = {
            name: backlog
            for name, backlog in look([*before]).items()
            if name in before and backlog.done - first[name].done < first[name].left
        }
        if left != before:
            moved_s = monotonic()
        elif now_s - moved_s > _STUCK_S:
            raise RunFailed(f"{min(left)} has passed no frame on for {_STUCK_S} s; is it stopped?")
    meanwhile()
