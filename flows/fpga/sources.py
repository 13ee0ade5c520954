"""The Verilog now in a folder, with FPGA bodies for the few modules that differ by target."""

from __future__ import annotations

from dexgen.emit import top_module
from dexgen.errors import BadInput
from dexgen.generated import Generated

SHARED_BLOCKS = "dexgen_"


def fpga_sources(generated: Generated) -> dict[str, str]:
    """By file name. Edits are kept; one to a module that an FPGA does not use as it stands is refused, not lost."""
    asic, fpga = (top_module(generated.design, target).sources() for target in ("asic", "fpga"))
    replaced = {file for file, text in asic.items() if fpga.get(file) != text}
    for file in sorted(replaced & generated.sources.keys()):
        if generated.sources[file].split() != asic[file].split():
            raise BadInput(
                f"{generated.folder / 'rtl' / file} is not as dexgen writes it, and an FPGA gets other logic in its "
                "place, so the change would be lost: make it in a module above, or generate the design again"
            )
    added = {file: text for file, text in fpga.items() if asic.get(file) != text}
    return {file: text for file, text in generated.sources.items() if file not in replaced} | added


def kept_modules(generated: Generated) -> list[str]:
    """The modules that are mapped on their own, and only once, which is what keeps a large design quick.

    They are the top, the memories, and those of the engine's own that occur more than once.
    """
    counts = generated.instance_counts()
    repeated = {name for name, copies in counts.items() if copies > 1 and not name.startswith(SHARED_BLOCKS)}
    return sorted({generated.top, *generated.memories, *(repeated - generated.flatten)})
