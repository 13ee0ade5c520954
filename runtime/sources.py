"""The C runtime's files, as `compile` copies them out."""

from __future__ import annotations

from pathlib import Path

from dexgen.compiler.npu.header import FORMAT_HEADER, format_header


def c_sources() -> dict[str, str]:
    """The text of each, by its name. They are the same for every network and every design."""
    written = sorted(Path(__file__).with_name("c").glob("*.[ch]"))
    return {FORMAT_HEADER: format_header(), **{path.name: path.read_text() for path in written}}
