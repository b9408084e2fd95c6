"""Runs the exercises of other projects from copies of their folders, as their users would."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from bierlab import Lab

BACKENDS = [pytest.param("bmv2", marks=pytest.mark.bmv2), "builtin"]
EVERYONE = "ff:ff:ff:ff:ff:ff"


def needing(variable, project):
    reason = f"set {variable} to a copy of {project}"
    return [
        pytest.mark.p4c,
        pytest.mark.mininet,
        pytest.mark.skipif(not os.getenv(variable), reason=reason),
    ]


def bierlab(*words, **options):
    command = [sys.executable, "-m", "bierlab", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, **options)


@contextmanager
def starting(root, backend, scratch, monkeypatch, beside=()):
    """Gives a function that copies an exercise, enters its folder, and runs `bierlab up` there."""
    name = f"exercise{os.getpid()}"

    def up(folder, *words):
        for each in folder, *beside:
            shutil.copytree(Path(root, each), scratch / each, dirs_exist_ok=True)
        monkeypatch.chdir(scratch / folder)
        done = bierlab("up", *words, "--backend", backend, "--name", name)
        assert done.returncode == 0, done.stderr
        return Lab.attach(name)

    try:
        yield up
    finally:
        bierlab("down", "--name", name)


def pings(lab, source, target, wait_s=5):
    return lab.exec(source, ["ping", "-c1", f"-W{wait_s}", target]).returncode == 0


def all_ping(lab, hosts=None):
    hosts = hosts or [host.name for host in lab.topology.hosts]
    script = 'for host; do ping -c1 -W5 "$host" || exit; done'
    return all(lab.exec(h, ["sh", "-c", script, "sh", *hosts]).returncode == 0 for h in hosts)


def packet(lab, source, target, transport=None, **fields):
    src, dst = lab.topology.host(source), lab.topology.host(target)
    header = IP(src=src.ip, dst=dst.ip, **fields)
    return Ether(src=src.mac, dst=EVERYONE) / header / (transport or UDP()) / b"payload"


def delivered(lab, source, frame):
    """The hosts that a frame reaches, each with what it gets."""
    return [
        (hop.dst, Ether(hop.frame)) for hop in lab.trace(source, bytes(frame)) if hop.dst[0] == "h"
    ]


def caused_by(lab, host, *command, typed=None):
    """The frames that cross links when one of the exercise's own scripts runs."""
    with lab.watch() as watch:
        done = bierlab("exec", host, "--name", lab.name, "--", *command, input=typed)
        assert done.returncode in (0, 124), done.stderr
        return [(arc.dst.node, frame) for arc, frame, _ in watch.until_quiet()]


def behind_a_queue(lab, flooder, source, target, frame):
    """What `target` gets of copies of `frame`, sent while `flooder` overloads the way."""
    flood = [bytes(packet(lab, flooder, target) / bytes(1400))] * 10
    with lab.watch(b"mark") as watch:
        for _ in range(33):
            lab.inject(flooder, flood)
            lab.inject(source, [bytes(frame / b"mark")])
            time.sleep(0.03)
        return [Ether(each.frame) for each in watch.until_quiet() if each.arc.dst.node == target]


def connects(lab, client, server):
    """Whether a TCP connection comes about."""
    listen = "import socket; s = socket.create_server(('', 5001)); print(flush=True); s.accept()"
    dial = f"import socket; socket.create_connection(({server!r}, 5001), 3)"
    with lab.popen(server, [sys.executable, "-c", listen], stdout=subprocess.PIPE) as listener:
        listener.stdout.readline()
        made = lab.exec(client, [sys.executable, "-c", dial]).returncode == 0
        listener.terminate()
    return made


@contextmanager
def controller(lab, script, ready):
    """Runs a controller, from when it has printed `ready`."""
    command = [sys.executable, "-m", "bierlab", "controller", "--name", lab.name, str(script)]
    options = {
        "stdout": subprocess.PIPE,
        "text": True,
        "env": os.environ | {"PYTHONUNBUFFERED": "1"},
    }
    with subprocess.Popen(command, **options) as running:
        try:
            assert any(ready in line for line in running.stdout)
            yield running
        finally:
            running.terminate()
