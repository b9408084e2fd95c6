"""The highest link rate at which a 16-host multicast AllGather stays within 25% of its bound.

python benchmarks/rates.py [BACKEND...]

Rates rise by a factor of √2 until two in a row miss. Each point is the median of three iterations
of about a second. Run it on an idle machine.
"""

import sys

from bierlab import Experiment, run


def highest(backend):
    best, misses, rate_bps = 0, 0, 20e6
    while misses < 2:
        size = min(int(rate_bps / 8), 64 << 20)
        options = {"backend": backend, "link_rate": rate_bps, "size": size, "iters": 3}
        (result,) = run(Experiment("allgather", algo="multicast", **options)).results
        assert result.wrong == 0
        ratio = result.completion_s / result.bound_s
        print(f"{backend:8}{rate_bps / 1e6:6.0f} Mbit/s  {ratio:.2f}x the bound", flush=True)
        best, misses = (rate_bps, 0) if ratio <= 1.25 else (best, misses + 1)
        rate_bps *= 2**0.5
    return best


if __name__ == "__main__":
    found = {backend: highest(backend) for backend in sys.argv[1:] or ("bmv2", "builtin")}
    for backend, rate_bps in found.items():
        print(f"{backend}: {rate_bps / 1e6:.0f} Mbit/s")
    if found.get("bmv2") and "builtin" in found:
        print(f"builtin over bmv2: {found['builtin'] / found['bmv2']:.1f}x")
