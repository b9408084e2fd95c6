"""Turns a method call into a message, and the message back into a call.

An interface is a Protocol. Its server subclasses it and its clients hold a `stub` of it, so mypy
checks both ends against one declaration.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, ParamSpec, TypeVar, cast

from bierlab.errors import BadInput, BierlabError, RunFailed

T = TypeVar("T")
P = ParamSpec("P")


class Call(NamedTuple):
    interface: type
    method: str
    arguments: Sequence[object]
    keywords: Mapping[str, object]

    def on(self, server: object) -> object:
        return getattr(server, self.method)(*self.arguments, **self.keywords)


@dataclass(frozen=True)
class WithDescriptors(Generic[T]):
    """A result that carries open descriptors. The sender closes its own copies."""

    descriptors: Sequence[int]
    value: T


class _Stub:
    def __init__(self, interface: type, deliver: Callable[[Call], object]) -> None:
        self._interface, self._deliver = interface, deliver

    def __getattr__(self, method: str) -> Callable[..., object]:
        if method.startswith("_") or not hasattr(self._interface, method):
            raise AttributeError(method)
        return lambda *given, **named: self._deliver(Call(self._interface, method, given, named))


def stub(interface: Callable[[], T], deliver: Callable[[Call], object]) -> T:
    """An object with the methods of `interface`. `deliver` takes each call and gives its result."""
    # mypy lets no Protocol pass as a `type[T]`.
    return cast(T, _Stub(cast(type, interface), deliver))


def outcome_of(work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T | BierlabError:
    """What `work` returns, or its error in a form that another process can unpickle and raise."""
    try:
        return work(*arguments, **keywords)
    except BierlabError as error:
        return (BadInput if isinstance(error, BadInput) else RunFailed)(str(error))
    except Exception as error:  # One failed request must not end an afternoon's lab.
        import traceback

        place = traceback.extract_tb(error.__traceback__)[-1]
        return RunFailed(f"the lab failed at {Path(place.filename).name}:{place.lineno}: {error!r}")


def result_of(outcome: T | BierlabError) -> T:
    if isinstance(outcome, BierlabError):
        raise outcome
    return outcome
