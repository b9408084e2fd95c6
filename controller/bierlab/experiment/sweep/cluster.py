"""Runs points on a Dask cluster. Each Dask thread hands them to a worker process of ours."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from bierlab.errors import BadInput, RunFailed
from bierlab.experiment.sweep import identity
from bierlab.experiment.sweep.local import Replies, Workers, request
from bierlab.experiment.sweep.outcome import Outcome
from bierlab.experiment.sweep.points import Point

_CONNECT_S, _FIRST_WORKER_S = 5, 30


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of a scheduler that has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("--scheduler needs Dask: in the clone, pip install '.[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(
            f"no Dask scheduler answers at {address} ({error}); start one with `dask scheduler`"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except (TimeoutError, asyncio.TimeoutError):
            raise BadInput(f"{address} has no worker; run `dask worker {address}`") from None
        yield client


def outcomes(points: Sequence[Point], client: Any) -> Replies:
    try:
        yield from _outcomes(points, client)
    except Exception as error:  # Dask has many for a lost scheduler, with no common base.
        raise RunFailed(
            f"the Dask scheduler ended, or has no bierlab installed ({type(error).__name__}); "
            "mend that, and run the sweep again to resume it"
        ) from error


def _outcomes(points: Sequence[Point], client: Any) -> Replies:
    from distributed import as_completed

    requests = list(map(request, points))
    futures = client.map(_run, requests, code=identity.code(), key="bierlab", pure=False)
    running = {future.key: point for future, point in zip(futures, points, strict=True)}
    for future in as_completed(futures, loop=client.loop):
        if future.status == "error":
            reply = Outcome(error=f"Dask: {future.exception()!r}").model_dump_json()
        else:
            reply = future.result()
        yield running[future.key], reply
        future.release()


def _run(request: str, code: str) -> str:
    return _workers(code).run(request)


@lru_cache(maxsize=1)
def _workers(code: str) -> Workers:
    """Fresh processes once the code has been edited. The old ones end as their pipes close."""
    return Workers()
