"""The compiled loops. `c` is a record of `COMPUTE`, and a function that returns False met the end of the SRAM.

Inner loops run over slices from index 0, and narrow each result at once, so that they compile to vector instructions.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import RELU, SIGN
from dexgen.npu.commands import Combine, Opcode, Region
from dexgen.npu.registers import Error
from dexgen.npu.shape import BIAS_ROWS, DIGIT_BITS
from dexgen.support.compiled import inner, kernel

Bytes = NDArray[np.uint8]
Shorts = NDArray[np.int16]
Sums = NDArray[np.int32]
Longs = NDArray[np.int64]

BLOCK = 4
"""Pixels and filters that are multiplied together, so that each operand that is read serves this many products."""
_MULTIPLIERS, _SHIFTS, _VALUES, _BIASES = range(4)
VECTORS = _BIASES + 4
_DEPTHWISE, _MAXIMUM, _ARENA = int(Opcode.DEPTHWISE), int(Opcode.MAXIMUM), int(Region.ARENA)
_ADD, _MULTIPLY = int(Combine.ADD), int(Combine.MULTIPLY)
_COMMAND, _SRAM, _DEADLOCK = int(Error.COMMAND), int(Error.SRAM), int(Error.DEADLOCK)
_i16: Any = np.int16
_i32: Any = np.int32
_i64: Any = np.int64


class Array(NamedTuple):
    groups: int
    beat: int
    taps: int
    sign_magnitude: bool
    skips: bool
    rises: bool
    prunes: bool


class Scratch(NamedTuple):
    inputs: Shorts
    """A convolution's windows, one after another, or else one window's taps."""
    weights: Shorts
    """By digit, filter and element in a convolution, and by digit, element and filter in a depthwise."""
    sums: Sums
    """By pixel of the tile and filter."""
    vectors: Longs
    """Rows of a number for each filter."""


@kernel()
def run(
    array: Array,
    computes: Any,
    transfers: Any,
    loads: int,
    errors: Longs,
    network: Bytes,
    arena: Bytes,
    sram: Bytes,
    planes: Bytes,
    beats: Longs,
    scratch: Scratch,
) -> int:
    """Returns an `Error`. `transfers` is loads and then stores, and `errors` has the computes' before theirs."""
    computed = loaded = stored = 0
    while computed + loaded + stored < len(errors):
        before = computed + loaded + stored
        for storing in range(2):
            index = loads + stored if storing else loaded
            if index == (len(transfers) if storing else loads):
                continue
            t, error = transfers[index], errors[len(computes) + index]
            due = t.after_computes <= computed and t.after_loads <= loaded and t.after_stores <= stored
            if error == _COMMAND or (error and due):
                return int(error)
            if due:
                _transfer(t, storing, network, arena, sram)
                loaded, stored = loaded + 1 - storing, stored + storing
        if computed < len(computes):
            c, error = computes[computed], errors[computed]
            due = c.after_computes <= computed and c.after_loads <= loaded and c.after_stores <= stored
            if error == _COMMAND or (error and due):
                return int(error)
            if due:
                if not _compute(c, array, sram, planes[beats[computed] :], scratch):
                    return _SRAM
                computed += 1
        if computed + loaded + stored == before:
            return _DEADLOCK
    return 0


@inner
def _transfer(t: Any, storing: int, network: Bytes, arena: Bytes, sram: Bytes) -> None:
    for number in range(t.runs):
        offset, inside = t.offset + number * t.offset_step, sram[t.address + number * t.address_step :]
        constant, variable = network[offset:], arena[offset:]
        if storing:
            for i in range(t.run):
                variable[i] = inside[i]
        elif t.region == _ARENA:
            for i in range(t.run):
                inside[i] = variable[i]
        else:
            for i in range(t.run):
                inside[i] = constant[i]


