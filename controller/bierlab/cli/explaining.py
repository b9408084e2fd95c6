"""`bierlab trace --explain`, in a lab or without one."""

import json
from collections import Counter

from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.controller import probe_frames
from bierlab.backends.lab.probe import faults
from bierlab.backends.lab.spec import Probe
from bierlab.cli.lab_options import print_json
from bierlab.control.apps import in_process
from bierlab.control.apps.app import App
from bierlab.control.apps.built_in import BUILT_IN
from bierlab.control.apps.journey import Journey, Visit, follow
from bierlab.control.device import Absent
from bierlab.errors import BadInput, RunFailed

_PAYLOAD = b"bierlab explains"
_ETHERNET_BYTES = 14
_ON_A_TWIN = (
    "note: the built-in switch explains for these switches, with their program and entries; "
    "its meters are green, and registers that `bierlab tables` cannot read are 0"
)


def explain(where: Lab | App, probe: Probe, frame_hex: str | None, as_json: bool) -> None:
    """A frame of the user's has no receivers, unless they are named."""
    if frame_hex is None:
        receivers, frames = _probe_frames(where, probe)
    else:
        receivers, frames = (
            [where.topology.host(r).name for r in probe.receivers],
            [_frame(frame_hex)],
        )
    if isinstance(where, Lab):
        journeys = [where.explain(probe.source, frame) for frame in frames]
    else:
        switches = in_process.start_switches(where)
        journeys = [follow(where.topology, switches, probe.source, frame) for frame in frames]
    notes = [_ON_A_TWIN] * (isinstance(where, Lab) and where.backend != "builtin")
    _print(journeys, notes, as_json)
    received = Counter(host for journey in journeys for host in journey.receivers)
    if receivers and (wrong := faults(dict.fromkeys(receivers, 1), received, {})):
        raise RunFailed("; ".join(wrong))


def _probe_frames(where: Lab | App, probe: Probe) -> tuple[list[str], list[bytes]]:
    if isinstance(where, Lab):
        return where.rpc.controller.probe_frames(probe, _PAYLOAD)
    if where.built_in is None:
        return probe_frames.unicast(where, probe, _PAYLOAD)
    unplugged = {name: Absent(name) for name in where.switches}
    controller = BUILT_IN[where.built_in].controller(where.topology, unplugged)
    return probe_frames.build(controller, probe, _PAYLOAD)


def _frame(text: str) -> bytes:
    try:
        frame = bytes.fromhex(text.removeprefix("0x").replace(":", ""))
    except ValueError:
        frame = b""
    if len(frame) < _ETHERNET_BYTES:
        raise BadInput("--frame takes a whole Ethernet frame in hex, two digits a byte")
    return frame


def _print(journeys: list[Journey], notes: list[str], as_json: bool) -> None:
    if as_json:
        plain = [{"visits": [*map(_plain, j.visits)], "cut_short": j.cut_short} for j in journeys]
        print_json({"journeys": plain, "notes": notes})
    else:
        print("\n\n".join([*map(str, journeys), *notes]), flush=True)


def _plain(visit: Visit) -> dict[str, object]:
    steps = json.loads(visit.explanation.to_json())[0] if visit.explanation else []
    place = {"node": visit.at.node, "port": visit.at.number, "from": visit.came_from}
    return {**place, "frame": visit.frame.hex(), "steps": steps, "lost": visit.lost}
