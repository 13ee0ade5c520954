"""Lanes and adder trees with registers inside, for FPGAs, where a clock holds about two carry chains.

Each block has the same latency on both targets. Only the place of its registers differs.
"""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import always, always_comb

from dexgen.blocks.lanes import WEIGHT_BITS, lane_selectors
from dexgen.blocks.storage import gated_register, no_clock_gate
from dexgen.blocks.tree import add_columns, columns_of, tree_name
from dexgen.hdl import (
    Bits,
    Net,
    Processes,
    Wiring,
    alias,
    bits,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    target,
    unused,
    wire,
)

NEUTRAL_WORD = 1 << WEIGHT_BITS - 1


@module("dexgen_chosen_word_{width}_or_{neutral}", flatten=True)
def chosen_word(width: int, neutral: int) -> Processes:
    """On every rising edge of clk, q takes d if chosen is high and the constant in the module's name if not.

    On an FPGA the choice takes no LUTs: it is the flip-flops' synchronous set and reset.
    """
    clk, chosen, d, q = port_in("clk"), port_in("chosen"), port_in("d", width), port_out("q", width)

    @always(clk.posedge)
    def choose() -> None:
        if chosen:
            q.next = d
        else:
            q.next = neutral

    return [choose]


@module("dexgen_staged_lanes_{lanes}", flatten=True)
def staged_lanes(lanes: int) -> Processes:
    """In the clock after one with load high, lane i emits offsets[i] if plane[i] was high, and 128 if not.

    offsets (128 + w) and words hold bit j of lane i at position j * lanes + i. offsets must not change on a
    clock with load high. An ASIC registers the plane, and an FPGA the words.
    """
    clk, load, plane = port_in("clk"), port_in("load"), port_in("plane", lanes)
    offsets, words = port_in("offsets", WEIGHT_BITS * lanes), port_out("words", WEIGHT_BITS * lanes)

    if target() == "fpga":
        lane = chosen_word(WEIGHT_BITS, NEUTRAL_WORD)
        held = [
            instance(f"lane_{i}", lane, clk=clk, chosen=bits(plane)[i], d=bits(offsets)[i::lanes]).q
            for i in range(lanes)
        ]
        drive(words, join(columns_of(held)))
        unused(load)
        no_clock_gate()
        return []

    top_bits, signs = alias("top_bits", bits(offsets)[-lanes:]), wire("signs", lanes)
    held_plane = instance("input_stage", gated_register(lanes), clk=clk, enable=load, d=plane).q
    instance("selectors", lane_selectors(lanes), plane=held_plane, weights=bits(offsets)[:-lanes] + signs, words=words)

    @always_comb
    def remove_offset() -> None:
        signs.next = ~top_bits

    return [remove_offset]


def staged_sum(name: str, columns: Sequence[Wiring], width: int, clk: Wiring, enables: Wiring) -> Net:
    """As `add_columns`, with a rank of registers for each bit of `enables`."""
    inputs = {f"column_{j}": column for j, column in enumerate(columns) if len(column)}
    tree = staged_tree(tuple(map(len, columns)), width, len(enables))
    return instance(name, tree, clk=clk, enables=enables, **inputs).total


@module(lambda heights, width, ranks: f"{tree_name(heights, width)}_in_{ranks}", flatten=True)
def staged_tree(heights: tuple[int, ...], width: int, ranks: int) -> Processes:
    """An adder tree with ranks of registers, of which rank i loads on a rising edge with enables[i] high.

    An FPGA has the ranks spread evenly between the levels of the tree. An ASIC, whose tree of full adders
    is fast enough whole, has them after it, where they are narrow.
    """
    clk, enables = port_in("clk"), bits(port_in("enables", ranks))
    heap = [bits(port_in(f"column_{j}", height)) if height else Bits() for j, height in enumerate(heights)]
    total = port_out("total", width)

    if target() != "fpga":
        held = add_columns("tree", heap, width)
        for rank, enable in enumerate(enables):
            held = instance(f"rank_{rank}", gated_register(width), clk=clk, enable=enable, d=held).q
        drive(total, held)
        return []

    for rank, enable in enumerate(enables):
        height = max(map(len, heap))
        rows = 2 ** -(-(height - 1).bit_length() // (ranks + 1 - rank))
        sums = [
            _bundle_sum(f"tree_{rank}_{first // rows}", [column[first : first + rows] for column in heap], width)
            for first in range(0, height, rows)
        ]
        words = [wire(f"rank_{rank}_{i}", len(word)) for i, word in enumerate(sums)]
        instance(f"rank_{rank}", gated_register(len(join(sums))), clk=clk, enable=enable, d=join(sums), q=join(words))
        heap = columns_of(words)
    drive(total, add_columns("last", heap, width))
    return []


def _bundle_sum(name: str, columns: Sequence[Bits], width: int) -> Net:
    """The sum of a few rows, no wider than it needs to be."""
    most = sum(len(column) << j for j, column in enumerate(columns))
    return add_columns(name, columns, min(width, most.bit_length()))
