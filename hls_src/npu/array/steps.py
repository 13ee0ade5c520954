"""From the sums of a group's trees to what its accumulator adds.

Let D be a plane's dot product with the weights, and P the sum of the positive weights. A tree gives D + 128 * lanes in
two's complement, and P - D in sign-magnitude.

With exits, an accumulator holds the upper bound s + 2**r * P after each plane r but a beat's last, and the sum s after
that. So a plane adds 2**r times D + P if it is the first, D - P in the middle, D - 2 * P if it is the last, and D if
it is the only one; with -D on a sign plane. Each of these is plus or minus (the tree, plus or minus P times 0, 1 or 2).
In a pass that tests no exit every plane adds D, so that the multiple of P holds still.
"""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.lanes import WEIGHT_BITS
from dexgen.blocks.select import choice, complement_if, masked, one_of
from dexgen.blocks.tree import add_columns, add_up, columns_of
from dexgen.codes import MAX_WEIGHT, MULTIPLIERS, PLANES, PRODUCT_BITS, SIGN_MAGNITUDE
from dexgen.hdl import (
    Bits,
    Bundle,
    Processes,
    Wiring,
    bits,
    bundle_out,
    constant,
    drive,
    instance,
    module,
    port_in,
    port_out,
    unused,
    words,
)
from dexgen.npu.array.links import step_marks
from dexgen.npu.array.shape import STEP_BITS, has_exits, tree_bits, weight_sum_bits
from dexgen.npu.shape import ACCUMULATOR_BITS, Npu

_ADDER_BITS = 11
_NEUTRAL = 1 << WEIGHT_BITS - 1


@module("npu_step_rules", flatten=True)
def step_rules(npu: Npu) -> Processes:
    """A step's marks, from its place in its beat. negative is the beat's."""
    first, last, negative, step = port_in("first"), port_in("last"), port_in("negative"), port_in("step", STEP_BITS)
    marks = bundle_out("marks", step_marks(npu))
    if not npu.serial:
        drive(bits(marks.first) + marks.is_signed, bits(first) + negative)
        unused(last, step)
        return []
    drive(marks.plane, step)

    @always_comb
    def by_sign() -> None:
        marks.once.next = last
        marks.twice.next = first and not last and not negative
        marks.lessens.next = first and (last or not negative)
        marks.subtracts.next = not (first and negative)

    @always_comb
    def by_offset() -> None:
        marks.once.next = not last
        marks.twice.next = last and not first
        marks.lessens.next = negative or not first
        marks.subtracts.next = first and negative

    return [by_sign if npu.coding == SIGN_MAGNITUDE else by_offset]


@module("npu_shift_up_{width}", flatten=True)
def shift_up(width: int) -> Processes:
    """shifted = word << places, in as many bits."""
    word, places, shifted = port_in("word", width), port_in("places", STEP_BITS), port_out("shifted", width)

    @always_comb
    def shift() -> None:
        shifted.next = word << places

    return [shift]


def add_with_carry(name: str, a: Wiring, b: Wiring, carry: Wiring) -> Bits:
    """Place adders for `a + b + carry`, as wide as they are. A few short ones in a chain are smaller than one."""
    total = Bits()
    for i, (x, y) in enumerate(zip(words(a, _ADDER_BITS), words(b, _ADDER_BITS), strict=True)):
        is_top = len(total) + len(x) == len(a)
        part = bits(add_columns(f"{name}_{i}", columns_of([bits(carry) + x, bits(carry) + y]), len(x) + 2 - is_top))
        total, carry = total + part[1 : len(x) + 1], part[-1]
        unused(part[0])
    return total


def _flipped(name: str, flip: Wiring, word: Wiring) -> Bits:
    return bits(instance(name, complement_if(len(word)), flip=flip, word=word).result)


def plane_sum(npu: Npu, marks: Bundle, tree: Bits, positive: Bits) -> Bits:
    """Place the sum of the tree and its multiple of P, in two's complement."""
    width = weight_sum_bits(npu) + 2
    total = tree.padded(width)
    if npu.coding != SIGN_MAGNITUDE:
        total = add_up("centred", [total, constant(-_NEUTRAL * npu.lanes, width)], width)
    if has_exits(npu):
        multiple = bits(one_of("multiple", bits(marks.once) + marks.twice, [positive, constant(0, 1) + positive]))
        total = add_with_carry("bound", total, _flipped("less", marks.lessens, multiple.padded(width)), marks.lessens)
    else:
        unused(marks.once, marks.twice, marks.lessens)
        if positive:
            total = add_with_carry("bound", total, _flipped("less", 1, positive.padded(width)), constant(1, 1))
    return total


def serial_step(marks: Bundle, total: Bits) -> tuple[Bits, Bits]:
    """Place the sign and the weight of a `plane_sum`. Returns a word and a carry, which the accumulator adds."""
    # The places below a complemented word fill with ones, which the carry then ripples through.
    spare, subtracts, width = PLANES - 1, bits(marks.subtracts), len(total)
    word = subtracts * spare + _flipped("negation", subtracts, total).sign_extended(width + spare)
    shifted = bits(instance("weigh", shift_up(len(word)), word=word, places=marks.plane).shifted)
    unused(shifted[:spare])
    return shifted[spare:].sign_extended(ACCUMULATOR_BITS), subtracts


def parallel_step(npu: Npu, marks: Bundle, trees: Bits, positive: Bits) -> tuple[Bits, Bits]:
    """Place the logic of a bank. Returns a word and a carry, which the accumulator adds.

    The planes weigh 255 together, or -1 if the top one is a sign, and so does the constant in their trees. That of
    sign-magnitude is taken for all banks at the first.
    """
    width, top = (MAX_WEIGHT * 2**PLANES * npu.beat).bit_length() + 1, PLANES - 1
    if npu.coding == MULTIPLIERS:
        unused(marks.first, marks.is_signed)
        total = add_up("centred", [trees, constant(-npu.lanes << PRODUCT_BITS - 1, width)], width)
        return total.sign_extended(ACCUMULATOR_BITS), constant(0, 1)

    low, high = trees[: tree_bits(npu)[0]], trees[tree_bits(npu)[0] :]
    signed = _flipped("sign_plane", marks.is_signed, high.padded(width - top))
    terms = [low, constant(0, top) + signed, constant(0, top) + marks.is_signed]
    if npu.coding == SIGN_MAGNITUDE:
        once = masked("once", marks.first, positive)
        whole = bits(masked("whole", _flipped("is_unsigned", 1, marks.is_signed), once)).padded(width - PLANES)
        terms += [bits(once), constant(0, PLANES) + _flipped("less", 1, whole), constant(1 << PLANES, PLANES + 1)]
    else:
        unused(marks.first)
        offsets = (constant(weight * _NEUTRAL * npu.lanes, width) for weight in (1 - 2**PLANES, 1))
        terms.append(bits(choice("offset", marks.is_signed, *offsets)))
    subtracts = constant(npu.coding == SIGN_MAGNITUDE, 1)
    total = _flipped("negation", subtracts, add_columns("planes", columns_of(terms), width))
    return total.sign_extended(ACCUMULATOR_BITS), subtracts
