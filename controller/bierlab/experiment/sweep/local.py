"""Runs points in this machine's worker processes, so that a crash costs one point."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from pathlib import Path
from threading import Lock

from bierlab.experiment.sweep.outcome import Outcome
from bierlab.experiment.sweep.points import Point

Process = subprocess.Popen[str]
Replies = Generator[tuple[Point, str], None, None]
"""Points as they end, each with its Outcome as JSON."""


def request(point: Point) -> str:
    return json.dumps({"settings": point.settings, "key": point.key})


class Workers:
    """As many processes as there are threads that call `run` at once."""

    def __init__(self) -> None:
        self._lock, self._closed = Lock(), False
        self._idle: list[Process] = []
        self._started: list[Process] = []

    def run(self, request: str) -> str:
        """An Outcome, as JSON."""
        process, reply = self._take(), ""
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            print(request, file=process.stdin, flush=True)
            reply = process.stdout.readline()
        if not reply.endswith("\n"):
            return Outcome(error=_cause(_reaped(process))).model_dump_json()
        self._idle.append(process)
        return reply

    def stop(self) -> None:
        """End every point that is running, and start no more."""
        with self._lock:
            self._closed = True
            for process in self._started:
                process.kill()

    def close(self) -> None:
        self.stop()
        for process in self._started:
            _reaped(process)

    def _take(self) -> Process:
        with self._lock:
            if self._closed:
                raise RuntimeError("the sweep has ended")
            if not self._idle:
                self._started.append(_start())
                return self._started[-1]
            return self._idle.pop()


def outcomes(points: Sequence[Point], jobs: int | None) -> Replies:
    with closing(Workers()) as workers:
        threads = ThreadPoolExecutor(jobs or _cores())
        try:
            running = {threads.submit(workers.run, request(point)): point for point in points}
            for future in as_completed(running):
                yield running.pop(future), future.result()
        finally:
            workers.stop()
            threads.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _start() -> Process:
    # In a session of its own, it does not see Ctrl-C.
    return subprocess.Popen(
        [sys.executable, "-m", "bierlab.experiment.sweep.worker", Path.cwd()],
        cwd="/",  # Python must not import the user's socket.py or random.py.
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
    )


def _reaped(process: Process) -> int:
    with suppress(BrokenPipeError), process:
        pass
    return process.wait()


def _cause(status: int) -> str:
    if status < 0 and status == -signal.SIGKILL:
        return "its process was killed; if memory ran out, run fewer points at once"
    return f"its process ended: {signal.strsignal(-status) if status < 0 else f'status {status}'}"
