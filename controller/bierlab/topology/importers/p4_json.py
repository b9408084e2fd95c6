"""The p4lang tutorials' topology.json, and the p4app.json of p4-utils and of p4lang's p4app.

Commands in these files are never run. p4_setup.py reads those that set routes and neighbours.
"""

import re
from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from bierlab.documents import Place, at, natural_key, validate
from bierlab.errors import BadInput
from bierlab.topology.builder import default_host
from bierlab.topology.importers import Translation, not_used, p4_setup, p4_utils
from bierlab.topology.importers.own_switches import give_own_switches
from bierlab.topology.importers.p4_setup import HostSetup, Setup

_LINK_KEYS = {"bw", "delay", "loss", "port1", "port2"}


def _by_name(nodes: Any) -> Any:
    """Older files list bare names."""
    if isinstance(nodes, list) and all(isinstance(name, str) for name in nodes):
        return {name: {} for name in nodes}
    return nodes


_Nodes = Annotated[dict[str, dict[str, Any]], BeforeValidator(_by_name)]


class _Graph(BaseModel, extra="allow"):
    hosts: _Nodes
    switches: _Nodes
    routers: _Nodes = Field(default_factory=dict)
    links: list[Annotated[list[Any], Field(min_length=2, max_length=4)]]
    default: dict[str, Any] = Field(default_factory=dict)


def place_of_graph(data: Any) -> Place | None:
    """Where such a file has its graph. None for any other document."""
    if not isinstance(data, dict) or "format" in data:
        return None
    if _has_links(data.get("topology")):
        return ("topology",)
    targets = data["targets"] if isinstance(data.get("targets"), dict) else {}
    if names := [name for name, target in targets.items() if _has_links(target)]:
        if len(names) > 1:
            raise BadInput(f"the targets {' and '.join(names)} each have a topology; keep one")
        return ("targets", names[0])
    return () if isinstance(data.get("switches"), dict) else None


def _has_links(section: Any) -> bool:
    return isinstance(section, dict) and "links" in section


def translate(data: Any, place: Place) -> Translation:
    """Places in errors start from the graph. Links keep their order, and so their places."""
    return Reader(data, place).translation()


class Reader:
    """Each step takes the keys that it uses, and `translation` names those that are left."""

    def __init__(self, data: Any, place: Place) -> None:
        self._is_p4_utils, self._is_p4app = place == ("topology",), "targets" in place
        self._outer: dict[str, Any] = {}
        for step in place:
            self._outer |= {key: value for key, value in data.items() if key != step}
            data = data[step]
        self._graph = graph = _p4app_graph(data) if self._is_p4app else validate(data, _Graph)
        self._options = dict(graph.model_extra or {})
        # JSON objects have no order, so ranks follow the names.
        self._hosts = {name: {"name": name} for name in sorted(graph.hosts, key=natural_key)}
        self._switches = sorted([*graph.switches, *graph.routers], key=natural_key)
        self._gateways: dict[str, IPv4Address] = {}
        self._not_run: list[str] = []
        self._read_links()
        for name, own in graph.hosts.items():
            for key in [key for key in own if _take_address(self._hosts[name], key, own[key])]:
                del own[key]
        if self._is_p4_utils:
            p4_utils.number_ports(self._links, self._switches)
            self._assign_addresses()

    def _read_links(self) -> None:
        nodes = {*self._hosts, *self._switches}
        self._links: list[dict[str, Any]] = []
        self._link_settings: list[dict[str, Any]] = []
        self._switch_of: dict[str, str] = {}
        for index, link in enumerate(self._graph.links):
            with at("links", index):
                settings = _settings(link, self._graph.default)
                self._links.append(_link(link, settings, nodes))
            ends = [end.partition(":")[0] for end in self._links[-1]["ends"]]
            left = _take_addresses(ends, settings, self._hosts)
            self._link_settings.append({key: settings[key] for key in left})
            for host, switch in ends, ends[::-1]:
                if host in self._hosts and switch in self._switches:
                    self._switch_of.setdefault(host, switch)

    def _assign_addresses(self) -> None:
        with at("assignment_strategy"):
            strategy = self._options.pop("assignment_strategy", None) or "manual"
            assigned = p4_utils.assign(strategy, self._switch_of, self._switches)
        for name, (address, gateway) in assigned.items():
            self._hosts[name] |= {"ip": str(address), "mac": p4_utils.mac_for(address.ip)}
            self._gateways |= {name: gateway} if gateway else {}

    def translation(self) -> Translation:
        graph, links = self._graph, [dict(link) for link in self._links]
        own = give_own_switches({host: f"{host}-sw" for host in self._hosts}, links)
        nodes = [*graph.hosts.values(), *graph.switches.values(), *graph.routers.values()]
        left = [self._outer, self._options, *self._link_settings, *nodes]
        notes = [*not_used(key for keys in left for key in keys), *self._not_run]
        data = {"hosts": [*self._hosts.values()], "switches": self._switches + own, "links": links}
        return Translation(data, notes)

    def take_setup(self) -> Setup:
        """What a lab needs to run the file's own programs."""
        if self._is_p4app:
            return Setup()
        program, switches = self._outer.pop("p4_src", None), {}
        for name, own in self._graph.switches.items():
            with at("switches", name):
                switches[name] = p4_setup.take_switch(own, program)
        hosts = {}
        for number, name in enumerate(self._hosts, 1):
            with at("hosts", name):
                hosts[name] = self._take_host(name, number)
        if self._is_p4_utils:
            self._fill_neighbours(hosts)
        base = Setup() if self._is_p4_utils else p4_setup.TUTORIALS
        return base._replace(hosts=hosts, switches=switches)

    def _take_host(self, name: str, number: int) -> HostSetup:
        own, address = self._graph.hosts[name], self._address(name, number, "ip")
        interface = f"{name}-eth0" if self._is_p4_utils else "eth0"
        host = HostSetup(interface, p4_setup.interface_address(address))
        commands = own.pop("commands", None) or []
        commands = list(commands) if isinstance(commands, list) else [commands]
        route = own.pop("defaultRoute", None)
        if route := f"via {self._gateways[name]}" if name in self._gateways else route:
            commands.append(f"ip route add default {route}")
        self._not_run += [f"not run on {name}: {c!r}" for c in commands if not host.take_command(c)]
        return host

    def _address(self, name: str, number: int, kind: str) -> str:
        return self._hosts[name].get(kind) or str(getattr(default_host(name, number), kind))

    def _fill_neighbours(self, hosts: Mapping[str, HostSetup]) -> None:
        """p4-utils tells each host of its gateway, and of the other hosts in its subnet."""
        default = self._graph.default
        for settings in self._link_settings:
            for key in ("auto_arp_tables", "auto_gw_arp", "sw_ip1", "sw_ip2"):
                settings.pop(key, None)
        self._options.pop("auto_gw_arp", None)
        macs = {
            host.address.ip: self._address(name, number, "mac")
            for number, (name, host) in enumerate(hosts.items(), 1)
        }
        for host in hosts.values():
            own, subnet = host.address.ip, host.address.network
            if default.get("auto_gw_arp", True):
                gateways = (route.via for route in host.routes if route.via)
                host.neighbours |= dict.fromkeys(gateways, p4_utils.mac_for(own, of_switch=True))
            if default.get("auto_arp_tables", True):
                host.neighbours |= {ip: macs[ip] for ip in macs if ip != own and ip in subnet}


