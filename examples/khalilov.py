"""Khalilov et al.: multicast AllGather's traffic, its pairing with a reduction, and its repair.

python examples/khalilov.py
"""

from statistics import median

from bierlab import Experiment, run


def traffic():
    options = {"topo": "fat-tree:hosts=188", "size": "47M", "backend": "model"}
    results = run(Experiment("allgather", algo="multicast,ring", **options))
    saving = results["ring"].wire_bytes / results["multicast"].wire_bytes
    print(f"188 hosts on a fat tree: a ring puts {saving:.2f}x the bytes on the links")


def with_a_reduction():
    results = run(Experiment("fsdp", topo="single-switch:hosts=16", size="16M", backend="sim"))
    assert results.exact
    gain = results["ring"].completion_s / results["multicast"].completion_s
    print(
        f"AllGather with ReduceScatter, 16 ranks: {gain:.2f}x faster than two rings (limit 1.875)"
    )


def repair():
    print("Multicast AllGather of 4 MiB on 16 ranks, median of five seeds: time, and wire MiB")
    print(f"  {'loss':6}{'sender repair':>20}{'ring repair':>20}")
    for loss in "0%", "0.1%", "1%", "5%", "10%":
        cells = []
        for mode in "sender", "ring":
            options = {"algo": "multicast", "loss": loss, "repair": mode, "backend": "sim"}
            runs = [run(Experiment("allgather", seed=s, **options))["multicast"] for s in range(5)]
            assert not any(result.wrong for result in runs)
            time_us = median(result.completion_s for result in runs) * 1e6
            cells.append(f"{time_us:.0f} µs {median(r.wire_bytes for r in runs) / 2**20:6.1f}")
        print(f"  {loss:6}{cells[0]:>20}{cells[1]:>20}")


if __name__ == "__main__":
    traffic()
    with_a_reduction()
    repair()
