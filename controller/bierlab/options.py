"""The options of a run that only some algorithms take."""

from collections.abc import Collection


def unused_options(algos: Collection[str]) -> list[str]:
    """Those that none of `algos` takes, and that a run of them alone would refuse."""
    if "multicast" in algos:
        return []
    return (
        ["repair"] if any(name.endswith(".py") for name in algos) else ["repair", "chains", "slots"]
    )
