"""A compiled network's commands as text."""

from __future__ import annotations

import json
from collections.abc import Iterator

from dexgen.compiler.npu.compiling import Compiled
from dexgen.npu.commands import Opcode


def _lines(compiled: Compiled) -> Iterator[str]:
    yield "# Each command has its number in its list, its opcode, its layer, and those of its fields that are not zero."
    parts = zip(compiled.programs, compiled.schedule.owners, compiled.lowered.segments, strict=True)
    for number, (program, owners, stages) in enumerate(parts):
        lists = {"computes": program.computes, "loads": program.loads, "stores": program.stores}
        layers = [json.dumps(stage.name) for stage in stages]
        for (title, commands), own in zip(lists.items(), owners, strict=True):
            yield f"\nprogram {number}, {title}"
            names = (commands.dtype.names or ())[1:]
            for index, ((opcode, *values), stage) in enumerate(zip(commands.tolist(), own.tolist(), strict=True)):
                fields = " ".join(f"{name}={value}" for name, value in zip(names, values, strict=True) if value)
                yield f"{index:6} {Opcode(opcode).name.lower()} {layers[stage]} {fields}"


def command_listing(compiled: Compiled) -> str:
    return "".join(f"{line}\n" for line in _lines(compiled))
