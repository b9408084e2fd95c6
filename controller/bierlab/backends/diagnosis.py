"""Says where the frames of a failed run went, from what the network counted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bierlab.backends.events import Event
from bierlab.errors import RunFailed
from bierlab.topology.graph import Topology

Reasons = Mapping[str, Mapping[str, int]]
"""For each node, a count of frames by reason."""
_NAMES_SHOWN = 8


def diagnosed(
    failure: Exception,
    topology: Topology,
    link_bytes: Sequence[int],
    dropped: Reasons,
    ignored: Reasons,
    events: Iterable[Event] = (),
) -> RunFailed:
    """For a run in which a host gave up on another, although none has died."""
    symptom = str(failure).removesuffix(": dead or cut off")
    found = diagnosis(topology, link_bytes, dropped, ignored, events)
    return RunFailed("\n  ".join([f"{symptom}; every host is running", *found]))


def diagnosis(
    topology: Topology,
    link_bytes: Sequence[int],
    dropped: Reasons,
    ignored: Reasons,
    events: Iterable[Event] = (),
) -> list[str]:
    """A line for each finding. `dropped` is by switch, and `ignored` by host."""
    faults = list(dict.fromkeys(event.text for event in events))
    return [
        *([f"faults: {_listed(faults, '; ')}"] if faults else []),
        *_dead_ends(topology, link_bytes),
        *(_by_reason("dropped", dropped) or ["no switch counted a drop"]),
        *_by_reason("ignored", ignored),
        "`bierlab trace` in a lab shows how far one packet gets",
    ]


def _dead_ends(topology: Topology, link_bytes: Sequence[int]) -> Iterator[str]:
    used = [arc for arc, carried in zip(topology.arcs, link_bytes, strict=False) if carried]
    sending, reached = {arc.src.node for arc in used}, {arc.dst.node for arc in used}
    if ends := [s.name for s in topology.switches if s.name in reached and s.name not in sending]:
        yield f"frames stop at {_listed(ends)}: some went in, and none came out"
    nodes = [node.name for node in topology.switches] + [node.name for node in topology.hosts]
    if unreached := [name for name in nodes if name not in reached]:
        yield f"no frame reached {_listed(unreached)}"
    if not ends and not unreached:
        yield "frames reached every switch and host"


def _by_reason(verb: str, counts: Reasons) -> list[str]:
    totals = sum(map(Counter, counts.values()), Counter[str]())
    return [
        f"{_listed([node for node, own in counts.items() if own.get(reason)])} "
        f"{verb} {total} frames: {reason}"
        for reason, total in totals.most_common()
    ]


def _listed(items: Sequence[str], between: str = ", ") -> str:
    more = len(items) - _NAMES_SHOWN
    return between.join(items[:_NAMES_SHOWN]) + f" and {more} more" * (more > 0)
