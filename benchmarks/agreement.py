"""How far `model` is from `sim`, and `sim` from BMv2, without loss and at 4 MiB and up.

    python benchmarks/agreement.py model [WORD]     only the cases that hold WORD
    python benchmarks/agreement.py bmv2 [WORD]

Each row gives the algorithm that is furthest off.
"""

import sys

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
    {"op": "allgather", "topo": "railx"},
    {"op": "allgather", "topo": "fat-tree:hosts=188", "algo": "multicast,ring"},
    {"op": "broadcast", "topo": "leaf-spine:leaves=10,hosts=30,spines=2", "algo": "multicast"},
]


def furthest(ours, theirs, figure):
    pairs = zip(ours.results, theirs.results, strict=True)
    errors = {a.algo: getattr(a, figure) / getattr(b, figure) - 1 for a, b in pairs}
    algo = max(errors, key=lambda algo: abs(errors[algo]))
    return f"{errors[algo]:+.2%} {algo}"


def against_sim(case):
    model, sim = (run(Experiment(**case, backend=backend)) for backend in ("model", "sim"))
    return furthest(model, sim, "wire_bytes"), furthest(model, sim, "completion_s"), _resent(sim)


def against_bmv2(case):
    # BMv2 adds payloads too slowly to fill faster links.
    adds = case["op"] in ("reducescatter", "allreduce", "fsdp", "moe")
    links = {"link_rate": "5Mbit" if adds else "20Mbit", "link_delay": "0"}
    sim, bmv2 = (run(Experiment(**case, **links, backend=backend)) for backend in ("sim", "bmv2"))
    return furthest(sim, bmv2, "wire_bytes"), furthest(sim, bmv2, "completion_s"), _resent(bmv2)


def _resent(results):
    return ", ".join(result.algo for result in results.results if result.retransmitted_bytes)


def main(which="model", word=""):
    compare, cases = {"model": (against_sim, CASES), "bmv2": (against_bmv2, ON_BMV2)}[which]
    print("| Operation | Topology | Bytes | Time | Resent by |\n|---|---|---|---|---|")
    for case in cases:
        options = " ".join(f"--{k} {v}" for k, v in case.items() if k not in ("op", "topo"))
        title = f"`{case['op']} {options}".strip() + f"` | `{case['topo']}`"
        if word in title:
            print("|", " | ".join([title, *compare(case)]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
