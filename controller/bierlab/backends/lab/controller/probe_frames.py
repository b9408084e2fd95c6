"""Builds the frames of `send`, `ping` and `trace`, and reads their bitstrings."""

from collections.abc import Sequence
from ipaddress import IPv4Address

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet

from bierlab.backends.lab.spec import HOST_MTU, Bits, Probe
from bierlab.control.apps.app import App
from bierlab.control.controller import Controller
from bierlab.control.describe import bit_names
from bierlab.errors import BadInput, unknown
from bierlab.routing.domains import TE, check_sub_domain
from bierlab.topology.graph import Host, Topology
from bierlab.wire import idlist
from bierlab.wire.bier import BIER, DEFAULT_BSL, LENGTH_CODES, bfr_ids, bift_id, bitstrings
from bierlab.wire.multiwrite import INNER_GROUP

_BROADCAST = "ff:ff:ff:ff:ff:ff"
_LENGTHS = {code: bsl for bsl, code in LENGTH_CODES.items()}
_MOST_PAYLOAD_BYTES = HOST_MTU - len(BIER() / IP() / UDP())


def build(controller: Controller, probe: Probe, payload: bytes) -> tuple[list[str], list[bytes]]:
    """The hosts that `probe` should reach, and its frames: one for each SI."""
    topology = controller.topology
    _check(topology, probe, payload)
    source = topology.host(probe.source)
    others = [host.name for host in topology.hosts if host != source]
    if len(probe.receivers) == 1 and probe.receivers[0][:1].isdigit():
        (address,) = probe.receivers
        if probe != Probe(probe.source, probe.receivers, port=probe.port):
            raise BadInput(
                "a group's first switch writes the BIER header; name hosts, or leave out "
                "--entropy, --bsl, --sub-domain, --te and --ttl"
            )
        if address not in topology.groups:
            raise unknown("group", address, topology.groups)
        members = [name for name in topology.groups[address] if name != source.name]
        frame = Ether(src=source.mac, dst=_group_mac(address)) / _udp(source, address, probe)
        return members, [bytes(frame / payload)]
    receivers = list(dict.fromkeys(probe.receivers)) or others
    ids = [topology.host(name).bfr_id for name in receivers]
    by_si = (
        controller.te_bitstrings(source.name, receivers) if probe.te else bitstrings(ids, probe.bsl)
    )
    return receivers, [bytes(_bier(source, probe, *item) / payload) for item in by_si.items()]


def unicast(app: App, probe: Probe, payload: bytes) -> tuple[list[str], list[bytes]]:
    """For a user's own program: a UDP packet to each receiver, as the source's Linux sends it."""
    if probe != Probe(probe.source, probe.receivers, ttl=probe.ttl, port=probe.port):
        raise BadInput("--entropy, --bsl, --sub-domain and --te are BIER's; leave them out")
    topology = app.topology
    _check(topology, probe, payload)
    source = topology.host(probe.source)
    others = [host.name for host in topology.hosts if host != source]
    receivers, frames = list(dict.fromkeys(probe.receivers)) or others, []
    for receiver in map(topology.host, receivers):
        packet = _udp(source, receiver.ip, probe)
        packet.ttl = probe.ttl
        ethernet = Ether(src=source.mac, dst=_next_mac(app, source, receiver))
        frames.append(bytes(ethernet / packet / payload))
    return receivers, frames


def _next_mac(app: App, source: Host, receiver: Host) -> str:
    if own := app.setup.hosts.get(source.name):
        return own.neighbours.get(own.next_hop(IPv4Address(receiver.ip)), receiver.mac)
    return receiver.mac


def replies(controller: Controller, probe: Probe, payloads: dict[str, bytes]) -> dict[str, bytes]:
    """The frame with which each of these hosts answers a ping."""
    back = Probe("", (probe.source,), entropy=probe.entropy, bsl=probe.bsl)
    return {
        host: build(controller, back._replace(source=host), payload)[1][0]
        for host, payload in payloads.items()
    }


def read(topology: Topology, frames: Sequence[bytes]) -> list[Bits | None]:
    """Each frame's BIER header, if it has one."""
    return [_bits(topology, Ether(frame)) for frame in frames]


def _bits(topology: Topology, frame: Packet) -> Bits | None:
    if (bier := frame.getlayer(BIER)) is None:
        return None
    length_code, sub_domain, si = int(bier.bift_id).to_bytes(3, "big")
    if length_code == idlist.LENGTH_CODE:
        return None
    if (bsl := _LENGTHS.get(length_code)) is None:
        names = []
    elif bsl == DEFAULT_BSL:
        names = bit_names(topology, sub_domain, si, bier.bitstring)
    else:
        hosts = {host.bfr_id: host.name for host in topology.hosts}
        names = [hosts.get(bfr_id, str(bfr_id)) for bfr_id in bfr_ids(bier.bitstring, si, bsl)]
    return Bits(si, bier.bitstring, names, bier.ttl)


def _check(topology: Topology, probe: Probe, payload: bytes) -> None:
    if probe.te and probe.sub_domain:
        raise BadInput("BIER-TE has a sub-domain of its own; leave out --sub-domain or --te")
    check_sub_domain(topology, probe.sub_domain)
    if probe.bsl not in LENGTH_CODES or (probe.te and probe.bsl != DEFAULT_BSL):
        raise BadInput(f"a bitstring has 64, 128 or 256 bits (256 in BIER-TE), not {probe.bsl}")
    for name, bits in (("entropy", 20), ("ttl", 8), ("port", 16)):
        if not 0 <= (value := getattr(probe, name)) < 1 << bits:
            raise BadInput(f"the {name} runs from 0 to {(1 << bits) - 1}, not {value}")
    if (excess := len(payload) - _MOST_PAYLOAD_BYTES) > 0:
        raise BadInput(f"the text does not fit one frame; shorten it by {excess} bytes")


def _bier(source: Host, probe: Probe, si: int, bitstring: int) -> Packet:
    header = BIER(
        bift_id=bift_id(probe.bsl, TE if probe.te else probe.sub_domain, si),
        ttl=probe.ttl,
        bsl=LENGTH_CODES[probe.bsl],
        entropy=probe.entropy,
        bfir_id=source.bfr_id,
        bitstring=bitstring,
    )
    frame: Packet = (
        Ether(src=source.mac, dst=_BROADCAST) / header / _udp(source, INNER_GROUP, probe)
    )
    return frame


def _udp(source: Host, destination: str, probe: Probe) -> Packet:
    headers: Packet = IP(src=source.ip, dst=destination) / UDP(sport=probe.port, dport=probe.port)
    return headers


def _group_mac(address: str) -> str:
    """RFC 1112 section 6.4."""
    return (0x01005E000000 | int(IPv4Address(address)) & 0x7FFFFF).to_bytes(6, "big").hex(":")
