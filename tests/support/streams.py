"""Numbered UDP multicast through a lab, from ordinary sockets, to count losses and duplicates."""

import select
import socket
import struct
import threading
import time
from contextlib import contextmanager
from itertools import pairwise
from subprocess import PIPE

_SO_TIMESTAMPNS = 35
_NUMBER = struct.Struct("!I")


def member_socket(lab, host, address, port):
    member = lab.udp_socket(host)
    member.bind((address, port))
    request = socket.inet_aton(address) + socket.inet_aton("0.0.0.0")
    member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
    member.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    return member


@contextmanager
def stalled(lab, switch, duration_s):
    """The switch gets no CPU for this long, or until the block ends, as under overload."""
    (pid,) = [each.pid for each in lab.status().switches if each.name == switch]
    script = 'kill -STOP "$0"; echo; read -t "$1"; kill -CONT "$0"'
    command = ["bash", "-c", script, str(pid), str(duration_s)]
    with lab.popen(switch, command, stdin=PIPE, stdout=PIPE) as staller:
        staller.stdout.readline()
        yield


class Stream:
    """Sends for as long as the `with` block lasts. The lab must have the group.

    A BMv2 that gets no CPU for a while overflows its queues of 64 frames. So a stream that is to
    be `lossless` keeps within WINDOW packets of its slowest receiver. Losing them all stalls it.
    """

    WINDOW = 32

    def __init__(
        self, lab, source, address, receivers, interval_s=0.001, port=5000, lossless=False
    ):
        self._lab, self._lossless = lab, lossless
        self.sent = 0
        self.numbers = {host: [] for host in receivers}
        self._times_s = {host: [] for host in receivers}
        self._sender = lab.udp_socket(source)
        self._sender.connect((address, port))
        self._members = {member_socket(lab, host, address, port): host for host in receivers}
        self._interval_s = interval_s
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        self.until_flowing()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        self._lab.settled_link_bytes()
        self._receive()
        for opened in (self._sender, *self._members):
            opened.close()

    def until_flowing(self, timeout_s=60):
        """Return once every receiver has a packet that was sent after this call."""
        first, deadline_s = self.sent + 1, time.monotonic() + timeout_s
        while stalled := [host for host, got in self.numbers.items() if got[-1:] < [first]]:
            assert time.monotonic() < deadline_s, f"nothing reaches {stalled}"
            time.sleep(self._interval_s)

    def duplicates(self):
        return sum(len(got) - len(set(got)) for got in self.numbers.values())

    def lost(self):
        return sum(self.sent - len(set(got)) for got in self.numbers.values())

    def gap_s(self):
        """The longest silence across which a receiver missed packets, by the kernel's clock."""
        arrivals = (
            sorted(zip(self.numbers[h], self._times_s[h], strict=True)) for h in self.numbers
        )
        pairs = (pair for each in arrivals for pair in pairwise(each))
        return max((b_s - a_s for (a, a_s), (b, b_s) in pairs if b > a + 1), default=0)

    def _run(self):
        while not self._stopping.wait(self._interval_s):
            if not self._lossless or self._on_their_way() < self.WINDOW:
                self._sender.send(_NUMBER.pack(self.sent))
                self.sent += 1
            self._receive()

    def _on_their_way(self):
        return self.sent - min(got[-1] + 1 if got else 0 for got in self.numbers.values())

    def _receive(self):
        while ready := select.select(self._members, [], [], 0)[0]:
            for member in ready:
                data, [(_, _, stamp)], _, _ = member.recvmsg(64, 64)
                seconds, nanoseconds = struct.unpack("ll", stamp)
                self._times_s[self._members[member]].append(seconds + nanoseconds / 1e9)
                self.numbers[self._members[member]].append(*_NUMBER.unpack(data))
