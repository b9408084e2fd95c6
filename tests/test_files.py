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


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_rewritten_file_keeps_its_permissions_and_owner(tmp_path, mode):
    (path := tmp_path / "result.json").touch()
    path.chmod(mode)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    os.utime(path, (1, 1))
    write_whole(path, "new")
    found = path.stat()
    assert (found.st_mode & 0o777, found.st_uid, found.st_gid) == (mode, *owner)
    assert found.st_mtime > 1 and path.read_text() == "new"


def test_a_new_file_has_the_usual_permissions_and_a_read_only_one_is_kept(tmp_path):
    (usual := tmp_path / "usual").touch()
    write_whole(path := tmp_path / "result.json", "old")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o444)
    with pytest.raises(BadInput, match="read-only"):
        write_whole(path, "new")
    assert path.read_text() == "old"
