"""Reading the files that users bring, and writing results whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb

from bierlab.errors import BadInput

DATA = Path(__file__).parent / "data"
"""What ships with the package: `p4src/` and `topologies/`."""


class NotText(BadInput):
    """A file that is binary, or text in another encoding."""


def cache_folder(name: str) -> Path:
    """Where compiled things of one kind are kept between runs. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bierlab" / name


def is_file(name: str | Path) -> bool:
    """For text that may be no path at all: `Path.is_file` raises on a name that is too long."""
    return os.path.isfile(name)  # noqa: PTH113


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
    folder = _target(path).parent
    if not folder.is_dir():
        return f"there is no folder {folder}; create it first"
    return None if os.access(folder, os.W_OK) else f"no permission for {folder}"


def check_apart(output: Path, others: Iterable[str | Path | None]) -> None:
    """Refuse an output path that would replace an input, or another output."""
    if os.path.realpath(output) in (os.path.realpath(other) for other in others if other):
        raise BadInput(f"cannot write {output}: another option names that file; choose a new name")


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that no reader ever sees half of it. A link stays a link."""
    check_writable(path)
    target = _target(path)
    draft = target.with_name(f".{target.name[:50]}.{os.getpid()}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(target)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_symlink() else path
