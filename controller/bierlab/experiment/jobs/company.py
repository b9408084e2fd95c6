"""What a fluid must claim, so that its frames fit the links beside late ranks and other tasks."""

from dataclasses import replace

import numpy as np

from bierlab.collectives.schedule import Schedule
from bierlab.jobs.sharing import Fluid


def for_company(fluid: Fluid, schedule: Schedule) -> Fluid:
    if len(fluid.stages_s) > 1:
        return _in_step(fluid)
    return _at_full_rate(fluid) if fluid.latency_s and _is_pipeline(schedule) else fluid


def _in_step(fluid: Fluid) -> Fluid:
    """Where no rank can end without all others, their stages begin together, which delays none.

    Otherwise the last stage of the early ranks would meet the first of the late ones.
    """
    needs = fluid.leads | fluid.feeds
    return replace(fluid, leads=needs) if needs.all() else fluid


def _is_pipeline(schedule: Schedule) -> bool:
    """Whether relays pass on to relays. A wait in a queue then comes back at every hop."""
    crosses = schedule.sender[schedule.write] != schedule.receiver
    return len(np.unique(schedule.step[schedule.write][crosses])) > 2


def _at_full_rate(fluid: Fluid) -> Fluid:
    """Its flow includes some of its latency, but its senders do not slow down to fill that."""
    return replace(fluid, loads=fluid.loads / fluid.demand.max())
