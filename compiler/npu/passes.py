"""How a compute command is cut into passes and beats. Each function takes a list of them, and answers for each."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.npu.commands import Opcode
from dexgen.npu.shape import BIAS_ROWS, Npu


def pass_counts(computes: NDArray[np.void], npu: Npu) -> NDArray[np.int64]:
    """The passes of one digit. A maximum has none."""
    opcode = computes["opcode"]
    passes = -(-computes["fan_in"] // np.where(opcode == Opcode.DEPTHWISE, npu.taps, npu.beat))
    return np.where(opcode == Opcode.MAXIMUM, 0, passes)


def beat_counts(computes: NDArray[np.void], npu: Npu) -> NDArray[np.int64]:
    """One for each pixel, digit and pass."""
    return np.asarray(computes["pixels"] * computes["digits"] * pass_counts(computes, npu))


def weight_bytes(computes: NDArray[np.void], npu: Npu) -> NDArray[np.int64]:
    """From `weights` to the last filter's byte in the last row."""
    rows = computes["digits"] * (BIAS_ROWS + computes["fan_in"])
    return np.where(computes["opcode"] == Opcode.MAXIMUM, 0, (rows - 1) * npu.groups + computes["filters"])
