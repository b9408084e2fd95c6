"""The options of a run that only some algorithms take."""

from collections.abc import Iterable

from bierlab.collectives.registry import FILE_OPTIONS, OPTIONS, algorithms


def options_of(op: str, algo: str) -> tuple[str, ...]:
    """No file is run to find out, as the name may come from someone else's results."""
    known = algorithms(op.lower()).get(algo)
    return known.options if known else FILE_OPTIONS


def unused_options(op: str, algos: Iterable[str]) -> list[str]:
    """Those that none of `algos` takes, and that a run of them alone would refuse."""
    taken = {option for algo in algos for option in options_of(op, algo)}
    return [option for option in OPTIONS if option not in taken]
