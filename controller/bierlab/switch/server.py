"""`bierlab switch`: the built-in switch as a process, with the flags of simple_switch_grpc."""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc
from p4.v1 import p4runtime_pb2_grpc

from bierlab.errors import BadInput
from bierlab.files import read_text
from bierlab.switch.datapath import Datapath, Settings, why_not_ebpf
from bierlab.switch.kernel.loaded import Seat
from bierlab.switch.layout import DEFAULT_DROP_PORT, PORTS
from bierlab.switch.messages import explaining
from bierlab.switch.program import MAX_JSON_BYTES, Program
from bierlab.switch.runtime.arbitration import MAX_CONTROLLERS
from bierlab.switch.runtime.service import Service

DEFAULT_ADDRESS = "127.0.0.1:9559"
_MAX_PEM_BYTES = 1 << 20
_WITHOUT_EFFECT = {
    "--log-console": 0,
    "--log-flush": 0,
    "--log-file": 1,
    "--log-file-max-size": 1,
    "--log-file-max-files": 1,
    "--log-level": 1,
    "-L": 1,
    "--dump-packet-data": 1,
    "--nanolog": 1,
    "--debugger": 0,
    "--debugger-addr": 1,
    "--notifications-addr": 1,
    "--thrift-port": 1,
    "--pcap": "?",
    "--max-port-count": 1,
    "--max-mc-groups": 1,
    "--max-l1-entries": 1,
    "--max-l2-entries": 1,
}
"""Flags that scripts written for BMv2 pass, and how many values each takes."""
_ONLY_ON_BMV2 = (
    "--use-files",
    "--packet-in",
    "--dp-grpc-server-addr",
    "--restore-state",
    "--load-modules",
    "--disable-swap",
)
"""Flags without whose effect a script would not do what it was written for."""


def main(argv: list[str], seat: Seat | None = None) -> None:
    """Run a switch until the process is ended."""
    options = _parser().parse_intermixed_args([word for word in argv if word != "--"])
    if options.no_p4 == bool(options.program):
        raise BadInput("give either p4c's JSON or --no-p4, to take the program over P4Runtime")
    if options.cpu_port == options.drop_port:
        raise BadInput("the CPU port is the drop port, so no packet would reach it; move either")
    if options.datapath == "ebpf" and (obstacle := why_not_ebpf()):
        raise BadInput(f"{obstacle}; use --datapath user")
    settings = Settings(
        _interfaces(options),
        options.datapath,
        options.cpu_port,
        options.drop_port,
        options.queue_depths,
    )
    datapath = Datapath(settings, _say, seat)
    bmv2_json = read_text(options.program, MAX_JSON_BYTES) if options.program else ""
    service = Service(options.device_id, datapath, bmv2_json)
    datapath.to_controller = service.to_controller
    server = _listening(service, options)
    if options.program:
        datapath.run(datapath.prepare(Program(bmv2_json, "")))
    server.start()
    _say(f"P4Runtime on {options.grpc_server_addr}, device {options.device_id}")
    try:
        datapath.serve_forever()
    finally:
        server.stop(None).wait()


def _say(message: str) -> None:
    print(f"bierlab switch: {message}", file=sys.stderr, flush=True)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}; see `bierlab switch --help`")


class _Ignored(argparse.Action):
    def __call__(self, *_: Any, **__: Any) -> None:
        _say(f"{self.option_strings[0]} has no effect on this switch")


