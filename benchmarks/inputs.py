"""Times building large topologies, generating routing, and reading large files."""

import json
import multiprocessing
import os
import platform
import re
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from bierlab.collectives.workload.load import load_workload
from bierlab.topology.files import to_yaml
from bierlab.topology.load import load_topology
from bierlab.topology.summary import summarise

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


def measure(label, work):
    """CPU time, which other work disturbs least, in a process whose peak memory is its own."""

    def child():
        start = time.process_time()
        work()
        peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{label:<52}{time.process_time() - start:6.2f} s{peak_mib:6} MiB", flush=True)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()


def write_files(folder):
    ids = load_workload(1, tokens=TRACE_TOKENS).topk_ids
    np.save(folder / "trace.npy", ids)
    np.savetxt(folder / "trace.csv", ids, "%d", ",")
    (folder / "trace.json").write_text(json.dumps({"0": ids.tolist()}))
    records = (json.dumps({"layer": 0, "topk_ids": row.tolist()}) for row in ids)
    (folder / "trace.jsonl").write_text("\n".join(records))
    (folder / "leaf-spine.yaml").write_text(to_yaml(load_topology(TOPOLOGIES[0])))


def main():
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{cpu[1] if cpu else platform.machine()}, {os.cpu_count()} cores; CPU time", flush=True)
    for spec in TOPOLOGIES:
        measure(spec, lambda spec=spec: load_topology(spec))
    measure("multi-plane, with its diameter", lambda: summarise(load_topology(TOPOLOGIES[-2])))
    for model in ("DeepSeek-V3", "Kimi-K2"):
        measure(f"{model}, 16,384 ranks", lambda model=model: load_workload(16_384, model=model))
    for skew in (0, 0.25, 0.5, 0.75):
        loads = np.bincount(load_workload(256, skew=skew).topk_ids.ravel())
        print(
            f"DeepSeek-V3, skew {skew}: hottest expert {loads.max() / loads.mean():.1f}x",
            flush=True,
        )
    with tempfile.TemporaryDirectory() as name:
        write_files(folder := Path(name))
        measure("the leaf-spine from YAML", lambda: load_topology(folder / "leaf-spine.yaml"))
        for path in sorted(folder.glob("trace.*")):
            label = f"{path.name}, {TRACE_TOKENS:,} top-8 tokens"
            measure(label, lambda path=path: load_workload(16, trace=path))


if __name__ == "__main__":
    main()
