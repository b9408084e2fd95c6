"""What a back end runs on each host: a state machine that is given frames and the time."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

Frame = bytes | bytearray


@dataclass
class Report:
    finished_s: float = 0.0
    """When the last byte due here arrived."""
    received_chunks: int = 0
    retransmitted_bytes: int = 0
    feedback_frames: int = 0
    """How many ACKs arrived."""
    full_windows: int = 0
    """How often a chunk had to wait for an ACK, or for an earlier sum's slot."""
    ignored: dict[str, int] = field(default_factory=dict)
    """Frames that changed nothing, by reason."""
    timed: Sequence[int] = ()
    """The addresses, rising, at which the regions begin whose arrival is timed. One is a flow."""
    filled_s: dict[int, float] = field(default_factory=dict)
    """When the last byte of each such region arrived, by its place in `timed`."""

    def landed(self, address: int, now_s: float) -> None:
        self.received_chunks += 1
        self.finished_s = now_s
        if self.timed:
            self.filled_s[bisect(self.timed, address) - 1] = now_s

    def ignore(self, reason: str) -> None:
        self.ignored[reason] = self.ignored.get(reason, 0) + 1


class Agent(Protocol):
    """Times are seconds from the common start. Any call may raise RunFailed."""

    @property
    def wake_s(self) -> float:
        """When `poll` next has something to do. It starts at 0; infinity means never."""

    @property
    def done(self) -> bool:
        """Whether it needs nothing more. It goes on answering until all agents are done."""

    @property
    def report(self) -> Report: ...

    def receive(self, frame: bytes | memoryview, now_s: float) -> None:
        """Take in a frame, and keep no reference to it."""

    def poll(self, now_s: float) -> list[Frame]:
        """The frames to send now."""


MakeAgent = Callable[[memoryview], Agent]
"""Builds a host's agent over its buffer. It must pickle, to reach the host's process."""


def timing(make: MakeAgent, regions: Sequence[int], memory: memoryview) -> Agent:
    """`make`'s agent, whose report times the regions that begin at these addresses."""
    agent = make(memory)
    agent.report.timed = regions
    return agent
