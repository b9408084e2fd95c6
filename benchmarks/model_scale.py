"""The model's time and peak memory through the command line, at one and ten times the work.

python benchmarks/model_scale.py [WORD]     only the runs whose title holds WORD
"""

import os
import platform
import subprocess
import sys
import time

# An AllGather's work grows with the square of its ranks.
RUNS = {
    "dispatch, 1,638 ranks": "moe-dispatch --topo fat-tree:hosts=1638",
    "dispatch, 16,384 ranks": "moe-dispatch --topo fat-tree:hosts=16384",
    "dispatch, 16,384 ranks, multicast only": (
        "moe-dispatch --topo fat-tree:hosts=16384 --algo multicast"
    ),
    "dispatch, 16,384 ranks and experts": (
        "moe-dispatch --topo fat-tree:hosts=16384 --experts 16384"
    ),
    "dispatch, 1,024 ranks": "moe-dispatch --topo fat-tree:k=16",
    "dispatch, 1,024 ranks, 1,280 tokens": "moe-dispatch --topo fat-tree:k=16 --tokens 1280",
    "allgather, 1,024 ranks, 4 MiB": "allgather --topo fat-tree:k=16",
    "allgather, 1,024 ranks, 1 GiB": "allgather --topo fat-tree:k=16 --size 1G",
    "allgather, 1,024 ranks, 10 GiB": "allgather --topo fat-tree:k=16 --size 10G",
    "allgather, 3,238 ranks, 12 MiB": "allgather --topo fat-tree:hosts=3238 --size 12M",
}


def measured(arguments):
    command = [sys.executable, "-m", "bierlab", "run", *arguments.split(), "--backend", "model"]
    start_s = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main(word=""):
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(f"{'all algorithms of':40}{'wall s':>8}{'CPU s':>8}{'peak GB':>9}")
    for title, arguments in RUNS.items():
        if word in title:
            wall_s, cpu_s, peak_bytes = measured(arguments)
            print(f"{title:40}{wall_s:8.1f}{cpu_s:8.1f}{peak_bytes / 1e9:9.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
