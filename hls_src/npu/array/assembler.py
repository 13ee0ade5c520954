"""The beat assembler: pieces gather in fill latches, and a whole beat moves on to active ones."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode
from dexgen.blocks.pipeline import registered
from dexgen.blocks.select import choice, masked
from dexgen.blocks.sliced import transposed
from dexgen.blocks.storage import gated_register, no_clock_gate, weight_row, write_latch
from dexgen.codes import PLANES
from dexgen.hdl import (
    Bits,
    Processes,
    alias,
    bits,
    bundle_in,
    bundle_out,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    target,
    unused,
    wire,
    words,
)
from dexgen.npu.array.links import beats
from dexgen.npu.links import pieces
from dexgen.npu.shape import MOST_TAPS, SLIDING_SIDE, Npu


@module("npu_fill_{width}", flatten=True)
def _fill(width: int) -> Processes:
    """At the end of a clock with enable high q is d, and it stays so. enable must settle before clk falls."""
    ports, q = {"clk": port_in("clk"), "enable": port_in("enable"), "d": port_in("d", width)}, port_out("q", width)
    if target() == "fpga":
        drive(q, choice("bypass", ports["enable"], instance("held", gated_register(width), **ports).q, ports["d"]))
    else:
        no_clock_gate()
        instance("latch", write_latch(width), **ports, q=q)
    return []


@module("npu_plane_in_use_{count}", flatten=True)
def _plane_in_use(count: int) -> Processes:
    """Whether any input's bit in plane differs from its sign."""
    plane, signs, used = port_in("plane", count), port_in("signs", count), port_out("used")

    @always_comb
    def compare() -> None:
        used.next = plane != signs

    return [compare]


@module("npu_plane_record_{width}_{has_runs}", flatten=True)
def _record(width: int, has_runs: bool) -> Processes:
    """found is the OR of `own` over the pieces in one column of taps. The first column also has those of runs.

    taps has a line for each row. A beat's first piece clears it, or if the beat slides, only a piece in its top row.
    """
    clk, take, depthwise, slides, first = map(port_in, ("clk", "take", "depthwise", "slides", "first"))
    taps, own, found = port_in("taps", SLIDING_SIDE), port_in("own", width), port_out("found", width)
    earlier = instance("earlier", gated_register(width), clk=clk, enable=take, d=found).q
    runs, kept, added = alias("runs", constant(int(has_runs), 1)), wire("kept", width), wire("added", width)

    @always_comb
    def choose() -> None:
        kept.next = 0 if take and ((slides and taps[0]) or (not slides and first)) else earlier
        added.next = own if take and ((depthwise and taps != 0) or (not depthwise and runs)) else 0

    @always_comb
    def merge() -> None:
        found.next = kept | added

    return [choose, merge]


@module("npu_leading_plane_detector_{count}")
def _detector(count: int, position_bits: int) -> Processes:
    """Over a beat's pieces up to the one taken now: the bits in which an input differs from its sign, and any sign."""
    clk, take, position = port_in("clk"), port_in("take"), port_in("position", position_bits)
    data, found = words(port_in("data", PLANES * count), count), port_out("found", PLANES + 1)
    signs, negative = masked("signs", port_in("is_signed"), data[-1]), wire("negative")
    used = (instance(f"plane_{j}", _plane_in_use(count), plane=plane, signs=signs).used for j, plane in enumerate(data))
    own = alias("own", join(used) + negative)
    depthwise, slides, columns = port_in("depthwise"), port_in("slides"), Bits()

    # A window that slides keeps some columns of taps, so each column has its own record.
    taps = bits(decode("tap", position, MOST_TAPS))
    for c in range(SLIDING_SIDE):
        ports = {"first": taps[0], "taps": taps[c::SLIDING_SIDE], "slides": slides, "own": own}
        record = _record(len(found), c == 0)
        columns += instance(f"column_{c}", record, clk=clk, take=take, depthwise=depthwise, **ports).found
    left, middle, right = (alias(f"found_{c}", column) for c, column in enumerate(words(columns, len(found))))

    @always_comb
    def any_sign() -> None:
        negative.next = signs != 0

    @always_comb
    def merge() -> None:
        found.next = left | middle | right

    return [any_sign, merge]


