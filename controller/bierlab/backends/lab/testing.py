"""A lab with assertions, for tests."""

from collections.abc import Iterator
from contextlib import contextmanager

from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.probe import copies_by_host, faults


class CheckedLab(Lab):
    @contextmanager
    def delivers_exactly(
        self, *receivers: str, copies: int = 1, containing: bytes = b""
    ) -> Iterator[None]:
        """Assert that the block brings each receiver `copies` frames, and other hosts none.

        Only frames that hold the bytes `containing` count.
        """
        expected = {self.topology.host(name).name: copies for name in receivers}
        with self.watch() as watch:
            yield
            received, unaddressed = copies_by_host(self, watch.until_quiet(containing))
        if wrong := faults(expected, received, unaddressed):
            raise AssertionError(
                f"not exactly {', '.join(receivers) or 'nobody'}: {'; '.join(wrong)}"
            )
