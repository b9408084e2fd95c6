"""What the controller's changes cost: on BMv2 over P4Runtime, and on switches in process."""

import os
import platform
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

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


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def on_bmv2(stack, topology):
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
    print(f"  group change: {ours_s * 1e3:.2f} ms on {len(written)} of {len(devices)} switches;")
    print(f"    the bare writes {bare_median_s * 1e3:.2f} ms; ratio {ours_s / bare_median_s:.2f}")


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
    print(f"  link failure: backups on in {backups_s * 1e3:.2f} ms; reconverged in")
    print(f"    {reconverge_s * 1e3:.1f} ms more, by {writes:.0f} writes to {held} entries")


def rewiring(controller):
    ring = controller.topology
    fewer = replace(ring, links=tuple(e for e in ring.links if e.ocs != ring.optical[0].name))
    prepare_s = seconds(controller.prepare, fewer)
    change_s = statistics.median(seconds(controller.set_topology, t) for t in [fewer, ring] * 20)
    print(
        f"  a plane off or on: {prepare_s * 1e3:.1f} ms to prepare, {change_s * 1e3:.1f} to write"
    )


def fill_in_process(spec):
    topology, program = load_topology(spec), Program(shipped().bmv2_json, shipped().p4info_text)
    switches = {switch.name: Target(program) for switch in topology.switches}
    took_s = seconds(lambda: Controller(topology, switches, port_blocks=4).reconcile())
    entries = sum(len(switch.read()) for switch in switches.values())
    print(f"  {spec}: {len(switches)} switches, {entries:,} entries, {took_s:.2f} s")


def main():
    print(f"{platform.machine()}, {os.cpu_count()} CPUs, Python {platform.python_version()}")
    print("fat-tree:k=4 on BMv2")
    with ExitStack() as stack:
        controller, devices = on_bmv2(stack, load_topology("fat-tree:k=4"))
        group_changes(controller, devices)
        link_failures(controller, devices)
    print("topoopt:nodes=8,rings=2 on BMv2")
    with ExitStack() as stack:
        rewiring(on_bmv2(stack, load_topology("topoopt:nodes=8,rings=2"))[0])
    print("Filling switches in process")
    for spec in ("leaf-spine:leaves=10,hosts=30,spines=4", "fat-tree:k=12", "torus:dims=16x16"):
        fill_in_process(spec)


if __name__ == "__main__":
    main()
