"""A scheme: a rate control with its parameters, and what it asks of receivers, paths and queues."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from bierlab.compiled.library import module_from
from bierlab.errors import BadInput
from bierlab.transport.peer import ASK_EVERY
from bierlab.transport.rate.queues import QUEUE_BPS, QUEUE_BYTES, Queues

if TYPE_CHECKING:
    from bierlab.transport.rate.control import RateControl

SPRAY, FLOW = "spray", "flow"


@dataclass(frozen=True)
class Scheme:
    """It names its control's code, so that a process which unpickles it can load that."""

    name: str
    source: str
    """A module of this package, or the path of a user's file."""
    settings: Mapping[str, float] = field(default_factory=dict)
    """Values for the control's fields."""
    queues: Queues = field(default_factory=Queues)
    paths: str = SPRAY
    ack_every: int = ASK_EVERY
    acks_marks: bool = True
    """Whether a receiver answers a marked frame at once."""
    ecn: bool = False
    """Whether frames ask for the marks of the P4 program's virtual queues."""
    seed: int = 0
    """For the paths."""
    sha256: str = ""
    """Of a user's file."""

    @property
    def is_planned(self) -> bool:
        return self.source == "planned"

    @property
    def module(self) -> ModuleType:
        return _module(self.source, self.sha256)

    @property
    def control(self) -> "type[RateControl]":
        return _control_in(self.module)


PLANNED = Scheme(
    "planned",
    "planned",
    {"back_off": 2.0},
    Queues(depth_bytes=QUEUE_BYTES, depth_bps=QUEUE_BPS),
    acks_marks=False,
)


@cache
def _module(source: str, sha256: str) -> ModuleType:
    return module_from(Path(source)) if sha256 else import_module(f"{__package__}.{source}")


@cache
def _control_in(module: ModuleType) -> "type[RateControl]":
    from bierlab.transport.rate.control import RateControl  # Its Chunk needs this module.

    own = [
        each
        for each in vars(module).values()
        if isinstance(each, type)
        and issubclass(each, RateControl)
        and each.__module__ == module.__name__
    ]
    if len(own) != 1:
        raise BadInput(f"{module.__name__} defines {len(own)} subclasses of RateControl, not one")
    return own[0]
