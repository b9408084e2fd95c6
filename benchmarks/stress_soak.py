"""The long run of `stress.py`: one lab changes without pause, under traffic that is checked."""

import random
import re
import time
from collections import Counter
from pathlib import Path

from bierlab import Experiment, Lab, RunFailed, load_topology, run
from bierlab.backends.lab.circuits import set_circuits, wiring
from bierlab.backends.lab.probe import Probe, send
from bierlab.optical.circuits import adding, circuits_of, parse_circuit
from support.streams import Stream

RINGS = "topoopt:nodes=5,rings=2"
HOSTS = ["h1", "h2", "h3", "h4", "h5"]
STEADY = "239.1.1.1"
CHURNED = [f"239.2.0.{number}" for number in range(1, 9)]
PAUSE_S = 0.5
FLAT_SHARE = 0.03


class Soak:
    def __init__(self, lab, seed):
        self.lab, self.rng, self.counts = lab, random.Random(seed), Counter()
        self.groups = {}
        forwards = load_topology(RINGS)
        backwards = [parse_circuit(forwards, f"{c.b}>{c.a}") for c in circuits_of(forwards)]
        self.wirings = [forwards, adding(forwards, backwards)]
        lab.add_group(STEADY, HOSTS[1:])

    def step(self):
        """One change under a numbered stream. Only a cut may lose packets; none may copy one."""
        (change,) = self.rng.choices([self.churn, self.cut, self.rewire], [3, 2, 2])
        with Stream(self.lab, "h1", STEADY, HOSTS[1:], interval_s=0.01) as stream:
            change()
            stream.until_flowing()
        self.counts["stream packets checked"] += stream.sent * len(stream.numbers)
        self.counts[f"FAULT: packets duplicated in a {change.__name__}"] += stream.duplicates()
        lost = "packets lost in a cut" if change == self.cut else "FAULT: packets lost with no cut"
        self.counts[lost] += stream.lost()
        self.probe()

    def churn(self):
        for address in self.rng.sample(CHURNED, 4):
            host = self.rng.choice(HOSTS)
            if address not in self.groups:
                self.groups[address] = set(self.rng.sample(HOSTS, 3))
                self.lab.add_group(address, self.groups[address])
            elif self.rng.random() < 0.2:
                del self.groups[address]
                self.lab.remove_group(address)
            else:
                change = self.lab.leave if host in self.groups[address] else self.lab.join
                change(address, [host])
                self.groups[address] ^= {host}
            self.counts["group changes"] += 1

    def cut(self):
        link = self.rng.choice(circuits_of(wiring(self.lab)))
        self.lab.set_link(str(link.a), str(link.b), up=False)
        self.probe()
        self.lab.set_link(str(link.a), str(link.b), up=True)
        self.counts["links cut and mended"] += 1

    def rewire(self):
        self.wirings.reverse()
        for changed in set_circuits(self.lab, self.wirings[0]):
            self.counts["circuits changed"] += len(changed.made)

    def probe(self):
        """A packet to a churned group must reach its members once each, and nobody else."""
        if self.groups:
            address, source = self.rng.choice([*self.groups]), self.rng.choice(HOSTS)
            wanted = dict.fromkeys(self.groups[address] - {source}, 1)
            if wanted:
                try:
                    got = send(self.lab, Probe(source, [address])).received
                except RunFailed as failure:
                    got = f"nobody knows whom: {failure}"
                fault = f"FAULT: a probe for {sorted(wanted)} reached {got}"
                self.counts["probes exact" if got == wanted else fault] += 1

    def collective(self):
        results = run(Experiment("allgather", algo="multicast", size="80K", name=self.lab.name))
        self.counts["collectives exact" if results.exact else "FAULT: wrong bytes"] += 1


def footprint(lab):
    """The private memory in MB of each kind of process in the lab, and their open files."""
    status = lab.status()
    kinds = {each.pid: "switches" for each in status.switches} | {
        status.controller.pid: "controller"
    }
    script = "grep RssAnon /proc/[0-9]*/status; ls -d /proc/[0-9]*/fd/*"
    listing, used = lab.exec("h1", ["sh", "-c", script]).stdout, Counter()
    for pid, size_kb in re.findall(r"/proc/(\d+)/status:RssAnon:\s*(\d+)", listing):
        used[f"MB of {kinds.get(int(pid), 'the rest')}"] += int(size_kb) / 1024
    return {**used, "open files": listing.count("/fd/") + own_files()}


def own_files():
    return len(list(Path("/proc/self/fd").iterdir()))


def soak(backend, minutes, seed=0):
    """The counts, and the `footprint` after each fifth of the run.

    Memory is flat if, after the first fifth, it grows by under FLAT_SHARE.
    """
    with Lab.start(RINGS, backend) as lab:
        state, samples, started_s = Soak(lab, seed), [], time.monotonic()
        for fifth in range(1, 6):
            while time.monotonic() < started_s + minutes * 60 * fifth / 5:
                state.step()
                time.sleep(PAUSE_S)
            state.collective()
            samples.append(footprint(lab))
        state.counts["FAULT: processes died"] += len(lab.status().deaths)
    for what in samples[0]:
        series = [sample[what] for sample in samples]
        print(f"  {backend}, {what}, after each fifth:", *(f"{n:.4g}" for n in series), flush=True)
        state.counts[f"FAULT: {what} grew ({backend})"] += series[-1] > series[0] * (1 + FLAT_SHARE)
    return state.counts, samples
