"""Building firmware for the system, and reading what it prints."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from system import MEMORY_ORIGIN, System

from dexgen.compiler.npu.binary import Binary
from dexgen.compiler.npu.header import network_header
from dexgen.compiler.samples import Tensors
from dexgen.errors import BadInput, CheckFailed
from dexgen.runtime.sources import c_sources
from dexgen.support.folder import Content
from dexgen.support.tools import require, run_step

SOURCES = Path(__file__).with_name("firmware")
OVERHEAD_BYTES = 32 * 1024
"""More than the code, its variables and the stack take."""
_OPTIONS = (
    *("-march=rv32im", "-mabi=ilp32", "-misa-spec=2.2", "-O2", "-std=gnu99", "-Wall", "-Wextra", "-Werror"),
    *("-ffreestanding", "-nostdlib", "-ffunction-sections", "-Wl,--gc-sections,--no-warn-rwx-segments", "-Tlink.ld"),
)


def link(system: System, files: Mapping[str, Content], *options: str) -> bytes:
    """The memory's content for the C among `files`, with the system's start-up code."""
    gcc = require("riscv-gcc")
    files = {name: SOURCES / name for name in ("board.c", "board.h", "link.ld")} | {
        "system.h": system.header(),
        **files,
    }
    symbols = f"-Wl,--defsym=MEMORY_ORIGIN={MEMORY_ORIGIN},--defsym=MEMORY_BYTES={system.memory_bytes}"
    commands = [
        [gcc, symbols, *_OPTIONS, *options, *(name for name in files if name.endswith(".c")), "-lgcc", "-o", "elf"],
        [gcc.beside("riscv64-unknown-elf-objcopy"), "-Obinary", "elf", "image.bin"],
    ]
    return (run_step("firmware", commands, files, ["image.bin"]) / "image.bin").read_bytes()


def packed(binary: Binary, samples: Iterable[Tensors]) -> bytes:
    """The inputs as `main.c` takes them."""
    arrays = (sample[port.name].tobytes() for sample in samples for port in binary.inputs)
    return b"".join(array + bytes(-len(array) % 4) for array in arrays)


def largest_output(binary: Binary) -> int:
    return max(1, *(port.tensor.span for port in binary.outputs))


def memory_for(binary: Binary, samples: int, least: int, most: int) -> int:
    """A power of two, so that most networks share one build of the system. Raises `BadInput` beyond `most` bytes."""
    inputs = samples * sum(port.tensor.span + 3 for port in binary.inputs)
    needed = OVERHEAD_BYTES + len(binary.content) + binary.arena_bytes + inputs + largest_output(binary)
    if needed > most:
        raise BadInput(f"the network and its inputs take {needed:,} bytes, over the system's limit of {most:,}")
    return max(least, 1 << (needed - 1).bit_length())


def network_image(system: System, binary: Binary, samples: list[Tensors]) -> bytes:
    """Firmware that runs `binary` on `samples`. Raises `BadInput` if the network has host nodes."""
    if nodes := [node for gap in binary.gaps for node in gap.splitlines()]:
        raise BadInput(f"this firmware has no code for the nodes that the host must run: {', '.join(nodes)}")
    files = {
        **c_sources(),
        **{name: SOURCES / name for name in ("main.c", "platform.c")},
        "network.bin": binary.content,
        "network.h": network_header(binary),
        "samples.bin": packed(binary, samples),
        "samples.h": f"#define SAMPLES {len(samples)}\n#define LARGEST_OUTPUT_BYTES {largest_output(binary)}\n",
    }
    return link(system, files, "-flto")  # So that a register's access is one instruction, and not a call.


def read_outputs(binary: Binary, console: str) -> list[Tensors]:
    """Each sample's outputs. Raises `CheckFailed` if the firmware did not get to its end."""
    if not console.rstrip().endswith("done"):
        raise CheckFailed(f"the firmware {console.strip().splitlines()[-1]}")
    outputs: dict[str, Tensors] = {}
    for sample, number, digits in re.findall(r"^sample (\d+) output (\d+): (\w*)", console, re.M):
        tensor = binary.outputs[int(number)].tensor
        values = np.frombuffer(bytes.fromhex(digits), tensor.dtype).reshape(tensor.shape)
        outputs.setdefault(sample, {})[tensor.name] = values
    return list(outputs.values())
