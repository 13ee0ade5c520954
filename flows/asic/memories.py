"""A shell's memories, which stay black boxes: counted in bits, and timed as if each port were a flip-flop."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from dexgen.flows.asic.verilog_text import port_declarations
from dexgen.generated import Generated
from dexgen.support.folder import Content


def memories_of(generated: Generated) -> dict[str, dict[str, int]]:
    """Each memory module's instances, words and width, and the bits of all its instances."""
    counts = generated.instance_counts()
    sizes = {name: (memory.words, memory.width) for name, memory in generated.memories.items()}
    return {
        name: {"instances": counts[name], "words": words, "width": width, "bits": counts[name] * words * width}
        for name, (words, width) in sizes.items()
    }


def memory_report(generated: Generated) -> dict[str, Any]:
    memories = memories_of(generated)
    return {"memory_bits": sum(row["bits"] for row in memories.values()), "memories": memories} if memories else {}


def with_stand_ins(sources: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """`sources` with each memory as one flip-flop for each input, so that the paths to and from it are timed."""
    return {file: _stand_in(text) if file.removesuffix(".v") in names else text for file, text in sources.items()}


def _stand_in(verilog: str) -> str:
    inputs = re.findall(r"^input (\[.*\] )?(?!clk;)(\w+);", verilog, re.M)
    flops = [f"(* keep *) reg {span}{name}_in;\nalways @(posedge clk) {name}_in <= {name};" for span, name in inputs]
    return "\n".join([*port_declarations(verilog), *flops, "assign q = d_in;", "endmodule", ""])


def without_stand_ins(generated: Generated, netlist: Path) -> dict[str, Content]:
    """The netlist with its memories left undefined, and their Verilog in a file of its own."""
    names = memories_of(generated)
    text = re.sub(rf"^module (?:{'|'.join(names)})\(.*?^endmodule\n", "", netlist.read_text(), flags=re.M | re.S)
    return {"netlist.v": text, "memories.v": "".join(generated.sources[f"{name}.v"] for name in names)}
