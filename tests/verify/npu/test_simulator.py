"""The compiled simulator against the manual's formulas, written out one input at a time."""

from fractions import Fraction

import numpy as np
import pytest

from dexgen.npu.commands import COMPUTE, TRANSFER, Opcode, Program
from dexgen.npu.registers import Error
from dexgen.npu.shape import Npu
from dexgen.verify.npu.random_computes import random_computes
from dexgen.verify.npu.simulator import simulate, simulate_computes

SMALL = Npu(groups=8, lanes=20, tile=5, requantizers=2, sram_kib=16, bus=64)
PARALLEL = Npu(16, 2, 8, 3, 2, 32, 32, "twos-complement", ("skip",))


def signed(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def element(c, sram, pixel, e, f):
    r, column = divmod(pixel, c["columns"])
    t, b = divmod(e, c["run"]) if c["opcode"] == Opcode.CONVOLVE else (e, f)
    ky, kx = divmod(t, c["taps"])
    x = c["x"] + column * c["source_pixel_step"] + kx * c["tap_step"] + b
    y = c["y"] + r * c["y_step"] + ky * c["tap_y_step"]
    row = (c["source_row"] + r * c["source_row_step"] + ky * c["tap_row_step"]) % c["source_ring"]
    byte = sram[c["source_base"] + row + x] if 0 <= x < c["row_bytes"] and 0 <= y < c["height"] else c["pad"]
    byte = (byte ^ 128 * c["flip"]) >> c["skip"] << c["skip"]
    return signed(byte, 8) if c["is_signed"] else byte


def address(c, name, pixel):
    r, column = divmod(pixel, c["columns"])
    row = (c[f"{name}_row"] + r * c[f"{name}_row_step"]) % c[f"{name}_ring"]
    return c[f"{name}_base"] + row + column * c[f"{name}_pixel_step"]


def left_as(c, before, x, w, top):
    for plane in range(top, c["skip"], -1):
        s = before + int((x >> plane << plane) @ w)
        bound = s + (int(w[w > 0].sum()) << plane)
        if bound <= 0 or (c["prune"] and bound < 2 ** c["prune_level"]):
            return 0
        if c["mode"] == 2 and s + (int(w[w < 0].sum()) << plane) > 0:
            return 1
    return None


def result(c, npu, sram, pixel, f, v):
    scales = sram[c["scales"] + f :: npu.groups][:5]
    product = v * int.from_bytes(bytes(scales[:4]), "little")
    if c["combine"]:
        q = sram[address(c, "second", pixel) + (0 if c["second_is_shared"] else f)]
        q = (signed(q, 8) if c["second_is_signed"] else q) - c["second_zero_point"]
        assert c["combine"] == 1 or -256 <= v <= 255
        product = product + q * c["second_multiplier"] if c["combine"] == 1 else product * q
    byte = min(max(round(Fraction(product, 2 ** scales[4])) + c["zero_point"], c["low"]), c["high"]) & 255
    return sram[c["table"] + byte] if c["lookup"] else byte


def by_the_manual(computes, npu, sram):
    """The SRAM afterwards, each beat's planes, and how many outputs an exit changed."""
    sram, sums, beats, changed = bytearray(sram), {}, {}, 0
    for number, record in enumerate(computes):
        c = dict(zip(COMPUTE.spans, record.tolist(), strict=True))
        fan_in, span = c["fan_in"], npu.beat if c["opcode"] == Opcode.CONVOLVE else 9
        for pixel in range(c["pixels"]):
            x = np.array([[element(c, sram, pixel, e, f) for e in range(fan_in)] for f in range(c["filters"])])
            for f in range(c["filters"]):
                if c["opcode"] == Opcode.MAXIMUM:
                    sram[address(c, "output", pixel) + f] = x[f].max() & 255
                    continue
                for digit in range(c["digits"]):
                    rows = sram[c["weights"] + digit * (4 + fan_in) * npu.groups + f :: npu.groups][: 4 + fan_in]
                    bias, w = int.from_bytes(rows[:4], "little"), np.array(rows[4:], np.int64)
                    w = np.where(w < 128, w, 128 - w if npu.coding == "sign-magnitude" else w - 256)
                    s = s * 128 + (bias & 127) if digit else bias if c["begin"] else sums[pixel, f]  # noqa: F821
                    for first in range(0, fan_in, span):
                        beat, before = x[:, first : first + span], signed(s, 32)
                        planes = 1
                        while beat.max() >= 2 ** (planes - int(beat.min() < 0)) or beat.min() < -(2 ** (planes - 1)):
                            planes += 1
                        beats[number, pixel // c["tile"], digit, first, pixel] = max(1, planes - c["skip"])
                        s = signed(s + int(beat[f] @ w[first : first + span]), 32)
                sums[pixel, f] = s
                if not c["end"]:
                    continue
                v = (s, max(s, 0), int(s > 0))[c["mode"]]
                if c["exits"] and c["mode"] and npu.serial:
                    left = left_as(c, before, beat[f], w[first:], planes - 1)
                    changed += left not in (None, v)
                    v = v if left is None else left
                if c["raw"]:
                    start = address(c, "output", pixel) + 4 * f
                    sram[start : start + 4] = v.to_bytes(4, "little", signed=True)
                else:
                    sram[address(c, "output", pixel) + f] = result(c, npu, sram, pixel, f, v)
    return bytes(sram), [beats[key] for key in sorted(beats)], changed


@pytest.mark.parametrize(("npu", "seeds"), [(SMALL, 12), (PARALLEL, 3)])
def test_random_computes_follow_the_manual(npu, seeds):
    pruned, seen = 0, set()
    for seed in range(seeds):
        computes, sram, _ = random_computes(npu, seed, 12)
        assert (COMPUTE.decode(COMPUTE.encode(computes)) == computes).all()
        expected, planes, changed = by_the_manual(computes, npu, sram)
        run = simulate_computes(computes, npu, sram)
        assert (run.error, run.planes.tolist()) == (Error.NONE, planes)
        assert sram.tobytes() == expected
        pruned, seen = pruned + changed, seen | set(planes)
    assert seen == set(range(1, 9))
    assert (pruned > 0) == npu.serial


def copying(load=None, compute=None, store=None):
    """Two runs of three bytes go in, through a maximum of one tap, and out."""
    ones = dict.fromkeys(("columns", "fan_in", "run", "taps", "digits", "tile", "begin", "end", "pixels", "height"), 1)
    copy = {"opcode": 3, **ones, "filters": 6, "row_bytes": 6, "output_base": 100, "after_loads": 1}
    inward = {"opcode": 4, "offset": 1, "run": 3, "runs": 2, "offset_step": 5, "address_step": 3}
    outward = {"opcode": 5, "region": 1, "offset": 1, "address": 100, "run": 6, "runs": 1, "after_computes": 1}
    program = Program(
        COMPUTE.records([copy | (compute or {})]),
        TRANSFER.records([inward | (load or {})]),
        TRANSFER.records([outward | (store or {})]),
    )
    return simulate(program, SMALL, b"abcdefghi", b"........")


def test_transfers_move_runs():
    assert copying()[:2] == (b".bcdghi.", Error.NONE)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"load": {"opcode": 5}}, Error.COMMAND),
        ({"store": {"runs": 0}}, Error.COMMAND),
        ({"load": {"address": 1 << 14}}, Error.COMMAND),
        ({"compute": {"filters": 9}}, Error.COMMAND),
        ({"compute": {"begin": 0}}, Error.COMMAND),
        ({"compute": {"row_bytes": 1 << 15}}, Error.COMMAND),
        ({"load": {"offset": 2}}, Error.REGION),
        ({"store": {"offset": 3}}, Error.REGION),
        ({"store": {"region": 0}}, Error.REGION),
        ({"load": {"address": (1 << 14) - 5}}, Error.SRAM),
        ({"compute": {"source_base": (1 << 14) - 5}}, Error.SRAM),
        ({"compute": {"output_base": (1 << 14) - 5}}, Error.SRAM),
        ({"compute": {"opcode": 1, "weights": (1 << 14) - 32}}, Error.SRAM),
        ({"compute": {"opcode": 1, "weights": 4}}, Error.COMMAND),
        ({"load": {"after_stores": 1}}, Error.DEADLOCK),
        ({"compute": {"after_computes": 1}}, Error.DEADLOCK),
    ],
)
def test_errors(changes, error):
    assert copying(**changes).error == error
