"""The commands that repeat a run."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from bierlab.backends.defaults import LINK_DEFAULTS
from bierlab.errors import BadInput
from bierlab.options import unused_options
from bierlab.report.results import Results
from bierlab.topology import link_options
from bierlab.topology.files import to_yaml
from bierlab.topology.graph import Topology
from bierlab.topology.load import load_topology

NEUTRAL = {"groups": 1, "iters": 1, "loss": 0, "dtype": "int32", "repair": "sender"}
"""Settings that are the same as leaving the option out."""
_UNITS = {"link_rate": "bit", "link_delay": "s", "reconfig": "s", "start_skew": "s", "react": "s"}
_NOT_SETTINGS = "op", "algo", "size", "seed", "backend", "pcap", "name"


def settings(run: Results) -> dict[str, Any]:
    """What a run was given besides its operation, algorithms, sizes and seed."""
    return {
        name: with_unit(name, value)
        for name, value in run.arguments.items()
        if name not in _NOT_SETTINGS
        and value not in (None, NEUTRAL.get(name), str(NEUTRAL.get(name)))
    }


def with_unit(name: str, value: Any) -> Any:
    """Python takes a bare number for a rate or a time, and the command line does not."""
    return f"{value}{_UNITS[name]}" if name in _UNITS and isinstance(value, int | float) else value


def needs_topology_file(run: Results, topology: Topology | None) -> bool:
    """Whether options alone cannot rebuild it: it was a file, a lab's, or made in Python."""
    spec = str(run.arguments.get("topo", "."))
    from_file = "topo" in run.inputs_sha256 or {".", "/"} & set(spec.partition(":")[0])
    if from_file or "name" in run.arguments:
        return bool(run.topology)
    try:
        if topology is None:  # It is too large to parse, but quick to write.
            return bool(run.topology) and to_yaml(_rebuilt(spec, run)) != run.topology
        return _rebuilt(spec, run) != topology
    except (BadInput, KeyError):
        return True


def _rebuilt(spec: str, run: Results) -> Topology:
    options = {name: value for name, value in settings(run).items() if name in link_options.FIELDS}
    topology = load_topology(spec)
    defaults = LINK_DEFAULTS[run.backend].on(topology)
    return link_options.with_link_options(topology, defaults, **options)


def commands(run: Results, topology_file: str | None) -> list[str]:
    """There are none for a file that does not record its arguments."""
    if "op" not in run.arguments or not run.results:
        return []
    # The saved topology has every link's settings.
    held = dict.fromkeys([*link_options.FIELDS, "slow_host"])
    own = {"topo": topology_file, **held} if topology_file else {}
    options = settings(run) | own | {"backend": run.backend, "seed": run.arguments.get("seed")}
    # Not the algorithms asked for: naming one that was left out as unsuited is an error.
    algos = dict.fromkeys(result.algo for result in run.results)
    options |= {
        "algo": ",".join(algos),
        **dict.fromkeys(unused_options(str(run.arguments["op"]), algos)),
    }
    jobs = options.pop("job", None)
    what = ["job", *map(str, jobs)] if jobs else ["run", str(run.arguments["op"])]
    start = ["bierlab", *what, *words(options)]
    return [shlex.join([*start, *sizes]) for sizes in _size_options(run.arguments.get("size"))]


def words(options: Mapping[str, Any]) -> list[str]:
    return [word for name, value in options.items() for word in _option(name, value)]


def _option(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    return [flag, str(value)]


def _size_options(size: Any) -> list[list[str]]:
    sizes = size if isinstance(size, list | tuple) else [size]
    if factor := _common_factor(sizes):
        return [["-b", str(sizes[0]), "-e", str(sizes[-1]), "-f", str(factor)]]
    return [words({"size": each}) for each in sizes]


def _common_factor(sizes: Sequence[Any]) -> int | None:
    if len(sizes) < 2 or not all(isinstance(size, int) and size > 0 for size in sizes):
        return None
    factor: int = sizes[1] // sizes[0]
    return factor if factor > 1 and all(b == a * factor for a, b in pairwise(sizes)) else None
