"""Building firmware for the system, and reading what it prints."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from system import MEMORY_ORIGIN, System

from dexgen.compiler.npu.binary import Binary
from dexgen.compiler.npu.header import network_header
from dexgen.compiler.samples import Tensors
from dexgen.errors import CheckFailed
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


def network_image(system: System, binary: Binary, samples: list[Tensors]) -> bytes:
    """Firmware that runs `binary` on `samples`."""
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
