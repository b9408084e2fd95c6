"""Labs under stress. Prints counts, and exits with 1 if any line begins with FAULT.

python benchmarks/stress.py [SCENARIO]... [--starts 100] [--kills 30] [--minutes 15] [--seed 0]

It signals only processes that it started, which it knows by a mark in their environment.
"""

import argparse
import os
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from bierlab import Experiment, Lab, run
from bierlab.backends.lab.needs import missing
from bierlab.backends.lab.probe import Probe, send

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stress_disk import full_disk
from stress_kills import SMALL, callers, members, nothing_left, strays
from stress_soak import own_files, soak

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


def soaks(backends, minutes, seed):
    counts = Counter()
    with nothing_left(counts), ProcessPoolExecutor(len(backends)) as pool:
        for running in [pool.submit(soak, backend, minutes, seed) for backend in backends]:
            counts.update(running.result())
    return counts


def main():
    scenarios = {
        "starts": lambda: starts(backends, options.starts),
        "callers": lambda: callers(backends, options.kills, random.Random(options.seed)),
        "strays": lambda: strays(backends, options.kills, random.Random(options.seed)),
        "members": lambda: members(backends),
        "two-labs": lambda: two_labs(backends),
        "full-disk": lambda: full_disk(backends),
        "soak": lambda: soaks(backends, options.minutes, options.seed),
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(scenarios))
    for name, default in ("starts", 100), ("kills", 30), ("minutes", 15.0), ("seed", 0):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    if odd := set(options.names) - set(scenarios):
        parser.error(f"unknown scenario {min(odd)}; choose from {', '.join(scenarios)}")
    backends = [name for name in ("bmv2", "builtin") if not missing(name)]
    if not backends:
        sys.exit(missing("builtin"))
    print(f"{' and '.join(backends)}, {os.cpu_count()} cores, seed {options.seed}", flush=True)
    faults = 0
    for name in options.names or scenarios:
        for label, count in sorted((+scenarios[name]()).items()):
            print(f"{name:10}{count:9,}  {label}", flush=True)
            faults += count * label.startswith("FAULT")
    print(f"{faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
