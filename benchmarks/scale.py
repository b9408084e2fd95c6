"""The time and peak memory of large runs, through the command line."""

import tempfile
from pathlib import Path

import tables
from measuring import command, peak_of_family_bytes

from bierlab import Results
from bierlab.backends.lab.needs import missing

# In pairs, the second with ten times the work. An AllGather's grows with the square of its ranks.
MODEL_RUNS = (
    "moe-dispatch --topo fat-tree:hosts=1638",
    "moe-dispatch --topo fat-tree:hosts=16384",
    "allgather --topo fat-tree:hosts=1024",
    "allgather --topo fat-tree:hosts=3238 --size 12M",
    "allgather --topo fat-tree:hosts=1024 --size 1G",
    "allgather --topo fat-tree:hosts=1024 --size 10G",
)
SIM_RUNS = tuple(
    f"moe-dispatch --algo multicast --topo leaf-spine:leaves=16,hosts=16,spines=4 --tokens {tokens}"
    for tokens in (13, 128)
)


def costs(runs, backend):
    yield f"`bierlab run --backend {backend}`", "Seconds", "Peak GB"
    for words in runs:
        cost = command(f"run {words} --backend {backend}")
        yield f"`{words}`", f"{cost.wall_s:.1f}", f"{cost.peak_bytes / 1e9:.2f}"


def model(only: str = ""):
    """Every algorithm, in the runs that hold ONLY."""
    return costs([words for words in MODEL_RUNS if only in words], "model")


def sim():
    """Dispatch on 256 ranks."""
    return costs(SIM_RUNS, "sim")


def mininet():
    """A multicast AllGather on 128 hosts and 80 built-in switches."""
    tables.require(missing("builtin"))
    words = "run allgather --algo multicast --topo fat-tree:k=8 --size 2M --link-rate 5Mbit"
    words += " --backend builtin"
    with tempfile.TemporaryDirectory() as folder:
        wall_s = command(f"{words} --json {folder}/result.json").wall_s
        (result,) = Results.load(Path(folder) / "result.json").results
    yield "Wrong bytes", "Time over the bound", "The whole command, s", "Peak GB"
    ratio = f"{result.completion_s / result.bound_s:.2f}{' (CPU)' * result.cpu_limited}"
    yield result.wrong, ratio, round(wall_s), f"{peak_of_family_bytes(words) / 1e9:.1f}"


if __name__ == "__main__":
    tables.main(model, sim, mininet)
