"""A process forked from the supervisor, which shares the modules that it has imported."""

import gc
import os
import resource
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from itertools import pairwise

from bierlab.backends.lab.system import deaths, linux


class Child:
    def __init__(self, work: Callable[[], object], keep: Sequence[int] = ()) -> None:
        """Run `work` in a new process that inherits only the descriptors in `keep`."""
        self._log = linux.memory_file()
        self.pid = os.fork()
        if self.pid == 0:
            os._exit(self._run(work, keep))
        self.sentinel = linux.pidfd(self.pid)
        """Readable once the process has ended."""

    def _run(self, work: Callable[[], object], keep: Sequence[int]) -> int:
        try:
            linux.die_with_parent()
            gc.freeze()  # Keeps pages shared, and old files from closing reused descriptors.
            os.dup2(self._log.fileno(), 1)
            os.dup2(self._log.fileno(), 2)
            bounds = [2, *sorted(keep), resource.getrlimit(resource.RLIMIT_NOFILE)[0]]
            for low, high in pairwise(bounds):
                os.closerange(low + 1, high)
            work()
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            return 1
        return 0

    def ended(self, within_s: float = 0) -> bool:
        return bool(linux.readable([self.sentinel], within_s))

    def cpu_s(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # What clock_getcpuclockid(3) returns.

    def idle(self) -> bool:
        """Whether all its threads sleep at once: none is running, stopped or waiting for a CPU."""
        before_s, tasks = self.cpu_s(), f"/proc/{self.pid}/task"
        try:
            for thread in os.listdir(tasks):  # noqa: PTH208 (see linux.read_text)
                if linux.read_text(f"{tasks}/{thread}/stat").rpartition(") ")[2][0] not in "SZ":
                    return False
        except (FileNotFoundError, ProcessLookupError):  # A thread ended as we looked.
            return False
        return self.cpu_s() == before_s  # Or one may have woken another that we had passed.

    def ending(self) -> str:
        """Wait for the process to end, and say how it did."""
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        assert ended is not None
        status = ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
        return deaths.describe(status, deaths.last_line(self._log))

    def end(self) -> str:
        """Kill the process if it still runs, free what it held, and say how it ended."""
        os.kill(self.pid, signal.SIGKILL)
        how = self.ending()
        os.waitpid(self.pid, 0)
        os.close(self.sentinel)
        self._log.close()
        return how
