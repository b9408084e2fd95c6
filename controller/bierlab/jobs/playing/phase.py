"""A Fluid's arrays, as compiled code sees them."""

from weakref import WeakKeyDictionary

import numpy as np

from bierlab.compiled.arena import Owner
from bierlab.compiled.memory import U8, Array
from bierlab.compiled.structs import Struct
from bierlab.jobs.sharing import Fluid

_MADE: WeakKeyDictionary[Fluid, tuple[int, Owner]] = WeakKeyDictionary()


class Phase(Struct):
    """Fields without a word of their own are the Fluid's."""

    ranks: int
    stages: int
    groups: int
    links: int
    flow_s: float
    latency_s: float
    roll_call_s: float
    stages_s: Array[float]
    sent_s: Array[float]
    arrived_s: Array[float]
    loads: Array[float]
    group: Array[int]
    group_ranks: Array[int]
    relays: Array[U8]
    feeds: Array[U8]
    needs: Array[U8]
    needed: Array[int]
    """`[2, rank]`: how many others `needs` names. Negative for the leads of all but a relay."""
    senders: Array[int]
    """`[stage, group]`: how many are in it. All zero between two calls of `add_loads`."""

    def stage_after(self, began_s: float, progress_s: float) -> int:
        """The first that ends later than that progress, or `stages`."""
        low, high = 0, self.stages
        while low < high:
            middle = (low + high) >> 1
            if began_s + self.stages_s[middle] > progress_s:
                high = middle
            else:
                low = middle + 1
        return low

    def add_loads(self, demand: Array[float]) -> None:
        """Those of the `senders`."""
        for cell in range(self.stages * self.groups):
            if self.senders[cell]:
                share = self.senders[cell] / self.group_ranks[cell % self.groups]
                loads, self.senders[cell] = self.loads + cell * self.links, 0
                for link in range(self.links):
                    demand[link] += share * loads[link]


def phase_at(fluid: Fluid) -> int:
    """The address of its Phase, which lasts as long as it does."""
    if fluid not in _MADE:
        owner = Owner()
        _MADE[fluid] = _phase(fluid, owner).at_, owner
    return _MADE[fluid][0]


def _phase(fluid: Fluid, owner: Owner) -> Phase:
    stages, groups, links = fluid.loads.shape
    needed = fluid.needs.sum(axis=0)
    needed[0, ~fluid.relays] = -1
    arrays = {
        float: {
            "stages_s": fluid.stages_s,
            "sent_s": fluid.sent_s,
            "arrived_s": fluid.arrived_s,
            "loads": fluid.loads,
        },
        int: {
            "group": fluid.group,
            "group_ranks": np.bincount(fluid.group),
            "needed": needed,
            "senders": np.zeros(stages * groups),
        },
        bool: {"relays": fluid.relays, "feeds": fluid.feeds, "needs": fluid.needs},
    }
    return owner.new(
        Phase,
        ranks=len(fluid.group),
        stages=stages,
        groups=groups,
        links=links,
        flow_s=fluid.flow_s,
        latency_s=fluid.latency_s,
        roll_call_s=fluid.roll_call_s,
        **{
            name: owner.keep(np.ascontiguousarray(array, kind))
            for kind, named in arrays.items()
            for name, array in named.items()
        },
    )
