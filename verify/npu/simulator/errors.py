"""The errors that a command's own fields decide."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.passes import weight_bytes
from dexgen.npu.commands import ADDRESS_BITS, COMPUTE, MOST_DIGITS, TRANSFER, Format, Opcode, Region
from dexgen.npu.registers import Error
from dexgen.npu.shape import SCALE_ROWS, TABLE_BYTES, Npu

_NEVER_ZERO = ("pixels", "columns", "filters", "fan_in", "run", "taps", "digits", "tile")


def compute_errors(computes: NDArray[np.void], npu: Npu) -> NDArray[np.int64]:
    """An `Error` for each command. Its images may still lie beyond the SRAM, which is found as it runs."""
    c = computes
    maximum, whole = c["opcode"] == Opcode.MAXIMUM, (c["begin"] & c["end"]) == 1
    bad = ~np.isin(c["opcode"], (Opcode.CONVOLVE, Opcode.DEPTHWISE, Opcode.MAXIMUM)) | _too_wide(c, COMPUTE, npu)
    for name in _NEVER_ZERO:
        bad |= c[name] == 0
    bad |= (c["filters"] > npu.groups) | (c["tile"] > npu.tile) | (c["digits"] > MOST_DIGITS)
    bad |= c["weights"] % npu.groups != 0
    bad |= (c["mode"] > 2) | (c["combine"] > 2) | ~whole & (maximum | (c["pixels"] > c["tile"]))
    requantized = ~maximum & (c["end"] == 1) & (c["raw"] == 0)
    beyond = ~maximum & (c["weights"] + weight_bytes(c, npu) > npu.sram_bytes)
    beyond |= requantized & (c["scales"] + (SCALE_ROWS - 1) * npu.groups + c["filters"] > npu.sram_bytes)
    beyond |= requantized & (c["lookup"] == 1) & (c["table"] + TABLE_BYTES > npu.sram_bytes)
    return np.select([bad, beyond], [Error.COMMAND, Error.SRAM], Error.NONE)


def transfer_errors(transfers: NDArray[np.void], loads: int, npu: Npu, sizes: tuple[int, int]) -> NDArray[np.int64]:
    """An `Error` for each of `loads` loads and the stores after them, with regions of these `sizes`."""
    t, store = transfers, np.arange(len(transfers)) >= loads
    bad = (t["opcode"] != np.where(store, Opcode.STORE, Opcode.LOAD)) | _too_wide(t, TRANSFER, npu)
    bad |= (t["run"] == 0) | (t["runs"] == 0)
    outside = t["offset"] + (t["runs"] - 1) * t["offset_step"] + t["run"] > np.take(sizes, t["region"])
    outside |= store & (t["region"] == Region.NETWORK)
    beyond = t["address"] + (t["runs"] - 1) * t["address_step"] + t["run"] > npu.sram_bytes
    return np.select([bad, outside, beyond], [Error.COMMAND, Error.REGION, Error.SRAM], Error.NONE)


def _too_wide(commands: NDArray[np.void], layout: Format, npu: Npu) -> NDArray[np.bool_]:
    """Whether a field that measures the SRAM needs the bits that only a larger one has."""
    wide = np.zeros(len(commands), bool)
    for field in layout.fields:
        if field.bits - 2 * field.signed in (ADDRESS_BITS, ADDRESS_BITS + 1):
            allowed = field._replace(bits=field.bits - ADDRESS_BITS + npu.address_bits).values
            wide |= (commands[field.name] < allowed.start) | (commands[field.name] >= allowed.stop)
    return wide
