"""Each group's accumulator, and the tile that keeps sums from pass to pass."""

from __future__ import annotations

from dexgen.blocks.gating import branch, latch_rows
from dexgen.blocks.select import masked, one_of, one_of_many
from dexgen.blocks.storage import gated_register, write_latch
from dexgen.hdl import Bits, Processes, bits, bundle_in, drive, instance, join, module, port_in, port_out, wire
from dexgen.npu.array.exits import fall_test, rise_test
from dexgen.npu.array.links import origins, step_marks
from dexgen.npu.array.shape import STEP_BITS, has_exits, has_policy, probes, tree_bits, weight_sum_bits, weight_sums
from dexgen.npu.array.steps import add_with_carry, parallel_step, plane_sum, serial_step
from dexgen.npu.shape import ACCUMULATOR_BITS, DIGIT_BITS, Npu


@module("npu_accumulator")
def accumulator(npu: Npu) -> Processes:
    """One group, from its trees on. Their total is registered with load high, and is added to its origin with add high.

    value is the accumulator, which falls and rises test. Where the lanes give the sums of the weights, probed_positive
    has its sum on a plane of zeros, and probed_magnitude on a last plane of ones.
    """
    clk, width = port_in("clk"), ACCUMULATOR_BITS
    marks, origin = bundle_in("marks", step_marks(npu), prefix=""), bundle_in("origin", origins())
    total = port_in("total", sum(tree_bits(npu)))
    trees = bits(instance("product", gated_register(len(total)), clk=clk, enable=port_in("load"), d=total).q)
    known = {kind: bits(port_in(kind, weight_sum_bits(npu))) for kind in weight_sums(npu)}

    if npu.serial:
        plane = plane_sum(npu, marks, trees, known.get("positive", Bits()))
        addend, carry = serial_step(marks, plane)
        for kind in weight_sums(npu) if probes(npu) else ():
            drive(port_out(f"probed_{kind}", len(trees)), trees if kind == "positive" else plane[: len(trees)])
    else:
        addend, carry = parallel_step(npu, marks, trees, known.get("positive", Bits()))
    value, bias, stored = port_out("value", width), bits(port_in("bias", width)), bits(port_in("stored", width))
    shifted = bias[:DIGIT_BITS] + stored[:-DIGIT_BITS]
    earlier = one_of("earlier", join(origin.fields.values()), [value, bias, stored, shifted])
    following = add_with_carry("accumulate", earlier, addend, carry)
    instance("sum", gated_register(width), clk=clk, enable=port_in("add"), d=following, q=value)

    if has_exits(npu):
        instance("fall", fall_test(), bound=value, large_bits=port_in("large_bits", width - 1), falls=port_out("falls"))
    if has_policy(npu, "sign"):
        ports = {"enable": port_in("may_rise"), "plane": port_in("tested_plane", STEP_BITS), "rises": port_out("rises")}
        instance("rise", rise_test(weight_sum_bits(npu)), bound=value, magnitude=known["magnitude"], **ports)
    return []


@module("npu_tile")
def tile(slots: int, width: int) -> Processes:
    """A word of latches for each slot, and q is the one whose line in reads is high.

    staged is d at the end of a clock with stage high. The slot whose line in writes is high takes it, if used is.
    stores must be high with any of them: while it is low, the slots' inputs hold still.
    """
    clk, used, writes = port_in("clk"), port_in("used"), port_in("writes", slots)
    staged, for_slots = port_out("staged", width), wire("for_slots")
    d, q = bits(port_in("d", width)) + port_in("stores"), bits(staged) + for_slots
    instance("master", write_latch(len(d)), clk=clk, enable=port_in("stage"), d=d, q=q)
    lines = masked("enables", used, writes)
    rows = latch_rows("slot", branch("any_slot", clk, lines), lines, [masked("word", for_slots, staged)] * slots)
    drive(port_out("q", width), one_of_many("choice", port_in("reads", slots), rows))
    return []
