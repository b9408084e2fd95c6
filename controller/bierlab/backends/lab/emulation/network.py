"""The lab's hosts and links, made inside the supervisor's own namespaces."""

import os
import socket
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from bierlab.backends.lab.emulation import hosts
from bierlab.backends.lab.emulation.monitor import Monitor, State
from bierlab.backends.lab.emulation.nodes import Shell, interface_names, prepare_for_shells
from bierlab.backends.lab.emulation.panel import FRAME_BYTES, Panel, shaper
from bierlab.backends.lab.spec import PORT_MTU, Backlog, Door, Spec
from bierlab.backends.lab.system import iproute
from bierlab.backends.lab.system.linux import in_network_of
from bierlab.control.ip import MAX_GROUP_ENTRIES
from bierlab.errors import BadInput
from bierlab.topology.graph import Host, Port, Topology

_QUEUE_FRAMES = 128
_BMV2_QUEUE_FRAMES = 64 + 128
"""What may wait in BMv2's egress queue and output buffer, behind a queue at its interface."""
_RECEIVE_BUFFER_BYTES = 32 << 20
_SO_RCVBUFFORCE = 33
_HOSTS_FILE = Path("/etc/hosts")


class Network:
    def __init__(self, spec: Spec) -> None:
        topology, app = spec.topology, spec.app
        _prepare_namespaces(topology)
        self._topology, self._setup = topology, app.setup
        self.interfaces = interface_names(topology, app.setup)
        self.door_interfaces: dict[Port, str] = {}
        self._doors = list(spec.register_doors().items())
        self._queueing = {name for name, each in app.switches.items() if each.reads_queue_depth}
        shells = [Shell(host.name, f"host {host.name}") for host in topology.hosts]
        panel = Shell("panel", "the patch panel")
        self.shells = {shell.subject: shell for shell in (*shells, panel)}
        self.host_pids: dict[str, int] = {shell.name: shell.pid for shell in shells}
        queue_frames = max(_QUEUE_FRAMES, 2 * len(topology.hosts))
        self.panel = Panel(panel.pid, self.interfaces, queue_frames * FRAME_BYTES)

    def wire(self) -> None:
        """Make the links, and give the hosts their addresses."""
        topology = self._topology
        self._make_veths()
        self.panel.open(topology.arcs)
        if losses := {arc.src: arc.link.loss for arc in topology.arcs if arc.link.loss}:
            self.panel.lose(losses)
        self._make_doors()
        self._open_switch_ports()
        self._queue_at_switches()
        for host in topology.hosts:
            self._configure(host)
        switches = dict.fromkeys((switch.name for switch in topology.switches), os.getpid())
        self.monitor = Monitor(self.interfaces, switches | self.host_pids)

    def _make_veths(self) -> None:
        for pid in (self.panel.pid, *self.host_pids.values()):
            with in_network_of(pid):
                iproute.disable_ipv6()
        # Each queue costs sysfs entries, and a veth has one a CPU unless told otherwise.
        common = f"mtu {PORT_MTU} numtxqueues 1 numrxqueues 1"
        commands = [
            f"link add {self.panel.jack(port)} {common} netns {self.panel.pid} type veth "
            f"peer name {name} {common} netns {self.host_pids.get(port.node, os.getpid())}"
            for port, name in self.interfaces.items()
        ]
        iproute.batch("ip", commands)

    def _make_doors(self) -> None:
        """As in p4-utils, a port for the CPU takes its switch's lowest free number."""
        for switch in (name for name, own in self._setup.switches.items() if own.cpu_interface):
            port = next(number for number in count(1) if (switch, number) not in self.interfaces)
            self._doors.append((switch, Door(port, f"{switch}-cpu-eth0", f"{switch}-cpu-eth1")))
        mtu = "mtu", str(PORT_MTU)
        for switch, (port, near, far) in self._doors:
            iproute.run("ip", "link", "add", near, *mtu, "type", "veth", "peer", "name", far, *mtu)
            self.door_interfaces[Port(switch, port)] = near

    def _queue_at_switches(self) -> None:
        """A program cannot see the panel's queues, so one that looks gets its own before them."""
        commands = [
            f"qdisc add dev {self.interfaces[src]} root "
            + shaper(link.rate_bps or 0, self.panel.queue_bytes)
            for src, _, link in self._topology.arcs
            if src.node in self._queueing
        ]
        if commands:
            iproute.batch("tc", commands)

    def queue_drops(self) -> int:
        return self.panel.queue_drops() + sum(queue["drops"] for queue in self._switch_queues())

    def backlogs(self) -> dict[str, Backlog]:
        """The queues that hold frames, by interface, counted in frames."""
        own = {
            queue["dev"]: Backlog(queue["packets"], queue["qlen"] + _BMV2_QUEUE_FRAMES)
            for queue in self._switch_queues()
            if queue["qlen"]
        }
        return own | self.panel.backlogs()

    def _switch_queues(self) -> list[dict[str, Any]]:
        qdiscs = iproute.tc_statistics("qdisc", "show") if self._queueing else []
        return [qdisc for qdisc in qdiscs if qdisc["kind"] == "tbf"]

    def _open_switch_ports(self) -> None:
        names = [name for port, name in self.interfaces.items() if port.node not in self.host_pids]
        names += [end for _, door in self._doors for end in (door.near, door.far)]
        iproute.disable_offloads(names)
        iproute.batch("ip", [f"link set dev {name} up" for name in ["lo", *names]])

    def _configure(self, host: Host) -> None:
        name = self.interfaces[Port(host.name, 0)]
        own = hosts.address_commands(host, name, self._setup.hosts.get(host.name))
        commands = [*own, *self._route_commands(host)]
        with in_network_of(self.host_pids[host.name]):
            iproute.disable_offloads([name])
            iproute.allow_memberships(MAX_GROUP_ENTRIES)
            iproute.batch("ip", commands)

    def restore_routes(self, host: Host) -> None:
        """Linux forgets an interface's routes and neighbours when it goes down."""
        with in_network_of(self.host_pids[host.name]):
            iproute.batch("ip", self._route_commands(host))

    def _route_commands(self, host: Host) -> list[str]:
        name = self.interfaces[Port(host.name, 0)]
        return hosts.route_commands(self._topology, host, name, self._setup.hosts.get(host.name))

    def condition(self, port: Port) -> str:
        return f"the interface {self.interfaces[port]} is {self.monitor.states[port].value}"

    def host_socket(self, host: str, family: int, kind: int) -> socket.socket:
        """A socket of that host, with the largest receive buffer that it may have."""
        with in_network_of(self.host_pids[self._topology.host(host).name]):
            opened = socket.socket(family, kind)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        with suppress(PermissionError):  # Only the real root may exceed net.core.rmem_max.
            opened.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _RECEIVE_BUFFER_BYTES)
        return opened

    def packet_socket(self, host: str, ethertype: int) -> socket.socket:
        port = Port(self._topology.host(host).name, 0)
        if self.monitor.states[port] is not State.UP:
            raise BadInput(f"{host} cannot send: {self.condition(port)}")
        opened = self.host_socket(host, socket.AF_PACKET, socket.SOCK_RAW)
        opened.bind((self.interfaces[port], ethertype))
        return opened


def _prepare_namespaces(topology: Topology) -> None:
    prepare_for_shells()
    iproute.disable_ipv6()
    if _HOSTS_FILE.exists():
        _name_hosts(topology)
    iproute.run("mount", "-t", "sysfs", "sysfs", "/sys")  # BMv2 reads port states from it.


def _name_hosts(topology: Topology) -> None:
    """The lab's /etc/hosts lies in a tmpfs, so it needs no disk and a kill leaves no file."""
    lines = [f"{host.ip} {host.name}\n" for host in topology.hosts]
    # Dual-stack programs, such as PyTorch's store, look peers up in this form; DNS would stall.
    lines += [f"::ffff:{host.ip} {host.name}.mapped\n" for host in topology.hosts]
    names = Path("/sys/hosts")  # Any folder would do, for this moment, in the lab's own mounts.
    iproute.run("mount", "-t", "tmpfs", "tmpfs", str(names.parent))
    names.write_bytes("".join(lines).encode() + _HOSTS_FILE.read_bytes())
    names.chmod(0o644)
    iproute.run("mount", "--bind", str(names), str(_HOSTS_FILE))
    iproute.run("umount", str(names.parent))
