import time
from types import SimpleNamespace

from bierlab.backends.lab import watch
from bierlab.backends.lab.watch import Watch


def test_a_frame_that_comes_while_the_watcher_has_no_cpu_is_seen(monkeypatch):
    late, ring = SimpleNamespace(frame=b"late"), []
    coming = [late]

    def slow_request(*_):
        time.sleep(0.02)
        ring.extend(coming)
        coming.clear()
        return False, []

    monkeypatch.setattr(watch.channel, "request", slow_request)
    monkeypatch.setattr(watch.linux, "readable", lambda *_: [])
    watcher = Watch.__new__(Watch)
    vars(watcher).update(
        _lab="any",
        _socket=SimpleNamespace(fileno=int),
        _tap=SimpleNamespace(arrivals=lambda: [ring.pop() for _ in ring[:]], drops=int),
        _quiet_s=0,
        _patience_s=0.01,
    )
    assert list(watcher.until_quiet()) == [late]
