"""Switches that run elsewhere: here, built-in ones without ports, on the loopback."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bierlab.backends.lab.client import Lab
from bierlab.errors import BadInput, RunFailed

EXTERNS = Path(__file__).parents[2] / "switch/programs/externs/build/externs.json"
TOPOLOGY = """
hosts: [h1, h2]
switches:
  - {{name: s1, remote: {{address: "127.0.0.1:{port}"}}}}
links: [[h1, s1], [h2, s1]]
groups: {{239.1.1.1: [h2]}}
"""


def start_switch(port):
    options = ["--no-p4", "--datapath", "user", "--", "--grpc-server-addr", f"127.0.0.1:{port}"]
    return subprocess.Popen([sys.executable, "-m", "bierlab", "switch", *options])


def members(lab):
    try:
        return [row["members"] for row in lab.tables("s1")["groups"]]
    except RunFailed:
        return None


def test_a_remote_switch_is_filled_and_refilled_without_mininet(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path = tmp_path / "remote.yaml"
    path.write_text(TOPOLOGY.format(port=port))
    monkeypatch.setenv("PATH", str(tmp_path))
    switch = start_switch(port)
    try:
        with Lab.start(path) as lab:
            assert (lab.backend, members(lab)) == ("remote", [["h2"]])
            lab.join("239.1.1.1", ["h1"])
            assert lab.set_link("h2", "s1", False) == ["h2"]
            with pytest.raises(BadInput, match="run elsewhere"):
                lab.set_loss("h1", "s1", 0.1)
            switch.kill()
            switch.wait()
            switch = start_switch(port)
            deadline_s = time.monotonic() + 60
            while members(lab) != [["h1", "h2"]]:
                assert time.monotonic() < deadline_s
                time.sleep(0.05)
    finally:
        switch.kill()
        switch.wait()


def test_a_remote_switch_gets_a_users_entries_back(tmp_path):
    def held():
        try:
            return [entry.key for entry in lab.switch("s1").entries("ageing")]
        except RunFailed:
            return None

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "remote.yaml").write_text(TOPOLOGY.format(port=port))
    switch = start_switch(port)
    try:
        with Lab.start(tmp_path / "remote.yaml", program=EXTERNS) as lab:
            lab.switch("s1").add("ageing", 4, "answer", [1])
            switch.kill()
            switch.wait()
            switch, deadline_s = start_switch(port), time.monotonic() + 60
            while held() != [(4,)]:
                assert time.monotonic() < deadline_s
                time.sleep(0.05)
    finally:
        switch.kill()
        switch.wait()
