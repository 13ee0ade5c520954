"""Computes that show their bare sums: many close to an exit's threshold, and the largest that a pass can make."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import LINEAR, MAX_WEIGHT, PLANES, RELU, SIGN
from dexgen.npu.commands import COMPUTE, Opcode
from dexgen.npu.shape import Npu
from dexgen.verify.npu.random_computes import Computes, weight_rows

Ints = NDArray[np.int64]
_PIXELS = 6
_SUM_BYTES = 4


class _Sram:
    def __init__(self, npu: Npu) -> None:
        self.npu, self.content, self.computes = npu, bytearray(), list[dict[str, int]]()

    def place(self, content: Ints, alignment: int = 1) -> int:
        self.content += bytes(-len(self.content) % alignment)
        self.content += content.astype(np.uint8).tobytes()
        return len(self.content) - content.size

    def add(self, x: Ints, weights: Ints, bias: Ints, **fields: int) -> None:
        """If there is room. `x` is (pixels, fan-in), or in a depthwise (pixels, taps, groups)."""
        groups, (pixels, fan_in), start = self.npu.groups, x.shape[:2], len(self.content)
        depthwise, step = x.ndim == 3, _SUM_BYTES * groups
        own = {"opcode": Opcode.DEPTHWISE if depthwise else Opcode.CONVOLVE, "filters": groups, "fan_in": fan_in}
        own |= {"taps": fan_in, "run": 1, "tap_step": groups} if depthwise else {"taps": 1, "run": fan_in}
        own |= {"pixels": pixels, "columns": pixels, "tile": self.npu.tile, "digits": 1, "begin": 1, "end": 1, "raw": 1}
        own |= {"source_base": self.place(x), "source_pixel_step": x[0].size}
        own |= {"source_ring": x.size, "row_bytes": x.size, "height": 1}
        own |= {"weights": self.place(weight_rows(self.npu, weights.T, bias[None]), self.npu.groups)}
        own |= {
            "output_base": self.place(np.zeros(pixels * step, np.int64)),
            "output_ring": pixels * step,
            "output_pixel_step": step,
        }
        if len(self.content) > self.npu.sram_bytes:
            del self.content[start:]
        else:
            self.computes.append({**own, **fields})

    def finished(self) -> Computes:
        return Computes(COMPUTE.records(self.computes), np.frombuffer(self.content, np.uint8), len(self.content))


def close_calls(npu: Npu, rng: np.random.Generator, count: int = 16) -> Computes:
    """Small operands, with biases that bring the sums about zero or the level of pruning, so that bounds often tie."""
    sram = _Sram(npu)
    for _ in range(count):
        depthwise, signed, prunes = (int(rng.random() < chance) for chance in (0.25, 0.4, 0.6))
        fan_in = int(rng.choice([1, 2, 3, npu.taps + 1 if depthwise else npu.beat + 2]))
        most, span = int(rng.choice([1, 2, 5, MAX_WEIGHT])), 2 ** int(rng.integers(2, PLANES + 1))
        x = rng.integers(span, size=(_PIXELS, fan_in, *[npu.groups] * depthwise)) - signed * span // 2
        weights = rng.integers(-most, most + 1, (npu.groups, fan_in))
        level = int(rng.integers(31) if rng.random() < 0.3 else rng.integers((most * span).bit_length()))
        sums = np.einsum("pef,fe->pf" if depthwise else "pe,fe->pf", x, weights)
        aims = (prunes << level) * rng.integers(2, size=npu.groups) + rng.integers(-most - 1, 3, npu.groups)
        bias = aims - sums[rng.integers(_PIXELS, size=npu.groups), np.arange(npu.groups)]
        fields = {"mode": int(rng.choice([RELU, SIGN])), "exits": 1, "is_signed": signed, "prune_level": level}
        fields |= {"prune": prunes * ("prune" in npu.policies)}
        sram.add(x, weights, bias, **fields, skip=int(rng.choice([0, 0, 1, 2])) * ("skip" in npu.policies))
    return sram.finished()


def largest_sums(npu: Npu, rng: np.random.Generator) -> Computes:
    """Every lane at either end of its range, or all but one, in a whole beat and in all the taps of a depthwise."""
    sram = _Sram(npu)
    shapes = (npu.beat,), (npu.taps, npu.groups)
    for shape, signed, mode in itertools.product(shapes, (0, 1), (LINEAR, RELU)):
        levels = np.array([255, 128, 127, 1, 255]) - 256 * signed * np.array([1, 1, 0, 0, 1])
        x = levels.reshape(-1, *[1] * len(shape)) * np.ones(shape, np.int64)
        x[-1, rng.integers(shape[0])] = 0
        weights = np.resize([MAX_WEIGHT, -MAX_WEIGHT, -1, 64], npu.groups)[:, None] * np.ones(shape[0], np.int64)
        bias = rng.choice([0, 0, 2**30, -(2**30)], npu.groups)
        sram.add(x, weights, bias, is_signed=signed, mode=mode, exits=1)
    return sram.finished()
