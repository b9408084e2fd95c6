"""MultiWrite's two cases: relays in a full mesh, and MoE dispatch without duplicates.

python examples/multiwrite.py [sim|builtin|bmv2]
"""

import sys

from bierlab import Experiment, run

SHARES = {"direct": 1, "relay-partner": 3 / 4, "relay-unicast": 3 / 5, "relay-multicast": 1 / 2}
SERVERS = "leaf-spine:leaves=4,hosts=4,spines=1"


def mesh(backend):
    options = {"topo": "full-mesh:nodes=8", "groups": 2, "algo": list(SHARES), "backend": backend}
    size = "16M" if backend == "sim" else "4M"
    # The closed forms assume that a write takes the direct link. Packed routes also take others.
    results = run(Experiment("allgather", size=size, routes="shortest", **options))
    packed = run(Experiment("allgather", size=size, **options))
    assert results.exact
    assert packed.exact
    direct_s = results["direct"].completion_s
    print("Two AllGathers of four on a mesh of eight: time, with direct on shortest paths as 1")
    for algo, share in SHARES.items():
        taken, detoured = (each[algo].completion_s / direct_s for each in (results, packed))
        note = " (CPU-limited)" * (results[algo].cpu_limited or packed[algo].cpu_limited)
        print(f"  {algo:16} {taken:.3f}   closed form {share:.3f}   packed {detoured:.3f}{note}")
    saved = 1 - results["relay-multicast"].completion_s / results["relay-partner"].completion_s
    print(f"  relay-multicast takes {saved:.0%} less time than relay-partner")


def dispatch(backend):
    options = {"experts": 256, "top_k": 8, "token_bytes": 4096, "tokens": 128, "backend": backend}
    results = run(Experiment("moe-dispatch", topo=SERVERS, algo="per-expert,multicast", **options))
    assert results.exact
    print("Top-8 of 256 experts on four servers: token sizes that enter other servers, a token")
    for algo, closed_form in ("per-expert", 6), ("multicast", 2.711):
        entering = sum(link.wire_bytes for link in results[algo].links if link.src == "s1")
        print(f"  {algo:16} {entering / (16 * 128 * 4096):.3f}   without headers {closed_form:.3f}")


if __name__ == "__main__":
    for case in mesh, dispatch:
        case(sys.argv[1] if sys.argv[1:] else "sim")