class _Unsupported(argparse.Action):
    def __call__(self, *_: Any, **__: Any) -> None:
        raise BadInput(f"the built-in switch has no {self.option_strings[0]}; use BMv2")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bierlab switch",
        description="Run the built-in v1model switch. It takes the flags of simple_switch_grpc,"
        " before or after `--`.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("program", nargs="?", type=Path, metavar="PROGRAM.json", help="p4c's output")
    add("--no-p4", action="store_true", help="wait for a program over P4Runtime")
    add("-i", "--interface", action="append", default=[], metavar="PORT@NAME", help="once a port")
    add("--device-id", type=_device_id, default=0, metavar="N", help="for P4Runtime (default 0)")
    add(
        "--datapath",
        choices=("auto", "ebpf", "user"),
        default="auto",
        help="auto, the default, is eBPF where it loads",
    )
    add("--cpu-port", type=_port, metavar="PORT", help="the port of packet-in and packet-out")
    add("--drop-port", type=_port, default=DEFAULT_DROP_PORT, metavar="PORT", help="default 511")
    add("--queue-depths", action="store_true", help="show the program each interface's qdisc")
    add("--grpc-server-addr", default=DEFAULT_ADDRESS, metavar="ADDR", help="default %(default)s")
    add("--grpc-server-ssl", action="store_true", help="serve TLS")
    add("--grpc-server-cert", type=Path, metavar="PEM", help="the server's certificate")
    add("--grpc-server-key", type=Path, metavar="PEM", help="its private key")
    add("--grpc-server-cacert", type=Path, metavar="PEM", help="the CA that signs clients")
    add("--grpc-server-with-client-auth", action="store_true", help="require a client certificate")
    for flag, values in _WITHOUT_EFFECT.items():
        add(flag, action=_Ignored, nargs=values, help=argparse.SUPPRESS)  # type: ignore[arg-type]
    for flag in _ONLY_ON_BMV2:
        add(flag, action=_Unsupported, nargs="?", help=argparse.SUPPRESS)
    add("--priority-queues", choices=["1"], help="there is one queue a port")
    return parser


def _device_id(text: str) -> int:
    if not re.fullmatch("[0-9]{1,20}", text) or int(text) >> 64:
        raise BadInput(f"a device id is an unsigned number of 64 bits, not {text!r}")
    return int(text)


def _port(text: str) -> int:
    if not re.fullmatch("[0-9]{1,3}", text) or int(text) >= PORTS:
        raise BadInput(f"a port is a number from 0 to {PORTS - 1}, not {text!r}")
    return int(text)


def _interfaces(options: argparse.Namespace) -> dict[int, str]:
    interfaces: dict[int, str] = {}
    for given in options.interface:
        number, _, name = given.partition("@")
        if not name:
            raise BadInput(f"-i takes PORT@NAME, such as 1@veth0, not {given!r}")
        if _port(number) in (*interfaces, options.cpu_port) or name in interfaces.values():
            raise BadInput(f"-i {given}: that port or interface is already in use")
        interfaces[_port(number)] = name
    return interfaces


def _listening(service: Service, options: argparse.Namespace) -> Any:
    server = grpc.server(
        ThreadPoolExecutor(2 * MAX_CONTROLLERS),
        options=[
            ("grpc.so_reuseport", 0),  # or two switches would share one address
            ("grpc.max_receive_message_length", 2 * MAX_JSON_BYTES),
        ],
    )
    p4runtime_pb2_grpc.add_P4RuntimeServicer_to_server(service, server)
    explain = {explaining.METHOD: grpc.unary_unary_rpc_method_handler(service.Explain)}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(explaining.SERVICE, explain)]
    )
    address, credentials = options.grpc_server_addr, _credentials(options)
    try:
        if credentials:
            server.add_secure_port(address, credentials)
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        remedy = "check the key and certificate, or " if credentials else ""
        raise BadInput(
            f"cannot listen on {address}; {remedy}give another --grpc-server-addr"
        ) from None
    return server


def _credentials(options: argparse.Namespace) -> Any:
    files = options.grpc_server_key, options.grpc_server_cert, options.grpc_server_cacert
    key, cert, ca = (path and read_text(path, _MAX_PEM_BYTES).encode() for path in files)
    checks_clients = options.grpc_server_with_client_auth
    if not options.grpc_server_ssl:
        if any(files) or checks_clients:
            raise BadInput("certificates are used only with --grpc-server-ssl; add it")
        return None
    if not (key and cert) or (checks_clients and not ca):
        raise BadInput(
            "TLS needs --grpc-server-key and --grpc-server-cert, and client authentication"
            " needs --grpc-server-cacert"
        )
    return grpc.ssl_server_credentials([(key, cert)], ca, checks_clients)
