"""The fixture, in a project that is not ours, with a program of that project's own."""

import subprocess
import sys

import pytest

from bierlab.backends.lab.needs import missing

USERS_TESTS = """
import sys
from bierlab.program import P4Program, shipped

def test_loading_the_plugin_imports_nothing_heavy():
    assert not {"numpy", "scapy", "grpc", "mininet"} & set(sys.modules)

def test_passes_then_fails(bier_lab):
    program = P4Program(shipped().bmv2_json + " ", shipped().p4info_text)
    lab = bier_lab("single-switch:hosts=3", program=program)
    assert lab.p4_sha256 == program.sha256
    lab.add_group("239.1.1.1", ["h2"])
    for receiver in ("h2", "h3"):
        with lab.udp_socket("h1") as sender, lab.delivers_exactly(receiver):
            sender.sendto(b"hello", ("239.1.1.1", 5000))
"""


@pytest.mark.mininet
def test_an_installed_package_gives_any_project_the_fixture(tmp_path):
    if reason := missing("builtin"):
        pytest.skip(reason)
    (tmp_path / "test_mine.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert "not exactly h3: h3 got 0 of 1; h2 got 1 of 0" in done.stdout
