"""From a wide product to a byte: shift, round half to even, add a zero point, and clamp."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.pipeline import stage
from dexgen.blocks.select import choice
from dexgen.codes import LEVEL_BITS
from dexgen.hdl import (
    Processes,
    Signals,
    alias,
    bits,
    bundle_in,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    wire,
)

ROUNDING_STAGES = 2
LEVELS = Signals(zero_point=LEVEL_BITS, low=LEVEL_BITS, high=LEVEL_BITS)
_KEPT = LEVEL_BITS + 1  # A quotient beyond this many signed bits is clamped whatever the zero point.
_WIDE = _KEPT + 2


@module("dexgen_funnel_{width}_by_{places}", flatten=True)
def _funnel(width: int, places: int) -> Processes:
    """One rank of a right shifter, which keeps only the bits that later ranks can bring into the result.

    If it shifts, inexact says that a bit it dropped was set. If not, too_big says that one was not the sign.
    """
    wide, shifts, sign = port_in("wide", width + places), port_in("shifts"), port_in("sign")
    narrow, inexact, too_big = port_out("narrow", width), port_out("inexact"), port_out("too_big")
    below, above = alias("below", bits(wide)[:places]), alias("above", bits(wide)[width:])
    ones = alias("ones", constant(-1, places))
    drive(narrow, choice("shift", shifts, bits(wide)[:width], bits(wide)[places:]))

    @always_comb
    def judge() -> None:
        inexact.next = shifts and below != 0
        too_big.next = not shifts and ((sign and above != ones) or (not sign and above != 0))

    return [judge]


@module("dexgen_rounder_{width}_{shift_bits}")
def rounder(width: int, shift_bits: int) -> Processes:
    """result = clip(round(value / 2**shift) + zero_point, low, high), all signed, in two stages with their loads.

    upcoming is what result will be after the next load of the second stage.
    """
    clk, loads = port_in("clk"), bits(port_in("loads", ROUNDING_STAGES))
    value, shift = port_in("value", width), port_in("shift", shift_bits)
    zero_point, low, high = map(bits, bundle_in("levels", LEVELS, prefix="").fields.values())
    result, upcoming = port_out("result", 8), port_out("upcoming", 8)

    # Shifting twice the value leaves the half in bit 0.
    sign, reach = bits(value)[-1], _KEPT + 2**shift_bits - 1
    doubled = (constant(0, 1) + value).sign_extended(max(width + 1, reach + 1))
    rest, ranks = doubled[:reach], []
    for bit in reversed(range(shift_bits)):
        funnel = _funnel(len(rest) - 2**bit, 2**bit)
        ranks.append(instance(f"by_{2**bit}", funnel, wide=rest, shifts=bits(shift)[bit], sign=sign))
        rest = bits(ranks[-1].narrow)
    top, top_signs = alias("top", doubled[reach:]), alias("top_signs", sign * (len(doubled) - reach))
    lost, dropped = alias("lost", join(r.too_big for r in ranks)), alias("dropped", join(r.inexact for r in ranks))
    near, inexact = wire("near", _KEPT), wire("inexact")
    near_bits, near_signs = alias("near_bits", rest), alias("near_signs", sign * _KEPT)
    halves, sticky = stage("divided", clk, loads[0], halves=bits(near) + sign, sticky=inexact)

    floor, half = alias("floor_value", bits(halves)[1:].sign_extended(_WIDE)), alias("half", bits(halves)[0])
    odd, up, total = alias("odd", bits(halves)[1]), wire("up"), wire("total", _WIDE)
    carry, offset = alias("carry", bits(up).padded(_WIDE)), alias("offset", zero_point.sign_extended(_WIDE))
    least, most = alias("least", low.sign_extended(_WIDE)), alias("most", high.sign_extended(_WIDE))
    under, over = wire("under"), wire("over")
    drive(upcoming, choice("raise_to_low", under, choice("lower_to_high", over, bits(total)[:8], high[:8]), low[:8]))
    drive(result, *stage("rounded", clk, loads[1], rounded_byte=upcoming))

    @always_comb
    def saturate() -> None:
        inexact.next = dropped != 0
        if lost != 0 or top != top_signs:
            near.next = ~near_signs
        else:
            near.next = near_bits

    @always_comb
    def tip() -> None:
        up.next = half and (sticky or odd)

    @always_comb
    def add() -> None:
        total.next = floor + offset + carry

    @always_comb
    def compare() -> None:
        under.next = total.signed() < least.signed()
        over.next = total.signed() > most.signed()

    return [saturate, tip, add, compare]
