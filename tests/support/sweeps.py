"""Shorthands for tests of sweeps."""

import csv
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import bierlab

TOPOLOGY_SCRIPT = """
import os, sys, time
from pathlib import Path
from bierlab.topology.registry import generator

@generator("scripted")
def scripted(net, hosts=2):
    if sys.argv[0].endswith("worker.py"):
        {in_worker}
    net.hosts_on(net.switch("s1"), hosts)
"""
"""A user's topology, with a statement that runs only in a sweep's workers."""


def sweep_file(folder, text, in_worker="pass"):
    (folder / "net.py").write_text(TOPOLOGY_SCRIPT.format(in_worker=in_worker))
    (folder / "grid.yaml").write_text(text)
    return folder / "grid.yaml"


def rows(folder):
    with (folder / "grid-results" / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


class Installation:
    """A copy of the package, which a test may edit, and which nobody else edits meanwhile."""

    def __init__(self, folder):
        self.package = folder / "bierlab"
        shutil.copytree(Path(bierlab.__file__).parent, self.package)
        self.environment = os.environ | {"PYTHONPATH": str(folder)}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def start(self, module, *arguments):
        return subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def sweep(self, *arguments):
        """The exit status and the output."""
        with self.start("bierlab", "sweep", *arguments) as process:
            output = process.communicate(timeout=200)[0]
        return process.returncode, output


def eventually(condition, limit_s=100):
    deadline_s = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.02)
    return value
