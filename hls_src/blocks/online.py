"""Online addition: signed digits in, most significant first, and the digits of their sum out.

A digit is p + n - 1, so 11 is +1, 00 is -1, and 01 and 10 are both 0 (the inverted encoding of negabits).
A number is a run of digits, one on each clock with step high. Its timing is three bits: step, first and last.
"""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.adders import full_adders
from dexgen.blocks.storage import gated_register
from dexgen.hdl import Bits, Processes, bits, constant, drive, instance, join, module, port_in, port_out, wire

ZERO_DIGIT = constant(0b10, 2)
"""(p, n) = (0, 1), as the two bits of a digit are wired: p is bit 0."""


@module("dexgen_online_adder", flatten=True)
def online_adder() -> Processes:
    """total = a + b with online delay 2. The sum has one more leading digit than a and b, which end in a 0.

    Its first digit is on total in the clock after the second step, and its last two clocks after the last
    step, whether or not the next number has begun. Nothing needs a reset: a first step starts afresh.
    """
    clk, step, first = port_in("clk"), port_in("step"), port_in("first")
    a, b, total = bits(port_in("a", 2)), bits(port_in("b", 2)), port_out("total", 2)
    g, y, t, t_next = wire("g"), wire("y"), wire("t"), wire("t_next")
    upper = instance("upper", full_adders(1), a=a[0], b=a[1], c=b[0])
    h = upper.carry
    lower = instance("lower", full_adders(1), a=g, b=y, c=h)
    rest, digit = lower.sum, wire("digit", 2)
    drive(digit, bits(t) + lower.carry)
    following = bits(upper.sum) + b[1] + t_next
    instance("state", gated_register(3), clk=clk, enable=step, d=following, q=bits(g) + y + t)

    @always_comb
    def start() -> None:
        # After a 0, g equals y: the carry, which is the last digit's n, does not depend on h, and the sum is h.
        t_next.next = h if first else rest

    @always(clk.posedge)
    def emit() -> None:
        total.next = digit

    return [start, emit]


@module("dexgen_online_timing", flatten=True)
def online_timing() -> Processes:
    """The timing of an online adder's total, from that of its operands: as many steps, each one digit later."""
    clk, rst = port_in("clk"), port_in("rst")
    step, first, last = port_in("step"), port_in("first"), port_in("last")
    step_out, first_out, last_out = port_out("step_out"), port_out("first_out"), port_out("last_out")
    begun, ended = wire("begun"), wire("ended")

    @always(clk.posedge)
    def advance() -> None:
        begun.next = first or (begun and not step)
        ended.next = last
        step_out.next = (step and not first) or ended
        first_out.next = step and begun
        last_out.next = ended
        if rst:
            begun.next = False
            ended.next = False
            step_out.next = False
            first_out.next = False
            last_out.next = False

    return [advance]


@module("dexgen_online_tree_{count}")
def online_tree(count: int) -> Processes:
    """total is the sum of the numbers on digits, two bits each. They end in one 0 for each level of the tree.

    timing and total_timing are step (bit 0), first and last. An odd operand is added to zero, which delays it.
    """
    clk, rst, timing = port_in("clk"), port_in("rst"), bits(port_in("timing", 3))
    digits = bits(port_in("digits", 2 * count))
    operands: list[Bits] = [digits[2 * i : 2 * i + 2] for i in range(count)]
    for level in range((count - 1).bit_length()):
        marks = {"clk": clk, "step": timing[0], "first": timing[1]}
        operands = [
            bits(instance(f"level_{level}_adder_{i}", online_adder(), **marks, a=a, b=b).total)
            for i, (a, b) in enumerate(zip(operands[::2], [*operands[1::2], ZERO_DIGIT], strict=False))
        ]
        later = instance(f"level_{level}_timing", online_timing(), rst=rst, **marks, last=timing[2])
        timing = join([later.step_out, later.first_out, later.last_out])
    drive(bits(port_out("total", 2)) + port_out("total_timing", 3), operands[0] + timing)
    return []
