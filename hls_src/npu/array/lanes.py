"""Every group's lanes and adder trees. They are bit-sliced: a signal has one bit for each group."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.lanes import WEIGHT_BITS, multiplier, selectors
from dexgen.blocks.select import one_of_many
from dexgen.blocks.sliced import add_sliced_columns
from dexgen.blocks.tree import add_columns, columns_of
from dexgen.codes import MULTIPLIERS, SIGN_MAGNITUDE
from dexgen.hdl import (
    Bits,
    Processes,
    Wiring,
    alias,
    bits,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    wire,
    words,
)
from dexgen.npu.array.shape import STEPS, tap_lanes, tree_bits, tree_planes
from dexgen.npu.shape import Npu


@module(lambda groups, coding, has_tap: f"npu_{'tap_' * has_tap}lane")
def _lane(groups: int, coding: str, has_tap: bool) -> Processes:
    """One plane of one lane, in every group: shared, or the group's own tap. In a group that is not on it holds still.

    words has a slice for each bit of what the lane adds. For multipliers it is the plane itself.
    """
    shared, on, x = port_in("shared"), port_in("on", groups), wire("x", groups)
    tap = port_in("tap", groups) if has_tap else alias("tap", constant(0, groups))

    @always_comb
    def mask() -> None:
        x.next = on if shared else tap & on

    if coding == MULTIPLIERS:
        drive(port_out("words", groups), x)
        return [mask]
    weights = port_in("weights", WEIGHT_BITS * groups)
    added = port_out("words", groups * (WEIGHT_BITS - (coding == SIGN_MAGNITUDE)))
    if has_tap or coding != SIGN_MAGNITUDE:
        instance("selectors", selectors(groups, coding), plane=x, inverted=weights, words=added)
        return [mask]

    # The bit for which a lane adds nothing. That puts the gate of `on` last, where it also serves as the buffer.
    plane, positive = wire("plane", groups), alias("positive", bits(weights)[-groups:])
    instance("selectors", selectors(groups, coding), plane=plane, inverted=weights, words=added)

    @always_comb
    def silence() -> None:
        plane.next = x | ~(on | positive)

    return [mask, silence]


@module("npu_multipliers")
def _multipliers(lanes: int, width: int) -> Processes:
    """One group's sum of whole products, each plus 2**15. x and weights have a byte for each lane."""
    pairs = zip(*(words(port_in(name, WEIGHT_BITS * lanes), WEIGHT_BITS) for name in ("x", "weights")), strict=True)
    is_signed = port_in("is_signed")
    products = [
        instance(f"lane_{i}", multiplier(), x=x, weight=weight, is_signed=is_signed).word
        for i, (x, weight) in enumerate(pairs)
    ]
    drive(port_out("total", width), add_columns("tree", columns_of(products), width))
    return []


@module("npu_lanes")
def lanes(npu: Npu) -> Processes:
    """total_g has the sums of group g's trees, lowest first. In parallel, bank b is the rows from b * lanes on."""
    groups, on, shared = npu.groups, port_in("on", npu.groups), bits(port_in("shared", npu.planes * npu.lanes))
    rows: list[Wiring] = [port_in(f"row_{i}", WEIGHT_BITS * groups) for i in range(npu.beat)]
    taps = [words(port_in(f"tap_{i}", npu.planes * groups), groups) for i in range(tap_lanes(npu))]
    if not npu.serial:
        lines = port_in("banks", STEPS)
        rows = [one_of_many(f"weights_{i}", lines, rows[i :: npu.lanes]) for i in range(npu.lanes)]

    def slices(lane: int, plane: int) -> list[Bits]:
        ports = {"shared": shared[plane * npu.lanes + lane], "on": on}
        if lane < len(taps):
            ports["tap"] = taps[lane][plane]
        if npu.coding != MULTIPLIERS:
            ports["weights"] = rows[lane]
        return words(instance(f"lane_{lane}_{plane}", _lane(groups, npu.coding, "tap" in ports), **ports).words, groups)

    totals = [port_out(f"total_{g}", sum(tree_bits(npu))) for g in range(groups)]
    if npu.coding == MULTIPLIERS:
        x = join(slices(lane, plane)[0] for lane in range(npu.lanes) for plane in range(npu.planes))
        group, is_signed = _multipliers(npu.lanes, len(totals[0])), port_in("is_signed")
        for g, total in enumerate(totals):
            instance(
                f"group_{g}", group, x=x[g::groups], weights=join(rows)[g::groups], is_signed=is_signed, total=total
            )
        return []

    sums = []
    for tree, (planes, width) in enumerate(zip(tree_planes(npu), tree_bits(npu), strict=True)):
        columns: list[list[Bits]] = [[] for _ in range(width)]
        for shift, plane in enumerate(planes):
            for lane in range(npu.lanes):
                for j, each in enumerate(slices(lane, plane), shift):
                    columns[j].append(each)
        sums.append(add_sliced_columns(f"tree_{tree}", columns, width))
    for total, *own in zip(totals, *sums, strict=True):
        drive(total, join(own))
    return []
