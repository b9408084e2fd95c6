"""What the controller's changes cost: on BMv2 over P4Runtime, and on switches in process."""

import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import tables
from measuring import seconds
from p4.v1 import p4runtime_pb2

from bierlab.control.controller import Controller
from bierlab.control.p4runtime import P4RuntimeDevice
from bierlab.program import shipped
from bierlab.switch.program import Program
from bierlab.switch.target import Target
from bierlab.topology.graph import Remote
from bierlab.topology.load import load_topology

GROUP = "239.1.1.1"


class Recorded(P4RuntimeDevice):
    """Keeps the updates of the latest change."""

    updates = ()

    def write(self, updates):
        self.updates = [*self.updates, *updates]
        super().write(updates)


def filled(stack, topology):
    """A filled controller, and its devices."""
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    addresses = {switch.name: f"unix:{folder}/{switch.name}" for switch in topology.switches}
    for address in addresses.values():
        argv = ["simple_switch_grpc", "--no-p4", "--", "--grpc-server-addr", address]
        switch = stack.enter_context(subprocess.Popen(argv, stdout=subprocess.DEVNULL, cwd=folder))
        stack.callback(switch.kill)
    with ThreadPoolExecutor(len(addresses)) as pool:
        connected = pool.map(lambda at: Recorded(Remote(at), shipped(), 60), addresses.values())
        devices = dict(zip(addresses, map(stack.enter_context, connected), strict=True))
    controller = Controller(topology, devices)
    controller.reconcile()
    return controller, devices


def take_updates(devices):
    taken = {device: device.updates for device in devices.values() if device.updates}
    for device in taken:
        device.updates = ()
    return taken


def bare_s(written):
    """The same updates again, built beforehand and sent to all switches at once."""
    calls = []
    for device, updates in written.items():
        request = p4runtime_pb2.WriteRequest(**device._client.sender())
        for update in updates:
            device._codec.encode_update(update, request.updates.add())
        calls.append((device._client.stub.Write.future, request))
    return seconds(lambda: [reply.result() for reply in [call(request) for call, request in calls]])


def group_changes(controller, devices):
    names, ours, bare = [host.name for host in controller.topology.hosts], [], []
    controller.set_group(GROUP, [])
    for step in range(1, 301):  # no two alike, so that nothing is served from a cache
        take_updates(devices)
        members = [name for rank, name in enumerate(names) if step >> rank & 1]
        ours.append(seconds(controller.set_group, GROUP, members))
        bare.append(bare_s(written := take_updates(devices)))
    ours_s, bare_median_s = statistics.median(ours), statistics.median(bare)
    yield f"A group change, which writes to {len(written)} of {len(devices)} switches", ours_s
    ratio = ours_s / bare_median_s
    yield f"The same writes, built beforehand and sent at once (ratio {ratio:.1f})", bare_median_s


def link_failures(controller, devices):
    held = sum(len(device.read()) for device in devices.values())
    rows = []
    for link in controller.topology.links:
        if link.a.number and link.b.number:
            times = [seconds(controller.fail_over, link)]
            take_updates(devices)
            times.append(seconds(controller.reconverge))
            rows.append([*times, sum(map(len, take_updates(devices).values()))])
            controller.set_link(link, up=True)
    backups_s, reconverge_s, writes = map(statistics.median, zip(*rows, strict=True))
    yield "A link fails: backups switched on", backups_s
    yield f"Reconvergence after that, by {writes:.0f} writes among {held} entries", reconverge_s


def rewiring(controller):
    ring = controller.topology
    fewer = replace(ring, links=tuple(e for e in ring.links if e.ocs != ring.optical[0].name))
    prepare_s = seconds(controller.prepare, fewer)
    change_s = statistics.median(seconds(controller.set_topology, t) for t in [fewer, ring] * 20)
    yield f"A plane of `{ring.name}` goes off or on: `prepare`", prepare_s
    yield "`set_topology` after that", change_s


def bmv2():
    """Median times of changes over P4Runtime."""
    tables.require_both_switches()
    with ExitStack() as stack:
        tree = filled(stack, load_topology("fat-tree:k=4"))
        rows = [*group_changes(*tree), *link_failures(*tree)]
    with ExitStack() as stack:
        rows += rewiring(filled(stack, load_topology("topoopt:nodes=8,rings=2"))[0])
    yield "On BMv2, in `fat-tree:k=4` unless stated", "Median, ms"
    yield from ((label, f"{time_s * 1e3:.1f}") for label, time_s in rows)


def in_process():
    """Computing the entries of a whole fabric and writing them, as `sim` does."""
    yield "Computing and filling, in process", "Switches", "Entries", "Seconds"
    program = Program(shipped().bmv2_json, shipped().p4info_text)
    for spec in "leaf-spine:leaves=10,hosts=30,spines=4", "torus:dims=16x16", "fat-tree:k=12":
        topology = load_topology(spec)
        switches = {switch.name: Target(program) for switch in topology.switches}
        took_s = seconds(fill, topology, switches)
        entries = sum(len(switch.read()) for switch in switches.values())
        yield f"`{spec}`", len(switches), entries, f"{took_s:.2f}"


def fill(topology, switches):
    Controller(topology, switches, port_blocks=4).reconcile()


if __name__ == "__main__":
    tables.main(bmv2, in_process)
