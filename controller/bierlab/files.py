"""Reading the files that users bring, and writing results whole or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from traceback import extract_tb

from bierlab.errors import BadInput

DATA = Path(__file__).parent / "data"
"""What ships with the package: `p4src/` and `topologies/`."""
_MARK_WITHIN_BYTES = 1 << 16


class NotText(BadInput):
    """A file that is binary, or text in another encoding."""


def cache_folder(name: str) -> Path:
    """Where compiled things of one kind are kept between runs. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bierlab" / name


def is_file(name: str | Path) -> bool:
    """For text that may be no path at all: `Path.is_file` raises on a name that is too long."""
    return os.path.isfile(name)  # noqa: PTH113


def named_file(value: str) -> Path | None:
    """The file that an option's value names, as `my.py:n=5` or a model's folder may."""
    names = value, value.rpartition(":")[0], f"{value}/config.json"
    return next((Path(name) for name in names if is_file(name)), None)


def read_text(path: Path, limit_bytes: int) -> str:
    """The text of a UTF-8 file of at most `limit_bytes`."""
    try:
        if path.stat().st_size > limit_bytes:
            raise BadInput(f"{path} is larger than the limit of {limit_bytes >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise NotText(f"{path} is not UTF-8 text; save it as UTF-8") from None


@contextmanager
def users_code(path: Path) -> Iterator[None]:
    """Report whatever a user's Python file raises as bad input, with its line."""
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{path}: line {lines[-1]}" if lines else path
        raise BadInput(f"{place}: {type(error).__name__}: {error}") from error


def check_writable(path: Path) -> None:
    """Refuse an output path before the work that would fill it starts."""
    try:
        problem = _why_unwritable(path)
    except OSError as error:
        problem = error.strerror
    if problem:
        raise BadInput(f"cannot write {path}: {problem}")


def _why_unwritable(path: Path) -> str | None:
    if path.is_dir():
        return "it is a folder; name a file"
    # `write_whole` would put a plain file in the place of /dev/null.
    if str(path) == "-" or (path.exists() and not path.is_file()):
        return "a stream or a device cannot be written whole; name a file"
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        return "it is read-only; choose a new name"
    folder = _target(path).parent
    if not folder.is_dir():
        return f"there is no folder {folder}; create it first"
    return None if os.access(folder, os.W_OK) else f"no permission for {folder}"


def check_apart(output: Path, others: Iterable[str | Path | None]) -> None:
    """Refuse an output path that would replace an input, or another output."""
    for other in (named_file(str(other)) or other for other in others if other):
        same = os.path.realpath(output) == os.path.realpath(other)
        if same or (is_file(output) and is_file(other) and output.samefile(other)):
            raise BadInput(
                f"cannot write {output}: another option names that file; choose a new name"
            )


def has_mark(path: Path, mark: bytes) -> bool:
    """Whether the pattern `mark` is near the start or the end of a file."""
    try:
        with path.open("rb") as file:
            start = file.read(_MARK_WITHIN_BYTES)
            file.seek(max(len(start), path.stat().st_size - _MARK_WITHIN_BYTES))
            return bool(re.search(mark, start + file.read()))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def check_ours(path: Path, mark: bytes) -> None:
    """For a name that the user did not choose: refuse a file there that lacks our `mark`."""
    check_writable(path)
    if path.exists() and path.stat().st_size and not has_mark(path, mark):
        raise BadInput(
            f"cannot write {path}: the file there is not one that this command writes; "
            "move it, or write somewhere else"
        )


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that no reader ever sees half of it.

    A link stays a link, and a file keeps its owner and permissions.
    """
    check_writable(path)
    target = _target(path)
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if target.exists():
            _take_over(target, draft)
        draft.replace(target)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def _take_over(old: Path, new: Path) -> None:
    """Give `new` what decides who may use `old`, as far as this user and file system allow."""
    if sys.platform != "win32":
        for owner in (-1, old.stat().st_gid), (old.stat().st_uid, -1):
            with suppress(OSError):
                os.chown(new, *owner)
    with suppress(PermissionError):
        shutil.copystat(old, new)  # also copies an ACL, which `copymode` would not
        os.utime(new)


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_symlink() else path
