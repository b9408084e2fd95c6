"""From `--cc`, `--paths` and `--queue` to a Scheme."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from bierlab.errors import BadInput, unknown
from bierlab.transport.rate.own import compiled_from
from bierlab.transport.rate.queues import DROP, FRAME_BYTES, PAUSE, TRIM, Queues
from bierlab.transport.rate.scheme import FLOW, PLANNED, SPRAY, Scheme
from bierlab.units import format_size, parse_fraction, parse_rate, parse_size, parse_time, quantity

BUILT_IN = {
    "planned": PLANNED,
    "dcqcn": Scheme("dcqcn", "dcqcn", queues=Queues(PAUSE, pmax=0.2), paths=FLOW),
    "nscc": Scheme("nscc", "nscc", queues=Queues(TRIM, pmax=1.0, shallow=True), ack_every=4),
    "none": Scheme("none", "control", queues=Queues(PAUSE), paths=FLOW),
}
_LEAST_QUEUE_BYTES, _MOST_QUEUE_BYTES = 16 << 10, 1 << 30
_UNITS: dict[str, Callable[[str], float]] = {
    "s": parse_time,
    "bps": parse_rate,
    "bytes": parse_size,
}
_SHARES = "pmax", "g", "gamma"


class _Parameter(NamedTuple):
    field: str
    default: Any
    """A number, or the words to choose from."""

    @property
    def name(self) -> str:
        stem, _, unit = self.field.rpartition("_")
        return stem if stem and unit in _UNITS else self.field

    def parse(self, text: str) -> Any:
        if isinstance(self.default, tuple):
            if text.lower() not in self.default:
                raise unknown("value", text, self.default)
            return self.default.index(text.lower())
        if self.name == self.field:
            return parse_fraction(text) if self.name in _SHARES else self._number(text)
        if not (value := _UNITS[self.field.rpartition("_")[2]](text)):
            raise BadInput("it must be above 0")
        return value

    def _number(self, text: str) -> float:
        kind, what = (int, "a whole number") if type(self.default) is int else (float, "a number")
        try:
            if 0 <= (value := kind(text)) < 1e15:
                return value
        except ValueError:
            pass
        raise BadInput(f"{text!r} is not {what} of 0 or more")


_FULL = DROP, TRIM, PAUSE
_OF_THE_FABRIC = {"full": _FULL, "ack_every": 1, "pmax": 1.0}
_OF_THE_FABRIC |= dict.fromkeys(("kmin_bytes", "kmax_bytes", "buffer_bytes"), 0.0)


def scheme_for(
    cc: str | Path, paths: str | None = None, queue: int | str | None = None, seed: int = 0
) -> Scheme:
    """`cc` is like `dcqcn:timers=paper,kmin=100K` or `mine.py:target=5us`. Raises BadInput."""
    head, arguments = _split(str(cc).strip())
    scheme = _from_file(Path(head)) if head.endswith(".py") else _built_in(head)
    own = getattr(scheme.module, "PARAMETERS", {})
    given = _given(scheme, arguments, {} if scheme.is_planned else _OF_THE_FABRIC | own)
    defaults = {name: 0 if isinstance(value, tuple) else value for name, value in own.items()}
    settings = {**scheme.settings, **defaults} | {
        name: given.pop(name) for name in own if name in given
    }
    name = scheme.name + ":" * bool(arguments) + "".join(arguments.split())
    scheme = replace(scheme, name=name, settings=settings, seed=seed)
    return _with_paths(_with_fabric(scheme, given, queue), paths)


def _split(cc: str) -> tuple[str, str]:
    """A scheme's name or file, and its parameters. A file's path may have colons."""
    head, _, arguments = (cc, "", "") if cc.endswith(".py") else cc.rpartition(":")
    return (head.strip(), arguments.strip()) if head else (cc, "")


def _built_in(name: str) -> Scheme:
    if name.lower() not in BUILT_IN:
        raise unknown("congestion control", name, [*BUILT_IN, "FILE.py"])
    return BUILT_IN[name.lower()]


def _from_file(path: Path) -> Scheme:
    own = compiled_from(path)
    if (like := str(getattr(own.module, "LIKE", "nscc"))) not in BUILT_IN.keys() - {PLANNED.name}:
        raise BadInput(f"{path}: LIKE must be dcqcn, nscc or none")
    return replace(BUILT_IN[like], name=own.name, source=own.source, sha256=own.sha256)


def _given(scheme: Scheme, arguments: str, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """By field."""
    known = {each.name: each for each in map(_Parameter._make, defaults.items())}
    given: dict[str, Any] = {}
    for item in filter(str.strip, arguments.split(",")):
        name, _, text = map(str.strip, item.partition("="))
        if not known:
            raise BadInput(f"--cc {scheme.name} takes no parameters")
        if not (parameter := known.get(name.lower().replace("-", "_"))):
            raise unknown(f"parameter of {scheme.name}", name, known)
        if not text or parameter.field in given:
            raise BadInput(f"--cc {scheme.name}: give {name} once, as in {name}=VALUE")
        given[parameter.field] = quantity(f"cc {scheme.name}: {name}", text, parameter.parse)
    return given


def _with_fabric(scheme: Scheme, given: dict[str, Any], queue: int | str | None) -> Scheme:
    ack_every, full = given.pop("ack_every", scheme.ack_every), given.pop("full", None)
    queues = scheme.queues._replace(
        **given, full=scheme.queues.full if full is None else _FULL[full]
    )
    if queue is not None:
        queues = queues._replace(depth_bytes=quantity("queue", queue, parse_size), depth_bps=inf)
        if not _LEAST_QUEUE_BYTES <= queues.depth_bytes <= _MOST_QUEUE_BYTES:
            least, most = format_size(_LEAST_QUEUE_BYTES), format_size(_MOST_QUEUE_BYTES)
            raise BadInput(f"--queue must be from {least} to {most}")
    if complaint := _complaint(queues, ack_every):
        raise BadInput(f"--cc {scheme.name}: {complaint}")
    return replace(scheme, queues=queues, ack_every=ack_every)


def _complaint(queues: Queues, ack_every: int) -> str | None:
    if not 1 <= ack_every <= 64:
        return "ack_every must be from 1 to 64"
    if 0 < queues.kmax_bytes < queues.kmin_bytes:
        return "kmin must not be above kmax"
    if (queues.kmin_bytes or queues.kmax_bytes) and not queues.pmax:
        return "kmin and kmax have no effect while pmax is 0"
    if queues.buffer_bytes and (queues.full != PAUSE or queues.depth_bytes):
        return "buffer has an effect only where switches pause, and without --queue"
    if 0 < queues.buffer_bytes < 8 * FRAME_BYTES:
        return "buffer must hold eight frames"
    return None


def _with_paths(scheme: Scheme, paths: str | None) -> Scheme:
    if paths is not None and paths.lower() not in (SPRAY, FLOW):
        raise unknown("value of --paths", paths, [SPRAY, FLOW])
    return replace(scheme, paths=(paths or scheme.paths).lower())
