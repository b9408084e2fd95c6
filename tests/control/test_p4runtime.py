"""The controller's side of P4Runtime, against BMv2."""

import shutil
import socket
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from bierlab.control.controller import Controller
from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.errors import BadInput, RunFailed
from bierlab.program import P4Program, shipped
from bierlab.switch.entries import Change, MulticastGroup, Replica, Update
from bierlab.topology.graph import Remote
from bierlab.topology.load import load_topology
from support.bmv2_pipe import Bmv2Process
from support.features import FEATURES
from support.wired import switch_process

GROUP = MulticastGroup(7, (Replica(1), Replica(2)))
INSERT = [Update(Change.INSERT, GROUP)]


@pytest.fixture
def bmv2():
    with closing(Bmv2Process()) as process:
        process.wait_for_socket()
        yield process


def connect(bmv2, program=None):
    return P4RuntimeDevice(Remote(bmv2.address), program or shipped(), timeout_s=3)


@pytest.mark.bmv2
def test_the_same_program_is_not_pushed_again_but_another_is(bmv2):
    with connect(bmv2) as device:
        device.write(INSERT)
    with connect(bmv2) as device:
        assert device.read() == [GROUP]
    with connect(bmv2, P4Program(shipped().bmv2_json + "\n", shipped().p4info_text)) as device:
        assert device.read() == []


@pytest.mark.bmv2
def test_a_dead_switch_is_named_and_once_restarted_is_refilled(bmv2):
    with connect(bmv2) as device:
        controller = Controller(load_topology("single-switch:hosts=3"), {"s1": device})
        controller.reconcile()
        entries = device.read()
        assert device.is_current()
        bmv2.kill()
        with pytest.raises(RunFailed, match=f"cannot write to the switch at {bmv2.address}"):
            device.write(INSERT)
        assert not device.is_current()
    bmv2.start()
    bmv2.wait_for_socket()
    with connect(bmv2) as device:
        controller.set_device("s1", device)
        assert sorted(map(repr, device.read())) == sorted(map(repr, entries))


@pytest.mark.bmv2
def test_a_controller_that_was_outbid_takes_over_again(bmv2):
    with connect(bmv2) as device, connect(bmv2) as rival:
        device.write(INSERT)
        assert rival.read() == [GROUP]


@pytest.mark.bmv2
def test_a_refused_update_is_reported_with_the_switchs_reason(bmv2):
    with connect(bmv2) as device, pytest.raises(RunFailed, match=r"update 2 was refused: .*exists"):
        device.write(INSERT * 2)


def test_a_refused_update_keeps_its_place_and_reason_in_a_large_write():
    groups = [Update(Change.INSERT, MulticastGroup(n, ())) for n in range(1, 4001)]
    with (
        switch_process("--no-p4", "--datapath", "user") as (address, _),
        P4RuntimeDevice(Remote(address), FEATURES) as device,
        pytest.raises(RunFailed, match="update 4001 was refused: multicast group 7 already exists"),
    ):
        device.write(groups + INSERT)


def test_a_switch_that_is_not_there_is_a_failure_and_not_a_hang(tmp_path):
    with pytest.raises(RunFailed, match="cannot connect to the switch at unix:"):
        P4RuntimeDevice(Remote(f"unix:{tmp_path}/none"), shipped(), timeout_s=0.05)


def test_tls_files_are_checked_before_connecting(tmp_path):
    (tmp_path / "ca").write_text("not PEM")
    for name, message in (("absent", "cannot read"), ("ca", "is not a PEM file")):
        with pytest.raises(BadInput, match=message):
            P4RuntimeDevice(Remote(f"unix:{tmp_path}/s", ca_file=str(tmp_path / name)), shipped())


def self_signed(folder, name):
    cert, key = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 1"
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    argv = [*request.split(), *subject, "-out", cert, "-keyout", key]
    subprocess.run(argv, check=True, capture_output=True)
    return cert, key


@pytest.mark.bmv2
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_mutual_tls_connects_only_with_the_right_certificates(tmp_path):
    (server, server_key), (client, key) = self_signed(tmp_path, "s"), self_signed(tmp_path, "c")
    flags = ["--grpc-server-ssl", "--grpc-server-with-client-auth", "--grpc-server-cacert", client]
    flags += ["--grpc-server-cert", server, "--grpc-server-key", server_key]
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with closing(Bmv2Process(*flags, address=address)):
        remote = Remote(address, ca_file=server, cert_file=client, key_file=key)
        with P4RuntimeDevice(remote, shipped()) as device:
            device.write(INSERT)
            assert device.read() == [GROUP]
        for wrong in (replace(remote, ca_file=client), Remote(address, ca_file=server)):
            with pytest.raises(RunFailed, match="cannot connect"):
                P4RuntimeDevice(wrong, shipped(), timeout_s=0)
