"""A P4 program, compiled once and kept on disk, for any number of switches."""

import hashlib
import pickle
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from bierlab.compiled.loading import cached, in_child
from bierlab.switch.agreement import agreed
from bierlab.switch.compiled import KernelCode, Legend
from bierlab.switch.jit import Loaded
from bierlab.switch.layout import Layout
from bierlab.switch.schema import Schema
from bierlab.switch.status import Code, Refused

MAX_JSON_BYTES = 64 << 20


class Program:
    """Code is compiled when a switch first needs it.

    Making a Program or a switch raises `Refused`, by name, for a construct that cannot be run.
    """

    def __init__(self, bmv2_json: str, p4info_text: str | Schema) -> None:
        self._json = bmv2_json
        schema = _cached(_read_schema, p4info_text) if isinstance(p4info_text, str) else p4info_text
        self.layout: Layout = _cached(_compile, "layout", bmv2_json)
        self.schema = agreed(schema, self.layout)
        self.reads_queue_depth = self.layout.reads_queue_depth

    @cached_property
    def loaded(self) -> Loaded:
        return Loaded(_cached(_compile, "native", self._json))

    @cached_property
    def recorder(self) -> tuple[Loaded, Legend]:
        code, legend = _cached(_compile, "recorder", self._json)
        return Loaded(code), legend

    @cached_property
    def kernel_code(self) -> KernelCode:
        code: KernelCode = _cached(_compile, "ebpf", self._json)
        return code


@lru_cache(maxsize=8)
def _cached(make: Callable[..., Any], *request: str) -> Any:
    """A refusal that `make` returns is kept too, and raised.

    A lab's switches find it in the memory that they were forked with, and so wait for no lock.
    """
    result = cached("switch", (_compiler_version(), *request), lambda: make(*request))
    if isinstance(result, Refused):
        raise result
    return result


def _read_schema(p4info_text: str) -> Schema:
    from bierlab.switch import p4info

    return p4info.schema_of(p4info.parse(p4info_text))


def _compile(*request: str) -> Any:
    done = in_child("bierlab.switch.lowering", request)
    if b"BPF stack limit" in done.stderr:
        return Refused("the program needs more stack than eBPF has", Code.UNIMPLEMENTED)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or ["it was killed"]
        raise Refused(f"the switch's compiler failed: {said[-1]}", Code.UNIMPLEMENTED)
    return pickle.loads(done.stdout)


@cache
def _compiler_version() -> str:
    here = Path(__file__).parent
    shared = ("compiled", "entries", "exchange", "jit", "layout", "p4info", "schema", "status")
    files = [*sorted(here.glob("lowering/*.py")), *(here / f"{name}.py" for name in shared)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
