"""Stochastic layers, bit for bit. Sources restart with each stream, so a step of all windows is a matrix product."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from math import comb

import numpy as np
from numpy.typing import NDArray

from dexgen.engines.isc.shape import LFSR_BITS, LFSR_LEAP, X_BITS, Streams
from dexgen.verify.engines.isc.job import Bitstreams, NStanh, StreamJob
from dexgen.verify.engines.isc.words import bias_words, weight_words
from dexgen.verify.job import Ints
from dexgen.verify.unsigned import unsigned_x

Sums = NDArray[np.float32]
"""Whole numbers, which float32 holds exactly: a step's sum is far below 2**24."""
_SHIFT, _FEW_WINDOWS = 2**12, 32


def lfsr_states(seeds: Ints, steps: int) -> NDArray[np.int16]:
    """(steps, lanes). Each shift takes in bit 0 plus bit 2, and a step is `LFSR_LEAP` shifts."""
    after = np.arange(2**LFSR_BITS, dtype=np.int16)
    for _ in range(LFSR_LEAP):
        after = after >> 1 | ((after ^ after >> 2) & 1) << (LFSR_BITS - 1)
    states = np.empty((steps, len(seeds)), np.int16)
    states[0] = seeds
    for step in range(1, steps):
        states[step] = after[states[step - 1]]
    return states


def sobol_points(dimension: int, steps: int, width: int) -> NDArray[np.int16]:
    """The top `width` bits of the first points of Sobol's dimension 0 or 1."""
    points = np.zeros(steps, np.int16)
    for k in range(steps.bit_length()):
        direction = sum((comb(k, j) % 2 if dimension else j == k) << (width - 1 - j) for j in range(width))
        points[np.arange(steps) >> k & 1 == 1] ^= direction
    return points


@functools.lru_cache(maxsize=64)
def random_numbers(streams: Streams, role: str, lanes: int) -> NDArray[np.int16]:
    """(steps, lanes): what the source for `role` gives."""
    seeds = np.array(streams.seeds(role, lanes), np.int16)
    width = streams.x_bits if role == "x" else streams.fraction_bits
    if streams.is_sobol:
        return (sobol_points(role == "x", streams.length, width)[:, None] ^ seeds) % (1 << width)
    return lfsr_states(seeds, streams.length) % (1 << width)


def input_bits(streams: Streams, job: StreamJob) -> Iterator[NDArray[np.bool_]]:
    """(windows, lanes) for each step: high where the input and its random number overflow a byte."""
    if job.streams is not None:
        return iter(job.streams[:, :, : job.fan_in].view(np.bool_))
    spare, x = X_BITS - streams.x_bits, unsigned_x(job)
    numbers = (random_numbers(streams, "x", job.fan_in) << spare) + (1 << spare >> 1)
    return (x > level for level in (255 - numbers).astype(np.uint8))


def weight_integers(streams: Streams, w: Ints) -> Iterator[Ints]:
    """(filters, lanes) for each step: the weights' streams, within +-m."""
    words, one = weight_words(streams, w), 1 << streams.fraction_bits
    numbers = [random_numbers(streams, f"w{j}", w.shape[1]) for j in range(streams.comparators)]
    if streams.is_sobol:
        yield from ((words + number) >> streams.fraction_bits for number in numbers[0])
        return
    signs, magnitudes = np.sign(words).astype(np.int8), np.abs(words).astype(np.int8)
    for levels in (one - 1 - np.stack(numbers, axis=1)).astype(np.int8):
        yield signs * (magnitudes > levels[:, None]).sum(axis=0, dtype=np.int8)


def _products(x: NDArray[np.uint8], w: Ints) -> Sums:
    """`x @ w.T`. Where no sum can pass 12 bits, two windows share each float, which halves the work."""
    weights, half = w.astype(np.float32), len(x) // 2
    if len(x) % 2 or half < _FEW_WINDOWS or 2 * np.abs(weights).sum(axis=1).max() >= _SHIFT:
        return x.astype(np.float32) @ weights.T
    pairs = (x[half:] * np.int16(_SHIFT) + x[:half]).astype(np.float32)
    sums = np.empty((len(x), len(w)), np.float32)
    low, high = np.matmul(pairs, weights.T, out=sums[:half]), sums[half:]
    low -= np.rint(low * np.float32(1 / _SHIFT), out=high) * np.float32(_SHIFT)
    return sums


def step_sums(streams: Streams, job: StreamJob) -> Iterator[Sums]:
    """(windows, filters) for each step: what the neurons' trees give."""
    biases = (bias_words(streams, job) + random_numbers(streams, "bias", 1)) >> streams.fraction_bits
    for x, w, bias in zip(input_bits(streams, job), weight_integers(streams, job.w), biases, strict=True):
        sums = _products(x.view(np.uint8), w)
        sums += bias.astype(np.float32)
        yield sums


class Counter:
    """The saturating counters behind NStanh and NSexp, kept less half their states."""

    def __init__(self, setting: NStanh, shape: tuple[int, ...]) -> None:
        self.setting, self.count = setting, np.zeros(shape, np.float32)

    def step(self, sums: Sums) -> Sums:
        half = self.setting.states // 2
        self.count += sums.clip(-self.setting.range, self.setting.range)
        return self.count.clip(-half, half - 1, out=self.count)


def nstanh(sums: Sums, setting: NStanh) -> Bitstreams:
    """The output for `sums`, whose first axis is the step: high in the upper half of the states."""
    counter = Counter(setting, sums.shape[1:])
    return np.array([counter.step(step) >= 0 for step in sums]).view(np.uint8)


def nsexp(sums: Sums, setting: NStanh, zeros: int) -> Bitstreams:
    """High in all states but the last `zeros`, which is m * G for exp(-2 * G * s)."""
    counter = Counter(setting, sums.shape[1:])
    return np.array([counter.step(step) < setting.states // 2 - zeros for step in sums]).view(np.uint8)


def leads(totals: Ints, groups: int) -> NDArray[np.int64]:
    """(windows, filters): by how much the first of each set of `groups` filters leads the second."""
    windows, filters = totals.shape
    sets = np.full((windows, -(-filters // groups) * groups), -(2**40), np.int64)
    sets[:, :filters] = totals
    ranked = np.sort(sets.reshape(windows, -1, groups), axis=2)
    second = ranked[..., -2] if groups > 1 else -(2**40)
    gaps: NDArray[np.int64] = np.repeat(ranked[..., -1] - second, groups, axis=1)[:, :filters]
    return gaps


def run_layer(
    job: StreamJob, sums: Iterable[Sums], length: int, groups: int
) -> tuple[NDArray[np.int32], NDArray[np.int16], Bitstreams | None]:
    """The totals, the steps that each counted, and the output streams if the job has a sigmoid."""
    totals, cycles = np.zeros(job.shape, np.int32), np.full(job.shape, length, np.int16)
    counter = job.sigmoid and Counter(job.sigmoid, job.shape)
    outputs = np.empty((length if counter else 0, *job.shape), np.bool_)
    margin = margin_of(job)
    for step, step_sum in enumerate(sums):
        totals += (step_sum * (cycles > step) if margin else step_sum).astype(np.int32)
        if counter:
            np.greater_equal(counter.step(step_sum), 0, out=outputs[step])
        if margin:
            cycles[(cycles > step) & (leads(totals, groups) >= margin)] = step + 1
    return totals, cycles, outputs.view(np.uint8) if counter else None


def margin_of(job: StreamJob) -> int:
    """Zero is no early exit. A layer that feeds another never takes one."""
    return 0 if job.sigmoid else job.thresholds.skip or 0
