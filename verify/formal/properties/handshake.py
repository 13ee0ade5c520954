"""What every engine promises at its `out` channel."""

from __future__ import annotations

from collections.abc import Sequence

from dexgen.design import Design
from dexgen.emit import top_module
from dexgen.verify.formal.harness import Property, body


def results_are_held(design: Design, ignored: Sequence[str]) -> Property:
    top = top_module(design)
    fields = [port for port in top.ports.values() if port.is_output and port.name.startswith("out_")]
    text = body("held.v", beat=", ".join(port.name for port in fields), bits=sum(port.width for port in fields))
    claim = "a result on offer stays there, unchanged, until it is taken"
    return Property("results are held", claim, top, text, [*ignored, "dexgen_adder_tree_*", "dexgen_weight_row_*"])
