"""What an NPU's logic spends energy on, counted from commands."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.passes import beat_counts, pass_counts
from dexgen.compiler.npu.stages import Sweep
from dexgen.npu.commands import COMPUTE, Opcode
from dexgen.npu.shape import BIAS_ROWS, MOST_TAPS, SLIDING_SIDE, Npu

Floats = NDArray[np.float64]
Records = NDArray[np.void]
Events = dict[str, Floats]
"""By the event's name, how often it happens in each of some commands."""


def as_computes(sweeps: Sequence[Sweep], npu: Npu) -> Records:
    """Each sweep as one compute, with the fields that events depend on."""
    return COMPUTE.records(
        [
            {
                **sweep.settings,
                **{"opcode": sweep.opcode, "pixels": sweep.rows * sweep.columns, "columns": sweep.columns},
                **{"filters": sweep.count, "digits": sweep.filters.digits if sweep.filters else 1, "tile": npu.tile},
                **{"fan_in": sweep.taps.fan_in, "run": sweep.taps.run, "taps": sweep.taps.columns},
                **{"x": sweep.source.x, "source_pixel_step": sweep.source.x_step, "tap_step": sweep.taps.x_step},
                **{"source_row_step": sweep.source.image.row_bytes, "begin": 1, "end": 1},
                **{"output_base": sweep.output.x, "output_pixel_step": sweep.output.x_step},
            }
            for sweep in sweeps
        ]
    )


def loads_weights_once(computes: Records, npu: Npu) -> NDArray[np.bool_]:
    """Whether a compute keeps one slab of weights, or none, for all its pixels."""
    whole = computes["begin"] * computes["end"] == 1
    return np.asarray(whole & (pass_counts(computes, npu) * computes["digits"] <= 1))


def parallel_steps(computes: Records, npu: Npu) -> NDArray[np.int64]:
    """The clocks in which `parallel` multiplies. They do not depend on the data."""
    length = np.where(computes["opcode"] == Opcode.DEPTHWISE, npu.taps, npu.beat)
    whole, rest = np.divmod(computes["fan_in"], length)
    each = whole * -(-length // npu.lanes) - (-rest // npu.lanes)
    return np.where(computes["opcode"] == Opcode.MAXIMUM, 0, computes["pixels"] * computes["digits"] * each)


def _weight_loads(computes: Records, npu: Npu) -> NDArray[np.int64]:
    """How often a digit's weights are read."""
    tiles = np.where(loads_weights_once(computes, npu), 1, -(-computes["pixels"] // computes["tile"]))
    return np.where(computes["opcode"] == Opcode.MAXIMUM, 0, tiles * computes["digits"])


def _gathering(computes: Records, npu: Npu) -> tuple[Floats, Floats]:
    """The pieces of windows that are read, and their bytes. Padding counts as read."""
    c, convolves = computes, computes["opcode"] == Opcode.CONVOLVE
    stride = c["source_pixel_step"] / np.maximum(c["tap_step"], 1)
    slides = (c["opcode"] == Opcode.DEPTHWISE) & (c["fan_in"] == MOST_TAPS) & (c["taps"] == SLIDING_SIDE)
    fresh = np.where(slides & np.isin(stride, (1, 2)), SLIDING_SIDE * stride, c["fan_in"])
    taps = fresh + (c["fan_in"] - fresh) / c["columns"]
    longest = min(npu.beat, npu.word_bytes)
    cuts = sum(
        sign * -(-c["fan_in"] // n) for sign, n in ((1, c["run"]), (1, longest), (-1, np.lcm(c["run"], longest)))
    )
    windows = c["pixels"] * c["digits"]
    return windows * np.where(convolves, cuts, taps), windows * np.where(convolves, c["fan_in"], taps * c["filters"])


def unused_bank_bytes(computes: Records, npu: Npu) -> tuple[Floats, Floats]:
    """About how many bytes the banks read, and write, beside those that are asked for: a bank's word is all or none."""
    c, bank = computes, npu.bank_bytes
    length = np.where(c["opcode"] == Opcode.CONVOLVE, c["run"], c["filters"])
    steps = [c[name] for name in ("x", "source_pixel_step", "tap_step", "source_row_step")]
    read = _gathering(c, npu)[0] * (bank - np.gcd(np.gcd.reduce([length, *steps]), bank))
    places = np.gcd.reduce([c["filters"], c["output_base"], c["output_pixel_step"]])
    return read, c["pixels"] * (bank - np.gcd(places, bank)) * 1.0


def compute_events(computes: Records, steps: NDArray[np.number], npu: Npu) -> Events:
    """`steps` is the clocks in which the array multiplies, for each compute."""
    c, passes, beats = computes, pass_counts(computes, npu), beat_counts(computes, npu)
    filters, lanes = c["filters"], c["fan_in"] / np.maximum(passes, 1)
    loads, (pieces, gathered) = _weight_loads(c, npu), _gathering(c, npu)
    rows, taps = loads * (BIAS_ROWS + c["fan_in"]), c["opcode"] == Opcode.DEPTHWISE
    stored = (beats - c["pixels"] * c["end"]).clip(0) * filters
    results = c["pixels"] * filters * c["end"]
    events = {
        "computes": np.ones(len(c)),
        "steps": steps,
        "group_steps": steps * filters,
        "tap_steps": steps * filters * taps,
        "lane_steps": steps * filters * lanes * npu.serial,
        "group_beats": beats * filters,
        "lane_beats": beats * filters * lanes,
        "stored_sums": stored,
        "stored_sums_by_tile": stored * npu.tile,
        "weight_bytes": rows * filters,
        "weight_bytes_by_beat": rows * filters * npu.beat,
        "swapped_latches": loads * passes * npu.groups * npu.beat,
        "pieces": pieces,
        "accesses_by_word": (pieces + rows + c["pixels"] * c["end"]) * npu.word_bytes,
        "gathered_bytes": gathered,
        "results": results,
        "requantized": results * (passes > 0) * (1 - c["raw"]),
        "second_operands": results * (c["combine"] > 0),
    }
    return {name: np.asarray(count, np.float64) for name, count in events.items()}


def transfer_events(moved_bytes: NDArray[np.number], npu: Npu) -> Events:
    """Of transfers that move so many bytes, in either direction."""
    moved = np.asarray(moved_bytes, np.float64)
    return {"moved_bytes": moved, "bus_beats_by_word": moved / npu.bus_bytes * npu.word_bytes}


def sizes(npu: Npu) -> dict[str, float]:
    """What leakage, and the energy of an idle clock, grow with."""
    return {
        "one": 1,
        "groups": npu.groups,
        "beat": npu.beat,
        "weights": npu.groups * npu.beat,
        "tile_sums": npu.groups * npu.tile,
        "requantizers": npu.requantizers,
        "bus_bytes": npu.bus_bytes,
    }
