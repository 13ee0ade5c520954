"""A depthwise window of 3 by 3 taps shares columns with the one to its left, and the array still has those."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.select import choice
from dexgen.hdl import Processes, alias, constant, drive, module, port_in, port_out, widened, wire
from dexgen.npu.commands import SIZE_BITS
from dexgen.npu.shape import MOST_TAPS, SLIDING_SIDE, Npu


@module("dexgen_npu_slider", flatten=True)
def slider(npu: Npu) -> Processes:
    """A window slides if it lies one or two taps to the right of the last beat's. Then only its new columns are read.

    beat_moves is high as a beat's last piece is taken, with `continues` if the next is for the next pixel of its row.
    That one will_slide. While slides is high, each row of the window has `columns` taps to read, from `skipped` bytes
    on, and piece number `nth` of the beat goes to position. `links.pieces` says what turn is.
    """
    clk, start, beat_moves, continues = map(port_in, ("clk", "start", "beat_moves", "continues"))
    depthwise, fan_in, taps = port_in("depthwise"), port_in("fan_in", SIZE_BITS), port_in("taps", SIZE_BITS)
    pixel_step = widened(port_in("pixel_step", npu.address_bits), npu.address_bits + 1)
    tap_step, nth = port_in("tap_step", npu.address_bits), port_in("nth", 3)
    will_slide, slides, turn = port_out("will_slide"), port_out("slides"), port_out("turn", 2)
    columns, position = port_out("columns", 2), port_out("position", 4)
    one_tap, two_taps = widened(tap_step, len(pixel_step)), alias("two_taps", constant(0, 1) + tap_step)
    by_one, oldest, column, row = wire("by_one"), wire("oldest", 2), wire("column", 2), wire("row", 2)
    drive(port_out("skipped", len(two_taps)), choice("reused", by_one, one_tap, two_taps))
    wide_row, wide_column, two_rows = (
        widened(row, 4),
        widened(column, 4),
        alias("two_rows", (constant(0, 1) + row).padded(4)),
    )

    @always_comb
    def compare() -> None:
        by_one.next = pixel_step == one_tap
        columns.next = 1 if pixel_step == one_tap else 2
        will_slide.next = (
            continues
            and depthwise
            and fan_in == MOST_TAPS
            and taps == SLIDING_SIDE
            and (pixel_step == one_tap or pixel_step == two_taps)
        )

    @always_comb
    def replace() -> None:
        row.next = nth[2:] if by_one else nth[3:1]
        if by_one or not nth[0]:
            column.next = oldest
        elif oldest == 2:
            column.next = 0
        else:
            column.next = oldest + 1

    @always_comb
    def place() -> None:
        position.next = two_rows + wide_row + wide_column

    @always(clk.posedge)
    def move() -> None:
        if start or (beat_moves and not will_slide):
            slides.next = False
            turn.next = 0
        elif beat_moves:
            slides.next = True
            oldest.next = turn
            if by_one and turn == 2:
                turn.next = 0
            elif by_one:
                turn.next = turn + 1
            elif turn == 0:
                turn.next = 2
            else:
                turn.next = turn - 1

    return [compare, replace, place, move]
