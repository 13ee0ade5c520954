"""A core file, by which FuseSoC finds the NPU's Verilog."""

from __future__ import annotations

import json
from collections.abc import Sequence

from dexgen import __version__
from dexgen.design import Design
from dexgen.support.files import MARK

CORE_NAME = "dexgen:ip:npu"


def core_file(design: Design, top: str, sources: Sequence[str]) -> str:
    """`sources` are paths from the file's own folder. The target `default` gives them, and `lint` runs Verilator."""
    files = "".join(f"      - {source}\n" for source in sources)
    return f"""\
CAPI=2:
# {MARK}
name: {CORE_NAME}:{__version__}
description: {json.dumps(str(design))}

filesets:
  rtl:
    file_type: verilogSource-2005
    files:
{files}
targets:
  default:
    filesets: [rtl]
  lint:
    description: Lint with Verilator, with every warning on
    filesets: [rtl]
    toplevel: {top}
    flow: lint
    flow_options:
      tool: verilator
      verilator_options: [-Wall]
"""
