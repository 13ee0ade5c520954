"""The little that synthesis needs to know of a module's text before Yosys reads it."""

from __future__ import annotations

import re


def without_comments(verilog: str) -> str:
    return re.sub(r"//.*", "", verilog)


def port_declarations(verilog: str) -> list[str]:
    """The `module` statement and each `input` and `output`."""
    return re.findall(r"^\s*(?:module|input|output)\b[^;]*;", without_comments(verilog), re.M)
