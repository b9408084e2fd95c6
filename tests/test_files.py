import os

import pytest

from bierlab.errors import BadInput
from bierlab.files import write_whole


def test_a_stream_is_never_replaced_by_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo(pipe := tmp_path / "pipe")
    (link := tmp_path / "link").symlink_to(pipe)
    for path in pipe, link, (tmp_path / "-").relative_to(tmp_path):
        with pytest.raises(BadInput, match="a stream or a device"):
            write_whole(path, "text")
    assert (pipe.is_fifo(), link.is_symlink(), len(list(tmp_path.iterdir()))) == (True, True, 2)


def test_a_link_is_written_through(tmp_path):
    (link := tmp_path / "latest.json").symlink_to("first.json")
    write_whole(link, "text")
    assert (link.is_symlink(), (tmp_path / "first.json").read_text()) == (True, "text")


def test_the_longest_name_is_written_and_a_longer_one_refused(tmp_path):
    write_whole(tmp_path / ("a" * 255), "text")
    with pytest.raises(BadInput, match="too long"):
        write_whole(tmp_path / ("a" * 256), "text")