@inner
def _compute(c: Any, array: Array, sram: Bytes, planes: Bytes, scratch: Scratch) -> bool:
    filters, fan_in, skip = c.filters, c.fan_in, c.skip if array.skips else 0
    across = c.opcode == _DEPTHWISE or c.opcode == _MAXIMUM
    span = array.taps if across else array.beat
    passes, width = -(-fan_in // span), filters if across else 1
    if c.opcode != _MAXIMUM:
        _read_constants(c, array, sram, scratch)
    for first in range(0, c.pixels, c.tile):
        count = min(c.tile, c.pixels - first)
        for p in range(count):
            window = scratch.inputs[0 if across else p * fan_in :]
            if not _gather(c, first + p, filters if across else c.run, fan_in * width, skip, sram, window):
                return False
            if c.opcode == _MAXIMUM:
                if not _write_maximum(c, first + p, window, sram):
                    return False
                continue
            for step in range(passes):
                used = _planes(window[step * span * width : min(fan_in, (step + 1) * span) * width], skip)
                for digit in range(c.digits):
                    planes[first * c.digits * passes + (digit * passes + step) * count + p] = used
            if across:
                _accumulate(c, array.groups, p, 1, scratch)
                if c.end and not _write_results(c, array, first, p, window, sram, scratch):
                    return False
        if not across:
            _accumulate(c, array.groups, count - count, count, scratch)
            for p in range(count if c.end else 0):
                if not _write_results(c, array, first, p, scratch.inputs[p * fan_in :], sram, scratch):
                    return False
    return True


@inner
def _read_constants(c: Any, array: Array, sram: Bytes, scratch: Scratch) -> None:
    groups, filters, fan_in, vectors = array.groups, c.filters, c.fan_in, scratch.vectors
    filter_step, element_step = (1, filters) if c.opcode == _DEPTHWISE else (fan_in, 1)
    for digit in range(c.digits):
        rows = sram[c.weights + digit * (BIAS_ROWS + fan_in) * groups :]
        for f in range(filters):
            vectors[_BIASES + digit, f] = _column(rows, f, groups)
        for e in range(fan_in):
            row, weights = (
                rows[(BIAS_ROWS + e) * groups :],
                scratch.weights[digit * groups * fan_in + e * element_step :],
            )
            for f in range(filters):
                size, negative = row[f] & 127, row[f] >> 7
                value = size - negative * (2 * size if array.sign_magnitude else 128)
                weights[np.uint64(f * filter_step)] = value
    if c.end and not c.raw:
        for f in range(filters):
            vectors[_MULTIPLIERS, f] = _column(sram[c.scales :], f, groups) & (1 << 30) - 1
            vectors[_SHIFTS, f] = sram[c.scales + 4 * groups + f] & 63


@inner
def _column(rows: Bytes, f: int, groups: int) -> int:
    """Filter f's bytes in four rows, lowest first."""
    value = 0
    for byte in range(4):
        value += _i64(rows[byte * groups + f]) << 8 * byte
    return value


@inner
def _round_ring(offset: int, ring: int) -> int:
    return offset % ring if 0 < ring <= offset else offset


@inner
def _gather(c: Any, pixel: int, run: int, size: int, skip: int, sram: Bytes, window: Shorts) -> bool:
    """`size` inputs, as numbers, from taps of `run` bytes."""
    r, column = divmod(pixel, c.columns)
    half = _i16(128 * c.is_signed)
    invert, keep = _i16(128 * c.flip ^ half), _i16(256 - (1 << skip))
    padding = _i16(((c.pad ^ invert) & keep) - half)
    kx = ky = 0
    for done in range(0, size, run):
        length, tap = min(run, size - done), window[done:]
        x, y = c.x + column * c.source_pixel_step + kx * c.tap_step, c.y + r * c.y_step + ky * c.tap_y_step
        start, stop = max(0, -x), min(length, c.row_bytes - x) if 0 <= y < c.height else 0
        if start or stop < length:
            for i in range(length):
                tap[i] = padding
        if start < stop:
            row = _round_ring(c.source_row + r * c.source_row_step + ky * c.tap_row_step, c.source_ring)
            address = c.source_base + row + x
            if address + stop > len(sram):
                return False
            source, target = sram[address + start :], tap[start:]
            for i in range(stop - start):
                target[i] = _i16(((source[i] ^ invert) & keep) - half)
        kx += 1
        if kx == c.taps:
            kx, ky = 0, ky + 1
    return True


@inner
def _planes(beat: Shorts, skip: int) -> int:
    """From the highest that the beat uses, down to plane `skip`."""
    ones, signs = _i16(0), _i16(0)
    for i in range(len(beat)):
        sign = _i16(beat[i] >> 15)
        ones, signs = _i16(ones | (beat[i] ^ sign)), _i16(signs | sign)
    used = 1 if signs else 0
    for plane in range(8):
        used += ones >> plane != 0
    return max(1, used - skip)


@inner
def _accumulate(c: Any, groups: int, first: int, count: int, scratch: Scratch) -> None:
    """The sums of `count` pixels of the tile, from number `first` on."""
    filters, fan_in = c.filters, c.fan_in
    for digit in range(c.digits):
        weights, biases = scratch.weights[digit * groups * fan_in :], scratch.vectors[_BIASES + digit]
        for p in range(first, first + count):
            sums = scratch.sums[p]
            if digit:
                for f in range(filters):
                    sums[f] = (sums[f] << DIGIT_BITS) + (biases[f] & (1 << DIGIT_BITS) - 1)
            elif c.begin:
                for f in range(filters):
                    sums[f] = biases[f]
        if c.opcode == _DEPTHWISE:
            sums = scratch.sums[first]
            for e in range(fan_in):
                x, w = scratch.inputs[e * filters :], weights[e * filters :]
                for f in range(filters):
                    sums[f] = _i32(sums[f] + _i32(x[f]) * _i32(w[f]))
        else:
            for f in range(0, filters, BLOCK):
                for p in range(0, count, 2):
                    _multiply(scratch.inputs[p * fan_in :], weights[f * fan_in :], fan_in, scratch.sums, p, f, count)


@inner
def _multiply(x: Shorts, w: Shorts, n: int, sums: Sums, p: int, f: int, count: int) -> None:
    """Two windows by four filters. Sums of filters that the command lacks are spoilt."""
    x1, w1, w2, w3 = x[n:], w[n:], w[2 * n :], w[3 * n :]
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = _i32(0)
    for i in range(n):
        a, b, v0, v1, v2, v3 = _i32(x[i]), _i32(x1[i]), _i32(w[i]), _i32(w1[i]), _i32(w2[i]), _i32(w3[i])
        a0, a1, a2, a3 = _i32(a0 + a * v0), _i32(a1 + a * v1), _i32(a2 + a * v2), _i32(a3 + a * v3)
        b0, b1, b2, b3 = _i32(b0 + b * v0), _i32(b1 + b * v1), _i32(b2 + b * v2), _i32(b3 + b * v3)
    for row, totals in enumerate(((a0, a1, a2, a3), (b0, b1, b2, b3))):
        if p + row < count:
            for k in range(BLOCK):
                sums[p + row, f + k] += totals[k]


@inner
def _is_pruned(c: Any, array: Array, f: int, total: int, window: Shorts, weights: Shorts) -> bool:
    """Whether an output whose whole sum is `total` leaves as 0, plane by plane through the last pass."""
    across, skip = c.opcode == _DEPTHWISE, c.skip if array.skips else 0
    span, width = (array.taps, c.filters) if across else (array.beat, 1)
    first = (c.fan_in - 1) // span * span
    beat = window[first * width : c.fan_in * width]
    x = beat[f if across else 0 :]
    w = weights[(c.digits - 1) * array.groups * c.fan_in + (first * width + f if across else f * c.fan_in + first) :]
    may_rise = array.rises and c.mode == SIGN
    planes = _planes(beat, skip)
    # The bound only falls from plane to plane, so the last test decides unless the output can leave upwards first.
    for plane in range(skip + (planes if may_rise else min(2, planes)) - 1, skip, -1):
        so_far, positive, negative = total, 0, 0
        for e in range(c.fan_in - first):
            weight = _i64(w[np.uint64(e * width)])
            so_far -= (x[np.uint64(e * width)] & (1 << plane) - 1) * weight
            positive, negative = positive + max(weight, 0), negative + min(weight, 0)
        if so_far + (positive << plane) < 1 << c.prune_level:
            return True
        if may_rise and so_far + (negative << plane) > 0:
            break
    return False


@inner
def _output_address(c: Any, pixel: int) -> int:
    r, column = divmod(pixel, c.columns)
    row = _round_ring(c.output_row + r * c.output_row_step, c.output_ring)
    return int(c.output_base + row + column * c.output_pixel_step)


@inner
def _write_maximum(c: Any, pixel: int, window: Shorts, sram: Bytes) -> bool:
    filters, output = c.filters, sram[_output_address(c, pixel) :]
    if filters > len(output):
        return False
    for e in range(1, c.fan_in):
        tap = window[e * filters :]
        for f in range(filters):
            window[f] = max(window[f], tap[f])
    for f in range(filters):
        output[f] = window[f] & 255
    return True


@inner
def _write_results(c: Any, array: Array, first: int, p: int, window: Shorts, sram: Bytes, scratch: Scratch) -> bool:
    """Of pixel p of the tile that starts at pixel `first`."""
    filters, output, sums = c.filters, sram[_output_address(c, first + p) :], scratch.sums[p]
    values, multipliers, shifts = scratch.vectors[_VALUES], scratch.vectors[_MULTIPLIERS], scratch.vectors[_SHIFTS]
    if filters * (4 if c.raw else 1) > len(output):
        return False
    least, most = 0 if c.mode in (RELU, SIGN) else -(1 << 31), 1 if c.mode == SIGN else 1 << 31
    for f in range(filters):
        values[f] = min(max(_i64(sums[f]), least), most)
    if array.prunes and c.exits and c.prune and least == 0:
        for f in range(filters):  # An exact exit changes no result, and no bound is under the whole sum.
            if 0 < sums[f] < 1 << c.prune_level and _is_pruned(c, array, f, _i64(sums[f]), window, scratch.weights):
                values[f] = 0
    if c.raw:
        for i in range(4 * filters):
            output[i] = values[i >> 2] >> 8 * (i & 3) & 255
        return True
    if c.combine:
        r, column = divmod(first + p, c.columns)
        row = _round_ring(c.second_row + r * c.second_row_step, c.second_ring)
        second, step = sram[c.second_base + row + column * c.second_pixel_step :], 1 - c.second_is_shared
        if (filters - 1) * step >= len(second):
            return False
        half, multiplies = 128 * c.second_is_signed, c.combine == _MULTIPLY
        zero, factor = half + c.second_zero_point, c.second_multiplier
        for f in range(filters):
            q, product = (_i64(second[np.uint64(f * step)]) ^ half) - zero, values[f] * multipliers[f]
            values[f] = product * q if multiplies else product + q * factor
    else:
        for f in range(filters):
            values[f] *= multipliers[f]
    zero_point, low, high = c.zero_point, c.low, c.high
    for f in range(filters):
        product, shift = values[f], shifts[f]
        dropped = (1 << shift) - 1
        rounded = (product + (dropped >> 1) + (product >> shift & dropped & 1)) >> shift
        output[f] = min(max(rounded + zero_point, low), high) & 255
    if c.lookup:
        table = sram[c.table :]
        for f in range(filters):
            output[f] = table[output[f]]
    return True
