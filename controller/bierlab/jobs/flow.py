"""How a phase of a collective went.

*Progress* is how long it would have taken to come as far on an idle fabric, counted from its first
rank's start.
"""

from typing import NamedTuple

import numpy as np

from bierlab.arrays import Floats
from bierlab.jobs.sharing import Fluid


class Pace(NamedTuple):
    """Progress against time, straight between the points."""

    fluid: Fluid
    times_s: tuple[float, ...]
    alone_s: tuple[float, ...]
    began_s: Floats
    """`[2, rank]`: the progress at its start, and when all its `Fluid.leads` had started."""
    company: int = 1
    """The most collectives that were on its links at once, with itself."""

    def stretched(self, alone_s: Floats, began_s: float = 0.0) -> Floats:
        """When to do what a timetable does at these times, both counted from that progress."""
        late_s = np.subtract(self.times_s, self.alone_s)
        before_s = np.interp(began_s, self.alone_s, late_s)
        return np.asarray(np.interp(alone_s + began_s, self.alone_s, late_s) - before_s + alone_s)
