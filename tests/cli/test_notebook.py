"""What Jupyter is given to show."""

import subprocess
import sys

import pytest

CELLS = """
from IPython.core.interactiveshell import InteractiveShell
html = lambda value: InteractiveShell.instance().display_formatter.format(value)[0]["text/html"]
InteractiveShell.instance()

import bierlab
from dataclasses import replace
from bierlab.control.apps.journey import follow

topology = bierlab.load_topology("single-switch:hosts=2").with_defaults(1e9, 1e-6, 0)
shown = html(replace(topology, name="<b>"))
assert "&lt;b&gt;: 2 hosts" in shown and "<img" in shown
shown = html(bierlab.run(bierlab.Experiment("allgather", topology, "ring", "sim", "16K")))
assert shown.count("<th ") == shown.count("<td ") > 5 and ">ring<" in shown and "<img" in shown
shown = html(follow(topology, bierlab.Sim(topology).switches, "h1", bytes(60)))
assert "<summary>s1, port 1" in shown and "dropped" in shown
"""


def test_topologies_results_and_explanations_have_views(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", CELLS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
