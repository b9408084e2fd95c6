"""Draws the README's figure from a run on BMv2, and gives that run's figures."""

import shutil
import tempfile
from pathlib import Path

import tables
from measuring import command

from bierlab import Results
from bierlab.units import format_size, format_time

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "allgather-links.svg"


def draw():
    tables.require_both_switches()
    with tempfile.TemporaryDirectory() as folder:
        command(f"run allgather --algo multicast,ring --backend bmv2 --json {folder}/a.json")
        command(f"report {folder}/a.json --out {folder}/a.html --figures {folder}")
        shutil.copyfile(f"{folder}/1-links.svg", PICTURE)
        results = Results.load(f"{folder}/a.json").results
    yield "Algorithm", "Time", "Wire bytes"
    for result in results:
        time = format_time(result.completion_s) + " (CPU)" * result.cpu_limited
        yield result.algo, time, format_size(result.wire_bytes)


if __name__ == "__main__":
    tables.main(draw)
