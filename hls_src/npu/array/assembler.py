"""The beat assembler: pieces gather in fill latches, and a whole beat moves on to active ones."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode
from dexgen.blocks.select import choice, masked
from dexgen.blocks.sliced import transposed
from dexgen.blocks.storage import gated_register, weight_row, write_latch
from dexgen.codes import PLANES
from dexgen.hdl import (
    Processes,
    alias,
    bits,
    bundle_in,
    bundle_out,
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
from dexgen.npu.array.links import beats, registered
from dexgen.npu.links import pieces
from dexgen.npu.shape import Npu


@module("npu_fill_{width}", flatten=True)
def _fill(width: int) -> Processes:
    """At the end of a clock with enable high q is d, and it stays so. enable must settle before clk falls."""
    ports, q = {"clk": port_in("clk"), "enable": port_in("enable"), "d": port_in("d", width)}, port_out("q", width)
    if target() == "fpga":
        drive(q, choice("bypass", ports["enable"], instance("held", gated_register(width), **ports).q, ports["d"]))
    else:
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


@module("npu_leading_plane_detector_{count}")
def _detector(count: int, position_bits: int) -> Processes:
    """Over a beat's pieces up to the one taken now: the bits in which an input differs from its sign, and any sign."""
    clk, take, position = port_in("clk"), port_in("take"), port_in("position", position_bits)
    data, found = words(port_in("data", PLANES * count), count), port_out("found", PLANES + 1)
    signs, negative = masked("signs", port_in("is_signed"), data[-1]), wire("negative")
    used = (instance(f"plane_{j}", _plane_in_use(count), plane=plane, signs=signs).used for j, plane in enumerate(data))
    own = alias("own", join(used) + negative)
    earlier = instance("earlier", gated_register(len(found)), clk=clk, enable=take, d=found).q

    @always_comb
    def any_sign() -> None:
        negative.next = signs != 0

    @always_comb
    def merge() -> None:
        if not take:
            found.next = earlier
        elif position == 0:
            found.next = own
        else:
            found.next = earlier | own

    return [any_sign, merge]


@module("npu_beat_assembler")
def assembler(npu: Npu) -> Processes:
    """word_k is tap k of every group, or a convolution's inputs from k * groups on. Bit j of byte i: j * groups + i.

    A piece is taken on every clock, unless a whole beat waits in the fill latches. A beat becomes active on the edge
    that takes its last piece, or if another is active, on the edge that takes that one. Lanes past its last piece are
    stale. The valid, depthwise and position of a piece must settle before clk falls.
    """
    clk, rst = port_in("clk"), port_in("rst")
    piece, beat = bundle_in("pieces", pieces(npu)), bundle_out("beat", beats(npu))
    take, take_tap, take_run = wire("take"), wire("take_tap"), wire("take_run")
    full, whole, moving, groups = wire("full"), wire("whole"), wire("moving"), npu.groups
    sliced, shared_words = alias("sliced", transposed(piece.data, PLANES)), -(-npu.beat // groups)
    unused(piece.count)

    marks = bits(piece.depthwise) + piece.closing + piece.is_signed
    depthwise, closing, is_signed = bits(instance("marks", _fill(len(marks)), clk=clk, enable=take, d=marks).q)
    found = {"negative": is_signed}
    if npu.serial:
        ports = {"take": take, "position": piece.position, "data": sliced, "is_signed": piece.is_signed}
        detected = bits(instance("detector", _detector(groups, len(piece.position)), clk=clk, **ports).found)
        found = {"planes": detected[:-1], "negative": detected[-1]}
        unused(is_signed)
    for name, held in vars(registered("active", clk, moving, {**found, "closing": closing})).items():
        drive(beat[name], held)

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
