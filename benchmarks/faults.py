"""Seeded runs in `sim` under faults: `python benchmarks/faults.py [RUNS [FIRST_SEED]]`.

Each must end exact or, only where a cut split the network, with a failure that names a host.
"""

import sys
from collections import Counter
from pathlib import Path

from bierlab.errors import RunFailed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.chaos import storm


def verdict(seed):
    outcome, partitioned = storm(seed)
    if isinstance(outcome, RunFailed):
        return "named failure, network split" if partitioned else "FAULT: failed needlessly"
    return "FAULT: wrong bytes" if outcome.wrong else "exact"


def main(runs=3000, first=0):
    counts = Counter()
    for seed in range(first, first + runs):
        counts[found := verdict(seed)] += 1
        if found.startswith("FAULT"):
            print(f"seed {seed}: {found}", flush=True)
    for found, count in counts.most_common():
        print(f"{count:6} {found}")
    return any(found.startswith("FAULT") for found in counts)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
