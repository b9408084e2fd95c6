"""A P4 program as p4c compiled it: one of the two that ship, or a user's."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from bierlab.errors import BadInput
from bierlab.files import DATA, cache_folder, check_ours, read_text, write_whole

COMPILER = "p4c-bm2-ss"
SOURCE = (DATA / "p4src" / "bierlab.p4").resolve()
SHIPPED = {"bier": SOURCE, "plain": SOURCE.with_name("plain.p4")}
"""By the name that `--p4` takes."""
_LIMIT_BYTES = 64 << 20
_DUMP_FLAGS = ("--top4", "MidEndLast")
OLDEST_P4C = (1, 2, 4, 8)
OLDEST_P4C_FOR_LOOPS = (1, 2, 5, 12)
_COMMENT_OR_TEXT = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"', re.DOTALL)


@dataclass(frozen=True)
class P4Program:
    bmv2_json: str
    p4info_text: str

    @cached_property
    def sha256(self) -> str:
        return _sha256(self.bmv2_json + self.p4info_text)


@cache
def shipped(name: str = "bier") -> P4Program:
    """The committed output for a program of `p4src/`. It needs no compiler."""
    if is_stale(source := SHIPPED[name]):
        raise BadInput(f"{SOURCE.parent} has changed since it was compiled; run `bierlab p4 build`")
    return _load(source.parent / "build", source.stem)


def program_for(p4: Path | str) -> P4Program:
    """What `--p4` names: a shipped program, or a file."""
    return shipped(str(p4)) if str(p4) in SHIPPED else compile_p4(p4)


@cache
def shipped_p4info() -> str:
    """As it was last built, so that Python can take the program's constants while it is edited."""
    return read_text(_outputs(SOURCE.parent / "build", SOURCE.stem)[1], _LIMIT_BYTES)


def is_stale(source: Path = SOURCE) -> bool:
    """Whether the sources or p4c's output have changed since `build`."""
    stamp = _stamp_file(source)
    return not stamp.exists() or read_text(stamp, _LIMIT_BYTES) != _stamp(source)


def build(source: Path = SOURCE) -> Path:
    """Compile a program into the folder `build` beside it, and return that folder."""
    program, folder = compile_p4(source), _made(source.parent / "build")
    check_ours(folder / f"{source.stem}.json", rb'"header_types"')
    _save(program, folder, source.stem)
    write_whole(_stamp_file(source), _stamp(source))
    return folder


def compile_p4(path: Path | str) -> P4Program:
    """Compile a v1model program with p4c from PATH, or take it from the cache.

    A file that it includes is looked for beside it and then in `p4src/`, so an edited program needs
    only the files that differ.
    """
    source = Path(path).absolute()
    read_text(source, _LIMIT_BYTES)  # a missing file is named before a missing compiler
    version, text = compiler_version(), _p4c(source, "-E").stdout
    if problem := outdated(version, text):
        raise BadInput(f"cannot compile {source}: {problem}")
    key = _sha256("\0".join((version, *_DUMP_FLAGS, text)))
    folder = _made(cache_folder("p4c"))
    if not all(output.exists() for output in _outputs(folder, key)):
        with tempfile.TemporaryDirectory() as scratch:
            _save(_compile(source, Path(scratch)), folder, key)
    return _load(folder, key)


def compiler_version() -> str:
    """As p4c prints it."""
    return _p4c(SOURCE, "--version").stderr


def outdated(version: str, p4_text: str = "") -> str | None:
    """Why that p4c is too old, at all or for this program. A build with no number may try."""
    if not (match := re.search(r"Version v?(\d+(?:\.\d+){2,3})", version)):
        return None
    found = tuple(map(int, match[1].split(".")))
    has_loop = re.search(r"\bfor\s*\(", _COMMENT_OR_TEXT.sub(" ", p4_text))
    who, oldest = ("a `for` loop", OLDEST_P4C_FOR_LOOPS) if has_loop else ("bierlab", OLDEST_P4C)
    if found >= oldest:
        return None
    needed = ".".join(map(str, oldest))
    return f"{who} needs p4c {needed} or later, and this is {match[1]}; see docs/install.md"


def _compile(source: Path, scratch: Path) -> P4Program:
    bmv2_json, p4info = _outputs(scratch, source.stem)
    outputs = ("-o", str(bmv2_json), "--p4runtime-files", str(p4info), "--dump", str(scratch))
    done = _p4c(source, *outputs, *_DUMP_FLAGS)
    if done.returncode:
        raise BadInput(f"p4c cannot compile {source}:\n{done.stderr.strip()}")
    for dump in scratch.glob("*MidEndLast*"):
        _refuse_lost_loops(source, read_text(dump, _LIMIT_BYTES))
    return _load(scratch, source.stem)


def _refuse_lost_loops(source: Path, dump: str) -> None:
    """p4c writes no loop for a `for` in an apply block, and does not say so.

    Its dump has macros expanded, functions and controls inlined, and one statement a line.
    """
    for block in re.findall(r"^    apply .*?^    }", dump, re.MULTILINE | re.DOTALL):
        if loop := re.search(r"^ +(?:@.* )?(for \(.*\))", block, re.MULTILINE):
            raise BadInput(
                f"{source}: p4c would silently leave out the loop `{loop[1]}`, which an apply"
                " block runs itself or through a function; move it into an action"
            )


def _p4c(source: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    compiler = shutil.which(COMPILER)
    if compiler is None:
        raise BadInput(f"{COMPILER} is not on PATH; install p4c (the package p4lang-p4c)")
    # p4c hands its arguments to a shell unquoted, and writes the paths into its output.
    if not re.fullmatch(r"[\w.+-]+", source.name):
        raise BadInput(f"p4c cannot take the name {source.name!r}; use letters, digits and '_'")
    return subprocess.run(
        [str(Path(compiler).absolute()), *flags, f"./{source.name}"],
        cwd=source.parent,
        env=os.environ | {"CPATH": str(SOURCE.parent)},
        capture_output=True,
        text=True,
        errors="replace",
    )


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot create {folder}: {error.strerror}") from None
    return folder


def _outputs(folder: Path, stem: str) -> tuple[Path, Path]:
    return folder / f"{stem}.json", folder / f"{stem}.p4info.txtpb"


def _load(folder: Path, stem: str) -> P4Program:
    return P4Program(*(read_text(path, _LIMIT_BYTES) for path in _outputs(folder, stem)))


def _save(program: P4Program, folder: Path, stem: str) -> None:
    bmv2_json, p4info = _outputs(folder, stem)
    write_whole(bmv2_json, program.bmv2_json)
    write_whole(p4info, program.p4info_text)


def _stamp_file(source: Path) -> Path:
    return source.parent / "build" / f"{source.stem}.sha256"


def _stamp(source: Path) -> str:
    """The hash of every source and output, in the format of `sha256sum`."""
    root = source.parent
    paths = [*sorted(root.glob("*.p4")), *_outputs(root / "build", source.stem)]
    return "".join(
        f"{_sha256(read_text(path, _LIMIT_BYTES))}  {path.relative_to(root).as_posix()}\n"
        for path in paths
    )


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
