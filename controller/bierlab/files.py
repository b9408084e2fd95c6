"""Reading the files that users bring, and writing results whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb

from bierlab.errors import BadInput

DATA = Path(__file__).parent / "data"
"""What ships with the package: `p4src/` and `topologies/`."""


def cache_folder(name: str) -> Path:
    """Where compiled things of one kind are kept between runs. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bierlab" / name


def read_text(path: Path, limit_bytes: int) -> str:
    """The text of a UTF-8 file of at most `limit_bytes`."""
    try:
        if path.stat().st_size > limit_bytes:
            raise BadInput(f"{path} is larger than the limit of {limit_bytes >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8") from None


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
    if path.is_dir():
        raise BadInput(f"cannot write {path}: it is a folder; name a file")
    if not path.parent.is_dir():
        raise BadInput(f"cannot write {path}: there is no folder {path.parent}; create it first")
    if not os.access(path.parent, os.W_OK):
        raise BadInput(f"cannot write {path}: no permission for {path.parent}")


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that no reader ever sees half of it."""
    check_writable(path)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
