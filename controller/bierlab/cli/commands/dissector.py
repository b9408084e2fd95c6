"""`bierlab dissector`: the Wireshark plugin."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
_DEFAULT = Path("bierlab.lua")


@app.command()
def dissector(
    file: Annotated[Path, typer.Argument(metavar="[FILE.lua]")] = _DEFAULT,
) -> None:
    """Write a Wireshark dissector for BIER and MultiWrite."""
    import shlex

    from bierlab.files import check_ours, write_whole
    from bierlab.wire.dissector import lua_source

    if file == _DEFAULT:
        check_ours(file, b"^-- Written by `bierlab dissector`")
    write_whole(file, lua_source())
    print(f"wrote {file}; use it with: wireshark -X {shlex.quote(f'lua_script:{file}')} FILE.pcap")