@module("npu_beat_assembler")
def assembler(npu: Npu) -> Processes:
    """word_k is tap k of every group, or a convolution's inputs from k * groups on. Bit j of byte i: j * groups + i.

    A piece is taken on every clock, unless a whole beat waits in the fill latches. A beat becomes active on the edge
    that takes its last piece, or if another is active, on the edge that takes that one. Lanes past its last piece are
    stale. The valid, depthwise and position of a piece must settle before clk falls. turns has a line for each value
    of the active beat's `turn`.
    """
    clk, rst = port_in("clk"), port_in("rst")
    piece, beat = bundle_in("pieces", pieces(npu)), bundle_out("beat", beats(npu))
    take, take_tap, take_run = wire("take"), wire("take_tap"), wire("take_run")
    full, whole, moving, groups = wire("full"), wire("whole"), wire("moving"), npu.groups
    sliced, shared_words = alias("sliced", transposed(piece.data, PLANES)), -(-npu.beat // groups)
    unused(piece.count)

    marks = bits(piece.depthwise) + piece.closing + piece.is_signed + piece.turn
    depthwise, closing, is_signed, *turn = bits(instance("marks", _fill(len(marks)), clk=clk, enable=take, d=marks).q)
    found = {"negative": is_signed}
    if npu.serial:
        ports = {"take": take, "position": piece.position, "data": sliced, "is_signed": piece.is_signed}
        ports |= {"depthwise": piece.depthwise, "slides": piece.slides}
        detected = bits(instance("detector", _detector(groups, len(piece.position)), clk=clk, **ports).found)
        found = {"planes": detected[:-1], "negative": detected[-1]}
        unused(is_signed)
    else:
        unused(piece.slides)
    for name, held in vars(registered("active", clk, moving, {**found, "closing": closing})).items():
        drive(beat[name], held)
    turns = decode("turn_lines", join(turn), SLIDING_SIDE)
    instance(
        "active_turn", gated_register(len(turns)), clk=clk, enable=moving, d=turns, q=port_out("turns", len(turns))
    )

    # A piece of a run overwrites every lane from its own on, and later pieces put those right.
    taps = bits(masked("taps", take_tap, decode("tap", piece.position, npu.taps))).padded(max(npu.taps, shared_words))
    before, lanes = decode("earlier", piece.position, npu.beat, "below"), wire("lanes", shared_words * groups)
    passed = alias("passed", bits(before) + bits(before)[-1] * (len(lanes) - npu.beat))
    by_tap = alias("by_tap", join(line * groups for line in taps[:shared_words]))
    moving_taps = masked("moving_taps", moving, depthwise)
    for k, line in enumerate(taps):
        if k < shared_words:
            own = zip(words(lanes, groups)[k], words(piece.data, PLANES), strict=True)
            filled = [
                instance(f"fill_{k}_{i}", _fill(PLANES), clk=clk, enable=enable, d=byte).q
                for i, (enable, byte) in enumerate(own)
            ]
            fill, enable = transposed(join(filled), PLANES), moving
        else:
            fill, enable = instance(f"fill_{k}", _fill(len(sliced)), clk=clk, enable=line, d=sliced).q, moving_taps
        instance(
            f"active_{k}", weight_row(len(fill)), clk=clk, enable=enable, d=fill, q=port_out(f"word_{k}", len(fill))
        )
    if len(taps) == shared_words:
        unused(moving_taps, sliced)

    @always_comb
    def accept() -> None:
        piece.ready.next = not full
        take.next = piece.valid and not full
        take_tap.next = piece.valid and not full and piece.depthwise
        take_run.next = piece.valid and not full and not piece.depthwise
        whole.next = full or (piece.valid and piece.last)

    @always_comb
    def steer() -> None:
        lanes.next = ~passed if take_run else by_tap
        moving.next = whole and (beat.ready or not beat.valid)

    @always(clk.posedge)
    def move() -> None:
        full.next = whole and not moving and not rst
        beat.valid.next = (whole or (beat.valid and not beat.ready)) and not rst

    return [accept, steer, move]
