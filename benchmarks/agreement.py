"""How far `model` is from `sim`, and `sim` from BMv2, without loss and at 4 MiB and up."""

import tables

from bierlab import Experiment, run

LEAF_SPINE = "leaf-spine:leaves=4,hosts=4,spines=1"
SIZED = "allgather", "broadcast", "reducescatter", "allreduce", "alltoall", "fsdp"
EVERY_OP = [*({"op": op} for op in SIZED), {"op": "moe-dispatch"}, {"op": "moe", "tokens": 40}]
ON_BMV2 = [each | {"topo": LEAF_SPINE} for each in EVERY_OP]
CASES = [
    *ON_BMV2,
    *(each | {"topo": "fat-tree:k=4"} for each in EVERY_OP),
    {"op": "allgather", "topo": LEAF_SPINE, "size": "32M"},
    {"op": "allgather", "topo": LEAF_SPINE, "algo": "multicast", "chains": 2},
    {"op": "moe-dispatch", "topo": LEAF_SPINE, "skew": 0.5},
    {"op": "allreduce", "topo": "leaf-spine:leaves=8,hosts=4,spines=2"},
    {"op": "allgather", "topo": "full-mesh:nodes=8", "groups": 2},
    {"op": "allgather", "topo": "torus"},
    {"op": "alltoall", "topo": "torus"},
    {"op": "allreduce", "topo": "torus"},
    {"op": "allgather", "topo": "railx"},
    {"op": "allreduce", "topo": "hyperx"},
    {"op": "alltoall", "topo": "dragonfly:hosts=2"},
    {"op": "alltoall", "topo": "slim-fly:q=3"},
    {"op": "moe", "topo": "rail-optimised", "tokens": 40},
    {"op": "moe-dispatch", "topo": "rail-optimised:servers=4,gpus=8", "tokens": 64},
    {"op": "alltoall", "topo": "rail-only"},
    {"op": "reducescatter", "topo": "multi-plane"},
    {"op": "allgather", "topo": "fat-tree:hosts=188", "algo": "multicast,ring"},
    {"op": "broadcast", "topo": "leaf-spine:leaves=10,hosts=30,spines=2", "algo": "multicast"},
]


def furthest(ours, theirs, figure):
    pairs = zip(ours.results, theirs.results, strict=True)
    errors = {a.algo: getattr(a, figure) / getattr(b, figure) - 1 for a, b in pairs}
    algo = max(errors, key=lambda algo: abs(errors[algo]))
    return f"{errors[algo]:+.2%} {algo}"


def title(case):
    options = (f"--{key} {value}" for key, value in case.items() if key not in ("op", "topo"))
    return f"`{' '.join([case['op'], *options])}`"


def model(only: str = ""):
    """`model` against `sim`, on the cases that hold ONLY."""
    yield "Operation", "Topology", "Bytes", "Time"
    for case in CASES:
        if only in f"{title(case)} {case['topo']}":
            both = [run(Experiment(**case, backend=backend)) for backend in ("model", "sim")]
            errors = (furthest(*both, figure) for figure in ("wire_bytes", "completion_s"))
            yield title(case), f"`{case['topo']}`", *errors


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
