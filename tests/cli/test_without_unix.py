"""`sim` and `model` need nothing that Windows lacks, and a lab says what it needs."""

import subprocess
import sys

import pytest

AS_ON_WINDOWS = """
import ctypes, mmap, multiprocessing.connection, os, select, signal, socket, subprocess, sys
import llvmlite.binding, psutil, rich.progress, scapy.layers.inet, scipy.sparse.csgraph, typer

for module in "fcntl", "grp", "pwd", "resource", "termios":
    sys.modules[module] = None
for module, names in {
    os: "chown fork geteuid getuid killpg sched_getaffinity sysconf O_DIRECTORY",
    mmap: "MAP_PRIVATE MAP_SHARED PROT_READ",
    select: "epoll poll",
    signal: "SIGKILL SIGHUP",
    socket: "AF_PACKET AF_UNIX",
}.items():
    for name in names.split():
        delattr(module, name)
load = ctypes.CDLL
ctypes.CDLL = lambda name, *more, **named: load(os.fspath(name), *more, **named)
sys.platform = "win32"

from bierlab.cli.main import main
main()
"""
RUN = "run allreduce --topo single-switch --size 8K --json result.json"


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (f"{RUN} --pcap captures", 0, "back end: sim (Mininet needs Linux"),
        (f"{RUN} --backend model", 0, "back end: model"),
        ("status", 2, "a lab needs Linux"),
    ],
)
def test_a_command_needs_no_unix_call(tmp_path, words, status, said):
    (tmp_path / "result.json").touch()
    command = [sys.executable, "-c", AS_ON_WINDOWS, *words.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert said in done.stdout + done.stderr