def _p4app_graph(target: dict[str, Any]) -> _Graph:
    """p4app need not list its nodes: h1 is a host, and s1 a switch. A host may give a latency."""
    graph = validate({"hosts": {}, "switches": {}} | target, _Graph)
    for link in graph.links:
        for name in (end for end in link[:2] if isinstance(end, str)):
            if name not in graph.hosts and name not in graph.switches:
                (graph.hosts if name.startswith("h") else graph.switches)[name] = {}
            if "latency" in graph.hosts.get(name, {}):
                link[2:] = [graph.hosts[name]["latency"]]
    for host in graph.hosts.values():
        host.pop("latency", None)
    return graph


def _settings(link: list[Any], default: dict[str, Any]) -> dict[str, Any]:
    """`[a, b, {bw, delay, params1: {ip}}]` in p4-utils; `[a, b, delay, bw]` in the others."""
    rest = link[2:]
    named = bool(rest) and isinstance(rest[0], dict)
    if named and len(rest) > 1:
        raise BadInput("a link ends with its settings; move what follows them inside")
    settings = default | (rest[0] if named else dict(zip(("delay", "bw"), rest, strict=False)))
    for key in ("params1", "params2"):
        if isinstance(settings.get(key), dict):
            settings |= {f"{key}.{inner}": value for inner, value in settings.pop(key).items()}
    return settings


def _link(link: list[Any], settings: dict[str, Any], nodes: set[str]) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "ends": [_end(link[i], settings.get(f"port{i + 1}"), nodes) for i in range(2)]
    }
    # These tools hand them to Mininet, for which 0 means "leave the link as it is".
    for theirs, ours, unit in (
        ("bw", "rate", "Mbit"),
        ("delay", "delay", "ms"),
        ("loss", "loss", "%"),
    ):
        text = str(settings.get(theirs) or 0).strip()
        if not re.fullmatch(r"[0.]+ ?[mu]?s?", text):
            entry[ours] = text + unit if text[-1:].isdigit() else text
    return entry


def _end(name: Any, port: Any, nodes: set[str]) -> str:
    if not isinstance(name, str):
        raise BadInput("a link starts with two names, such as h1 and s1-p1")
    if name not in nodes and (match := re.fullmatch(r"(.+)-[pP](\d+)", name)):
        name, port = match.groups()
    return name if port is None else f"{name}:{port}"


def _take_addresses(
    ends: list[str], settings: dict[str, Any], hosts: dict[str, dict[str, Any]]
) -> list[str]:
    """Give hosts the addresses on their first link. Returns the settings that served nothing."""
    taken = {
        theirs
        for side, end in enumerate(ends, 1)
        for theirs, ours in ((f"params{side}.ip", "ip"), (f"addr{side}", "mac"))
        if theirs in settings and _take_address(hosts.get(end), ours, settings[theirs])
    }
    return list(settings.keys() - _LINK_KEYS - taken)


def _take_address(host: dict[str, Any] | None, key: str, value: Any) -> bool:
    """Whether `host` now has this as its address. It has one of each kind."""
    if host is None or key not in ("ip", "mac"):
        return False
    return value in (None, "auto") or bool(host.setdefault(key, value) == value)
