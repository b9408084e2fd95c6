"""How far `model` is from `sim`, and `sim` from BMv2, without loss."""

import random
from collections import defaultdict

import tables

from bierlab import Experiment, run

LEAF_SPINE = "leaf-spine:leaves=4,hosts=4,spines=1"
SIZED = "allgather", "broadcast", "reducescatter", "allreduce", "alltoall", "fsdp"
EVERY_OP = [*({"op": op} for op in SIZED), {"op": "moe-dispatch"}, {"op": "moe", "tokens": 40}]
ON_BMV2 = [each | {"topo": LEAF_SPINE} for each in EVERY_OP]
FABRICS = (
    *("single-switch", "leaf-spine:leaves=3,hosts=3,spines=2", "fat-tree", "full-mesh"),
    *("torus:dims=3x3", "hyperx", "dragonfly", "rail-only", "rail-optimised", "railx"),
    *("h800:servers=2", "h100:servers=1", "mesh-servers:servers=2"),
)
AIM = 0.1


def random_case(rng):
    op = rng.choice([*SIZED, "moe-dispatch", "moe-combine", "moe"])
    links = {
        "link_rate": rng.choice([25e9, 100e9, 400e9]),
        "link_delay": rng.choice([1e-7, 1e-6, 5e-6]),
    }
    if op in SIZED:
        amount = {"size": round(2 ** rng.uniform(10, 22))}
    else:
        amount = {"tokens": rng.choice([1, 4, 16]), "skew": rng.choice([0, 0.5])}
    return {"op": op, "topo": rng.choice(FABRICS), **links, **amount}


def furthest(ours, theirs, figure):
    pairs = zip(ours.results, theirs.results, strict=True)
    errors = {a.algo: getattr(a, figure) / getattr(b, figure) - 1 for a, b in pairs}
    algo = max(errors, key=lambda algo: abs(errors[algo]))
    return f"{errors[algo]:+.2%} {algo}"


def title(case):
    options = (f"--{key} {value}" for key, value in case.items() if key not in ("op", "topo"))
    return f"`{' '.join([case['op'], *options])}`"


def model(cases: int = 40, seed: int = 0):
    """`model` against `sim`, with every algorithm of each random case. Misses are printed."""
    rng, errors = random.Random(seed), defaultdict(list)
    for case in (random_case(rng) for _ in range(cases)):
        both = (run(Experiment(**case, backend=backend)).results for backend in ("model", "sim"))
        for ours, theirs in zip(*both, strict=True):
            time = ours.completion_s / theirs.completion_s - 1
            errors[case["op"]].append((time, ours.wire_bytes / theirs.wire_bytes - 1))
            if abs(time) > AIM:
                print(f"{time:+.0%} {ours.algo} {case}")
    yield "Operation", "Results", f"Over {AIM:.0%} off in time", "Furthest time", "Furthest bytes"
    for op, found in sorted(errors.items()):
        worst = (f"{max(column, key=abs):+.1%}" for column in zip(*found, strict=True))
        yield f"`{op}`", len(found), sum(abs(time) > AIM for time, _ in found), *worst


def bmv2():
    """`sim` against BMv2."""
    tables.require_both_switches()
    yield "Operation", "Mbit/s", "Bytes", "Time", "Limited by the CPU"
    for case in ON_BMV2:
        # BMv2 adds payloads too slowly to fill faster links.
        mbps = 5 if case["op"] in ("reducescatter", "allreduce", "fsdp", "moe") else 10
        links = {"link_rate": mbps * 1e6, "link_delay": "0"}
        sim, real = (run(Experiment(**case, **links, backend=each)) for each in ("sim", "bmv2"))
        assert real.exact
        errors = (furthest(sim, real, figure) for figure in ("wire_bytes", "completion_s"))
        limited = ", ".join(result.algo for result in real.results if result.cpu_limited)
        yield title(case), mbps, *errors, limited or "none"


if __name__ == "__main__":
    tables.main(model, bmv2)
