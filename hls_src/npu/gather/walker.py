"""The loops of a compute command: tiles, digits, passes, pixels, taps and runs."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.select import choice
from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import add_up
from dexgen.hdl import (
    Bits,
    Net,
    Processes,
    Wiring,
    alias,
    bits,
    bundle_in,
    bundle_out,
    connect,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    unused,
    widened,
    wire,
)
from dexgen.npu.commands import SIZE_BITS
from dexgen.npu.fields import picked, signals_of
from dexgen.npu.gather.links import WALKED, steps
from dexgen.npu.gather.sliding import slider
from dexgen.npu.raster import Axis, Moves, cursor, raster, ring_sum
from dexgen.npu.shape import SLIDING_SIDE, Npu


@module("dexgen_npu_passes", flatten=True)
def _passes(npu: Npu) -> Processes:
    """Cuts a window into passes, and a pass into pieces: each as long as the run, the beat and the word allow.

    elements is the length of the piece at position. After the last pass comes the first again. If the next beat
    will_slide, it has only the taps of `columns` columns.
    """
    size_bits = npu.beat.bit_length()
    clk, start, step, pass_ends = port_in("clk"), port_in("start"), port_in("step"), port_in("pass_ends")
    convolves, fan_in, run_left = port_in("convolves"), port_in("fan_in", SIZE_BITS), port_in("run_left", SIZE_BITS)
    will_slide, columns = port_in("will_slide"), port_in("columns", 2)
    elements, position = port_out("elements", SIZE_BITS), port_out("position", size_bits)
    tap_ends, beat_ends, last_pass, one_pass = map(port_out, ("tap_ends", "beat_ends", "last_pass", "one_pass"))

    # A pass has `size` elements, of which `room` are still to come, and `later` follow it.
    size, room, new_size, new_room, new_position = (
        wire(name, size_bits) for name in ("size", "room", "new_size", "new_room", "new_position")
    )
    later, new_later, uncut, most = (wire(name, SIZE_BITS) for name in ("later", "new_later", "uncut", "most"))
    wide_room, taken = widened(room, SIZE_BITS), alias("taken", bits(elements)[:size_bits])
    moves, cuts, word, beat, taps = wire("moves"), wire("cuts"), npu.word_bytes, npu.beat, npu.taps
    for name, enable, d, q in (
        ("pass_state", cuts, bits(new_size) + new_later, bits(size) + later),
        ("beat_state", moves, bits(new_room) + new_position, bits(room) + position),
    ):
        instance(name, gated_register(len(d)), clk=clk, enable=enable, d=d, q=q)

    @always_comb
    def limit() -> None:
        most.next = beat if convolves else taps
        last_pass.next = later == 0
        uncut.next = fan_in if start or later == 0 else later
        moves.next = start or step
        cuts.next = start or (step and pass_ends)

    @always_comb
    def cut_pass() -> None:
        one_pass.next = fan_in <= most
        if uncut <= most:
            new_size.next = uncut[size_bits:]
            new_later.next = 0
        else:
            new_size.next = most[size_bits:]
            new_later.next = uncut - most

    @always_comb
    def cut_piece() -> None:
        tap_ends.next = run_left <= wide_room and run_left <= word
        beat_ends.next = wide_room <= run_left and wide_room <= word
        if wide_room > word and run_left > word:
            elements.next = word
        elif run_left < wide_room:
            elements.next = run_left
        else:
            elements.next = wide_room

    @always_comb
    def fill() -> None:
        new_position.next = 0
        if start or pass_ends:
            new_room.next = new_size
        elif beat_ends and will_slide:
            new_room.next = SLIDING_SIDE if columns == 1 else 2 * SLIDING_SIDE
        elif beat_ends:
            new_room.next = size
        else:
            new_room.next = room - taken
            new_position.next = position + taken

    return [limit, cut_pass, cut_piece, fill]


def _raised(name: str, signed: Wiring) -> Bits:
    """A signed field plus half its range, with a bit above it for `raster` to keep set."""
    sign = bits(signed)[-1]
    return join([bits(signed)[:-1], choice(name, sign, constant(1, 1), constant(0, 1)), constant(0, 1)])


def _if_slid(name: str, slides: Wiring, usual: Wiring, slid: Wiring) -> Net:
    width = max(len(usual), len(slid))
    return choice(name, slides, bits(usual).padded(width), bits(slid).padded(width))


@module("dexgen_npu_walker")
def walker(npu: Npu) -> Processes:
    """Gives a piece on every clock from the one after start, and moves on when advance is high.

    The command's fields must hold still from start until the final piece has been taken. A maximum is walked as a
    depthwise with tiles of one pixel, and has `last` only on its windows' last taps. A beat has a piece for each
    tap, except where `slider` lets it take 3 or 6 of them from the beat before.
    """
    clk, rst, start, advance = port_in("clk"), port_in("rst"), port_in("start"), port_in("advance")
    command = bundle_in("command", signals_of(npu, *WALKED))
    piece = bundle_out("piece", steps(npu))

    convolves, step, pass_ends, tile_ends, tile_done = map(
        wire, ("convolves", "step", "pass_ends", "tile_ends", "tile_done")
    )
    run, run_left, run_after, into_run = (wire(n, SIZE_BITS) for n in ("run", "run_left", "run_after", "into_run"))
    pixels_left, pixels_after = wire("pixels_left", SIZE_BITS), wire("pixels_after", SIZE_BITS)
    slot, digit = wire("slot", len(command.tile)), wire("digit", len(command.digits))
    ports = {"pass_ends": pass_ends, "convolves": convolves, "fan_in": command.fan_in, "run_left": run_left}
    cut = instance("passes", _passes(npu), clk=clk, start=start, step=step, **ports)
    elements, tap_ends, beat_ends, last_pass, one_pass = (
        cut[name] for name in ("elements", "tap_ends", "beat_ends", "last_pass", "one_pass")
    )
    drive(piece.count, choice("bytes", convolves, command.filters, bits(elements)[: len(piece.count)]))
    unused(bits(cut.position)[len(piece.position) :])

    # Each pixel of a pass goes back to the pass's first tap, and each pass to its tile's first pixel.
    tap_load, tap_start, tap_rewind, tap_mark = map(wire, ("tap_load", "tap_start", "tap_rewind", "tap_mark"))
    pixel_load, pixel_rewind, pixel_mark = map(wire, ("pixel_load", "pixel_rewind", "pixel_mark"))
    tap_moves = Moves(clk, tap_load, tap_start, tap_rewind, tap_mark)
    pixel_moves = Moves(clk, pixel_load, start, pixel_rewind, pixel_mark)
    ring = command.source_ring
    x = Axis(_raised("x_sign", command.x), command.source_pixel_step)
    y = Axis(_raised("y_sign", command.y), command.y_step)
    row = Axis(bits(command.source_row).padded(len(ring)), command.source_row_step)
    pixel = raster("pixel", pixel_moves, constant(1, 1), command.columns, x, row, ring, y)
    tap_x, tap_row, tap_y = (
        Axis(constant(0, len(axis.first)), command[name])
        for axis, name in ((x, "tap_step"), (row, "tap_row_step"), (y, "tap_y_step"))
    )
    beat_moves, continues, row_ends = wire("beat_moves"), wire("continues"), pixel.row_ends
    ports = picked(command, "depthwise", "fan_in", "taps", "tap_step") | {"pixel_step": command.source_pixel_step}
    ports |= {"beat_moves": beat_moves, "continues": continues, "slides": piece.slides, "turn": piece.turn}
    slide = instance("slider", slider(npu), clk=clk, start=start, nth=bits(cut.position)[:3], **ports)
    connect(slide.will_slide, cut.will_slide)
    connect(slide.columns, cut.columns)
    drive(piece.position, _if_slid("place", piece.slides, bits(cut.position)[: len(piece.position)], slide.position))
    taps = _if_slid("taps_read", piece.slides, command.taps, slide.columns)
    tap = raster("tap", tap_moves, tap_ends, taps, tap_x, tap_row, ring, tap_y)
    cursor("run_cursor", tap_moves, run_left, run, run_after)
    cursor("pixels_cursor", pixel_moves, pixels_left, command.pixels, pixels_after)

    x_bits, y_bits = len(piece.x), len(command.y) + 2
    x_terms = [pixel.x, constant(-(1 << len(command.x) - 1), x_bits), tap.x]
    x_terms.append(_if_slid("into_tap", piece.slides, into_run, slide.skipped))
    y_terms = [pixel.y, constant(-(1 << len(command.y) - 1), y_bits), tap.y]
    drive(piece.x, add_up("x_sum", x_terms, x_bits))
    drive(piece.row, ring_sum("row_sum", pixel.row, tap.row, ring))
    # Unsigned, a row above the image is beyond any height.
    image_y, height = alias("image_y", add_up("y_sum", y_terms, y_bits)), widened(command.height, y_bits)

    @always_comb
    def decode() -> None:
        convolves.next = not command.depthwise and not command.maximum
        run.next = 1 if command.depthwise or command.maximum else command.run
        step.next = piece.valid and advance
        piece.in_rows.next = image_y < height
        pixels_after.next = pixels_left - 1
        tile_done.next = last_pass and (digit == command.digits or command.maximum)
        tile_ends.next = (
            pixels_left == 1 or command.maximum or (slot == command.tile and not (one_pass and command.digits == 1))
        )

    @always_comb
    def follow() -> None:
        pass_ends.next = beat_ends and tile_ends
        into_run.next = run - run_left
        if tap_ends:
            run_after.next = run
        else:
            run_after.next = run_left - elements

    @always_comb
    def steer() -> None:
        beat_moves.next = step and beat_ends
        continues.next = not tile_ends and not row_ends
        tap_load.next = start or step
        tap_start.next = start or (pass_ends and last_pass)
        tap_rewind.next = beat_ends and not tile_ends
        tap_mark.next = start or (step and pass_ends)
        pixel_load.next = start or (step and beat_ends)
        pixel_rewind.next = tile_ends and not tile_done
        pixel_mark.next = start or (step and pass_ends and tile_done)
        piece.last.next = beat_ends and (last_pass or not command.maximum)
        piece.closing.next = pass_ends
        piece.final_piece.next = pass_ends and tile_done and pixels_left == 1

    @always(clk.posedge)
    def count() -> None:
        if start:
            piece.valid.next = True
            piece.first.next = True
            slot.next = 1
            digit.next = 1
        elif step:
            piece.valid.next = not piece.final_piece
            piece.first.next = False
            if pass_ends:
                slot.next = 1
                if tile_done:
                    digit.next = 1
                elif last_pass:
                    digit.next = digit + 1
            elif beat_ends:
                slot.next = slot + 1
        if rst:
            piece.valid.next = False

    return [decode, follow, steer, count]
