"""Labs under stress.

It signals only processes that it started, which it knows by a mark in their environment.
"""

import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import tables

from bierlab import Experiment, Lab, run
from bierlab.backends.lab.needs import missing
from bierlab.backends.lab.probe import Probe, send

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import stress_soak
from stress_disk import full_disk
from stress_kills import SMALL, callers, members, nothing_left, strays
from stress_soak import own_files

GROUP = "239.1.1.1"


def starts(backends, count):
    counts, files = Counter(), own_files()
    for turn in range(count):
        with nothing_left(counts), Lab.start(SMALL, backends[turn % len(backends)]) as lab:
            counts["FAULT: probes misdelivered"] += bool(send(lab, Probe("h1")).faults)
        counts["labs started, probed and stopped"] += 1
    counts["FAULT: files left open"] += own_files() - files
    return counts


def two_labs(backends):
    """Both have the same hosts, addresses and group, and run at the same time."""
    counts = Counter()

    def use(lab, member):
        lab.add_group(GROUP, [member])
        exact = run(Experiment("allreduce", size="256K", name=lab.name)).exact
        return exact, send(lab, Probe("h1", [GROUP]), count=20).received == {member: 20}

    with (
        nothing_left(counts),
        Lab.start(SMALL, backends[0]) as first,
        Lab.start(SMALL, backends[-1]) as second,
        ThreadPoolExecutor() as pool,
    ):
        for exact, delivered in pool.map(use, (first, second), ("h2", "h4")):
            counts["runs exact" if exact else "FAULT: wrong bytes"] += 1
            counts["groups kept apart" if delivered else "FAULT: probes misdelivered"] += 1
    return counts


def usable():
    tables.require(missing("builtin"))
    return [name for name in ("bmv2", "builtin") if not missing(name)]


def shocks(only: str = "", labs: int = 100, kills: int = 30, seed: int = 0):
    """ONLY is a list such as starts,callers,strays,members,two-labs,full-disk."""
    backends = usable()
    scenarios = {
        "starts": lambda: starts(backends, labs),
        "callers": lambda: callers(backends, kills, random.Random(seed)),
        "strays": lambda: strays(backends, kills, random.Random(seed)),
        "members": lambda: members(backends),
        "two-labs": lambda: two_labs(backends),
        "full-disk": lambda: full_disk(backends),
    }
    names = only.split(",") if only else scenarios
    tables.require(set(names) - set(scenarios) and f"choose from {', '.join(scenarios)}")
    yield "Scenario", f"Outcome, on {' and '.join(backends)}", "Count"
    for name in names:
        counts = +scenarios[name]()
        yield from ((f"`{name}`", *each) for each in sorted(counts.items()))


def soak(minutes: float = 15, seed: int = 0):
    """A lab on each back end, side by side, changing all the while."""
    backends, left = usable(), Counter()
    with nothing_left(left), ProcessPoolExecutor(len(backends)) as pool:
        running = [pool.submit(stress_soak.soak, name, minutes, seed) for name in backends]
        counts, samples = zip(*(each.result() for each in running), strict=True)
    counts[0].update(left)
    yield f"In {minutes:g} minutes", *(f"`{name}`" for name in backends)
    for label in sorted(sum(counts, Counter())):
        yield label, *(each[label] for each in counts)
    for what in samples[0][0]:
        series = (", ".join(f"{sample[what]:.4g}" for sample in each) for each in samples)
        yield f"{what}, after each fifth", *series


if __name__ == "__main__":
    tables.main(shocks, soak)
