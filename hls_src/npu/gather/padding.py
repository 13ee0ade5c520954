"""Padding by the byte: which part of a piece is read, and what stands for the rest."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.decode import decode, span
from dexgen.blocks.select import masked
from dexgen.hdl import (
    Processes,
    alias,
    bits,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    widened,
    wire,
)
from dexgen.npu.gather.links import steps
from dexgen.npu.raster import address_sum
from dexgen.npu.shape import Npu


@module("dexgen_npu_clipper")
def clipper(npu: Npu) -> Processes:
    """Of count bytes from x on, the `length` that lie in the image: at address, and with `lead` bytes before them."""
    widths, count_bits = steps(npu).widths, npu.word_bytes.bit_length()
    x, row, in_rows, count = (port_in(name, widths[name]) for name in ("x", "row", "in_rows", "count"))
    base, row_bytes = port_in("base", npu.address_bits), port_in("row_bytes", npu.address_bits + 1)
    address, lead = port_out("address", npu.address_bits + 1), port_out("lead", count_bits)
    length, reads = port_out("length", count_bits), port_out("reads")

    before, room, stop = wire("bytes_before", len(x)), wire("room", len(x)), wire("stop", count_bits)
    wide_count, wide_row = widened(count, len(x)), widened(row_bytes, len(x))
    negative, past, positive = alias("negative", bits(x)[-1]), alias("past", bits(room)[-1]), wire("positive")
    drive(address, address_sum("first_byte", base, row, masked("within_row", positive, bits(x)[: len(row_bytes)])))

    @always_comb
    def measure() -> None:
        positive.next = not negative
        before.next = ~x + 1
        room.next = wide_row - x

    @always_comb
    def clip() -> None:
        if not negative:
            lead.next = 0
        elif before < wide_count:
            lead.next = before[count_bits:]
        else:
            lead.next = count
        if past or not in_rows:
            stop.next = 0
        elif room < wide_count:
            stop.next = room[count_bits:]
        else:
            stop.next = count

    @always_comb
    def subtract() -> None:
        reads.next = stop > lead
        if stop > lead:
            length.next = stop - lead
        else:
            length.next = 0

    return [measure, clip, subtract]


@module("dexgen_npu_byte_merge")
def _merge(word: int, skips: bool) -> Processes:
    """Each byte is data's where read, flipped and with only the bits kept; filler where padded; and otherwise zero."""
    data, merged = port_in("data", 8 * word), port_out("merged", 8 * word)
    read, padded = (
        alias(f"{name}_bits", join(line * 8 for line in bits(port_in(name, word)))) for name in ("read", "padded")
    )
    top = alias("top", (constant(0, 7) + port_in("flip")) * word)
    kept = alias("kept_bits", (bits(port_in("kept", 8)) if skips else constant(-1, 8)) * word)
    filler = alias("fillers", bits(port_in("filler", 8)) * word)

    @always_comb
    def merge() -> None:
        merged.next = ((data ^ top) & kept & read) | (filler & padded)

    return [merge]


@module("dexgen_npu_masks")
def masks(npu: Npu) -> Processes:
    """A piece is count bytes from lane on. Its `length` bytes from offset on come from data, and the others are pad.

    flip and skip then apply, and all other bytes are zero. Without valid, data does not get through.
    """
    word, place_bits = npu.word_bytes, (npu.word_bytes - 1).bit_length()
    valid, data, piece = port_in("valid"), port_in("data", 8 * word), port_out("piece", 8 * word)
    pad, flip, skips = port_in("pad", 8), port_in("flip"), "skip" in npu.policies
    skip = port_in("skip", 3) if skips else constant(0, 3)
    whole, read = (
        span(name, port_in(start, place_bits), port_in(count, place_bits + 1), word)
        for name, start, count in (("whole", "lane", "count"), ("in_image", "offset", "length"))
    )
    skipped, top = decode("skipped", skip, 8, "below"), alias("top", constant(0, 7) + flip)
    padded, kept, filler = wire("padded", word), wire("kept", 8), wire("filler", 8)
    lines = {"read": masked("arrived", valid, read), "padded": padded}
    if skips:
        lines["kept"] = kept
    instance("merge", _merge(word, skips), data=data, merged=piece, flip=flip, filler=filler, **lines)

    @always_comb
    def prepare() -> None:
        padded.next = whole & ~read
        kept.next = ~skipped

    @always_comb
    def fill() -> None:
        filler.next = (pad ^ top) & kept

    return [prepare, fill]
