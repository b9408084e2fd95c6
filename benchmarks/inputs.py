"""Times building large topologies, generating routing, and reading large files."""

import json
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import tables

from bierlab.collectives.workload.load import load_workload
from bierlab.topology.files import to_yaml
from bierlab.topology.load import load_topology

TOPOLOGIES = [
    "leaf-spine:leaves=256,hosts=64,spines=64",
    "fat-tree:hosts=16384",
    "hyperx:dims=32x32,hosts=16",
    "dragonfly:routers=16,hosts=8,globals=8",
    "slim-fly:q=23,hosts=16",
    "torus:dims=16x32x32",
    "rail-optimised:servers=2048,gpus=8",
    "multi-plane:k=64,planes=8",
    "optical:nodes=16384,planes=8",
]
TRACE_TOKENS = 200_000


def measured(label, work, *arguments, **options):
    """In a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return label, *pool.submit(_cost, work, *arguments, **options).result()


def _cost(work, *arguments, **options):
    started_s = time.process_time()
    work(*arguments, **options)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return f"{time.process_time() - started_s:.2f}", peak_mib


def topologies():
    """Generating and checking fabrics of about 16,384 hosts."""
    yield "Topology", "CPU seconds", "Peak MiB"
    for spec in TOPOLOGIES:
        yield measured(f"`{spec}`", load_topology, spec)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "saved.yaml").write_text(to_yaml(load_topology(TOPOLOGIES[0])))
        yield measured("the first, read from YAML", load_topology, path)


def workloads():
    """Generating routing, and reading traces."""
    yield "Work", "CPU seconds", "Peak MiB"
    for model in "DeepSeek-V3", "Kimi-K2":
        label = f"generate {model} routing for 16,384 ranks of 128 tokens"
        yield measured(label, load_workload, 16_384, model=model)
    with tempfile.TemporaryDirectory() as folder:
        for path in write_traces(Path(folder)):
            label = f"read {TRACE_TOKENS:,} top-8 tokens from `{path.suffix}`"
            yield measured(label, load_workload, 16, trace=path)


def write_traces(folder):
    ids = load_workload(1, tokens=TRACE_TOKENS).topk_ids
    np.save(folder / "trace.npy", ids)
    np.savetxt(folder / "trace.csv", ids, "%d", ",")
    (folder / "trace.json").write_text(json.dumps({"0": ids.tolist()}))
    records = (json.dumps({"layer": 0, "topk_ids": row.tolist()}) for row in ids)
    (folder / "trace.jsonl").write_text("\n".join(records))
    return sorted(folder.iterdir())


def skew():
    """How uneven DeepSeek-V3's generated routing is."""
    skews = "0", "0.25", "0.5", "0.75"
    loads = [np.bincount(load_workload(256, skew=float(s)).topk_ids.ravel()) for s in skews]
    yield "`--skew`", *skews
    hottest = (f"{each.max() / each.mean():.1f}" for each in loads)
    yield "hottest expert's load over the mean, 32,768 tokens", *hottest


if __name__ == "__main__":
    tables.main(topologies, workloads, skew)
