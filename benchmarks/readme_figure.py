"""Draws the README's figure, and gives that run's figures."""

import shutil
import tempfile
from pathlib import Path

import tables
from measuring import command

from bierlab import Results
from bierlab.units import format_size, format_time

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "moe-links.svg"
RUN = "run moe --topo h800:servers=4 --backend model"


def draw():
    with tempfile.TemporaryDirectory() as folder:
        command(f"{RUN} --json {folder}/a.json")
        command(f"report {folder}/a.json --out {folder}/a.html --figures {folder}")
        shutil.copyfile(f"{folder}/1-links.svg", PICTURE)
        results = Results.load(f"{folder}/a.json").results
    yield "Algorithm", "Time", "Bytes on NICs", "Bytes on all links"
    for result in results:
        sizes = map(format_size, (result.tiers["nic"], result.real_bytes))
        yield result.algo, format_time(result.completion_s), *sizes


if __name__ == "__main__":
    tables.main(draw)
