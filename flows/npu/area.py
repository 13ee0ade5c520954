"""An NPU's area on Nangate45 without synthesis: each block's parts, counted, times a fitted area for each."""

from __future__ import annotations

import math
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dexgen.engines.array.shape import SIGN_MAGNITUDE
from dexgen.flows.system.model import MIB, load_constants
from dexgen.npu.shape import RING_BYTES, TABLE_BYTES, Npu

COEFFICIENTS_FILE = Path(__file__).with_name("area.toml")
_EXITS = {"end", "sign", "prune"}


class Area(NamedTuple):
    logic_um2: float
    memory_um2: float
    """The SRAM, the command rings and the look-up tables, by the constants that `synth` uses."""


def part_counts(npu: Npu) -> dict[str, dict[str, float]]:
    """For each block, how many it has of each part. A block is named after its module, and excludes inner blocks."""
    groups, word, array = npu.groups, npu.word_bytes, "serial" if npu.serial else "parallel"
    exits, weights = bool(_EXITS.intersection(npu.policies)), groups * npu.beat
    adders = f"{array} lanes" if npu.coding == SIGN_MAGNITUDE else "two's complement lanes"
    return {
        "npu": {"one": 1, "word bytes": word, "rotator stages": word * math.log2(word)},
        "transfers": {"one": 1, "word bytes": word, "bus bits": npu.bus},
        "core": {"one": 1, "word bytes": word, "requantizers": npu.requantizers},
        "array": {"one": 1, "groups": groups, "beat bytes": npu.beat},
        "weights": {"weights": weights, "groups": groups},
        "lanes": {adders: weights, f"{array} groups": groups},
        "accumulator": {"groups": groups, "groups with exits": groups * exits},
        "tile": {"sums": groups * npu.tile, "groups": groups},
    }


@cache
def _fit() -> dict[str, Any]:
    return tomllib.loads(COEFFICIENTS_FILE.read_text())


@cache
def _memory_um2_per_byte() -> float:
    return 1e6 * load_constants().sram_mm2_per_mib / MIB


def estimated_area(npu: Npu) -> Area:
    """About what `synth` finds at 2 ns."""
    each = _fit()["um2"]
    logic = sum(each[block][part] * n for block, parts in part_counts(npu).items() for part, n in parts.items())
    stored = npu.sram_bytes + sum(RING_BYTES.values()) + 2 * TABLE_BYTES * npu.requantizers
    return Area(logic, stored * _memory_um2_per_byte())


def is_fitted(npu: Npu) -> bool:
    """Whether `npu` is one of the designs that the areas were fitted to."""
    return npu.digest in _fit()["fitted"]
