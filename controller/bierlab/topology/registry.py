"""Generators: functions that fill a Builder from a few parameters, known by name."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, create_model

from bierlab.documents import Section, validate
from bierlab.errors import BadInput, unknown
from bierlab.topology import generators as shipped
from bierlab.topology.builder import MAX_HOSTS, Builder
from bierlab.topology.graph import Topology

Count = Annotated[int, Field(ge=1, le=MAX_HOSTS)]
Several = Annotated[int, Field(ge=2, le=MAX_HOSTS)]
Width = Annotated[float, Field(gt=0, le=MAX_HOSTS)]
Shape = Annotated[
    tuple[Several, ...],
    BeforeValidator(lambda text: re.split("[xX*\u00d7]", text)),
    Field(max_length=16),
]
"""Sizes along each dimension, written `4x4x2`."""

Fill = TypeVar("Fill", bound=Callable[..., None])


@dataclass(frozen=True)
class Generator:
    name: str
    fill: Callable[..., None]

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.fill) or "").partition("\n")[0]

    @property
    def defaults(self) -> dict[str, str | None]:
        """Each parameter's default as it would be typed, or None if it has no fixed one."""
        return {p.name: _typed(p.default) for p in self._parameters}

    @property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.fill, eval_str=True).parameters.values())[1:]

    def build(self, arguments: str = "") -> Topology:
        """The topology for `arguments` such as `leaves=4,hosts=2`."""
        name = f"{self.name}:{arguments}" if arguments else self.name
        net = Builder()
        try:
            self.fill(net, **self._parse(arguments))
            return net.build(name)
        except BadInput as error:
            raise BadInput(f"{name}: {error}") from None

    def _parse(self, arguments: str) -> dict[str, Any]:
        given: dict[str, str] = {}
        for argument in re.sub(r"\s*=\s*", "=", re.sub("[,;]", " ", arguments)).split():
            typed_key, equals, value = argument.partition("=")
            key = typed_key.lower().replace("-", "_")
            if not equals:
                raise BadInput(f"write {argument!r} as NAME=VALUE, with {', '.join(self.defaults)}")
            if key not in self.defaults:
                raise unknown("parameter", typed_key, self.defaults)
            if key in given:
                raise BadInput(f"{key} is given twice; keep one")
            given[key] = value
        fields: dict[str, Any] = {p.name: _field(p) for p in self._parameters}
        return dict(validate(given, create_model("Parameters", __base__=Section, **fields)))


_registered: dict[str, Generator] = {}


def generator(name: str) -> Callable[[Fill], Fill]:
    """Register `fill(net: Builder, **parameters)` under `name`.

    The first line of its docstring is its summary, and its annotations validate the parameters.
    """

    def register(fill: Fill) -> Fill:
        _registered[name] = Generator(name, fill)
        return fill

    return register


def generators() -> Mapping[str, Generator]:
    """The shipped generators, and any that the program has registered."""
    for module in pkgutil.iter_modules(shipped.__path__):
        importlib.import_module(f"{shipped.__name__}.{module.name}")
    return dict(sorted(_registered.items()))


@contextmanager
def restoring() -> Iterator[None]:
    """Forget the generators registered meanwhile, which may have replaced shipped ones."""
    before = generators()
    try:
        yield
    finally:
        _registered.clear()
        _registered.update(before)


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    required = parameter.default is parameter.empty
    kind = parameter.annotation
    if kind is parameter.empty:
        kind = int if required or parameter.default is None else type(parameter.default)
    return kind, ... if required else parameter.default


def _typed(default: Any) -> str | None:
    if default is None or default is inspect.Parameter.empty:
        return None
    return "x".join(map(str, default)) if isinstance(default, tuple) else str(default)
