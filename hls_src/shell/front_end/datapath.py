"""The work between layers, eight signed channels a clock: rescale, concatenate and upsample; or add."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import index_bits
from dexgen.blocks.memory import single_port
from dexgen.blocks.multipliers import multiplier
from dexgen.blocks.pipeline import pipeline, stage
from dexgen.blocks.rounding import ROUNDING_STAGES, rounder
from dexgen.blocks.select import choice, masked, select
from dexgen.hdl import (
    AxiStream,
    MemoryPort,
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
    source_of,
    unused,
    wire,
    words,
)
from dexgen.shell.front_end.walk import walk
from dexgen.shell.links import (
    BYTES_BITS,
    LEVELS,
    PHASE,
    PIECES,
    SCALES,
    SIZE,
    field_ports,
)
from dexgen.shell.shape import RESCALE_BITS, RESCALE_SHIFT_BITS, VECTOR_BYTES

RESCALE_STAGES = 2 + ROUNDING_STAGES
VECTOR_BITS = 8 * VECTOR_BYTES


@module("dexgen_front_rescaler")
def rescaler() -> Processes:
    """result = clip(round((a * multiplier_a + b * multiplier_b) / 2**shift), -128, 127), in three stages."""
    clk, loads = port_in("clk"), bits(port_in("loads", RESCALE_STAGES - 1))
    shift, result, width = port_in("shift", RESCALE_SHIFT_BITS), port_out("result", 8), 8 + RESCALE_BITS + 1
    terms = []
    for side, factor in zip("ab", field_ports("multiplier_a", "multiplier_b"), strict=True):
        product = instance(f"times_{side}", multiplier(8, RESCALE_BITS), value=port_in(side, 8), factor=factor).product
        terms.append(alias(f"term_{side}", bits(product).sign_extended(width)))
    (first, second), total = terms, wire("total", width)
    (value,) = stage("summed", clk, loads[0], value=total)
    ports = {
        "value": value,
        "shift": shift,
        "result": result,
        "levels": source_of(LEVELS, zero_point=0, low=-128, high=127),
    }
    unused(instance("rounding", rounder(width, RESCALE_SHIFT_BITS), clk=clk, loads=loads[1:], **ports).upcoming)

    @always_comb
    def add() -> None:
        total.next = first + second

    return [add]


@module("dexgen_front_blender")
def blender() -> Processes:
    """result = round((9 * near + 3 * beside + 3 * across + diagonal) / 16), ties to even, a clock after load.

    The bytes are summed 128 too high, which changes no tie. A mean of bytes needs no clamp.
    """
    clk, load, result = port_in("clk"), port_in("load"), port_out("result", 8)
    taps = [port_in(name, 8) for name in ("near", "beside", "across", "diagonal")]
    near, beside, across, diagonal = (alias(f"{tap.label}_wide", bits(tap).padded(12)) for tap in taps)
    total, rounded = wire("total", 12), wire("rounded", 12)
    (held,) = stage("summed", clk, load, held=total)
    odd, mean = alias("odd", bits(held)[4].padded(12)), alias("mean", bits(rounded)[4:])
    alias("unused_fraction", bits(rounded)[:4])

    @always_comb
    def add() -> None:
        total.next = 9 * (near ^ 128) + 3 * ((beside ^ 128) + (across ^ 128)) + (diagonal ^ 128)

    @always_comb
    def tip() -> None:
        rounded.next = held + odd + 7

    @always_comb
    def restore() -> None:
        result.next = mean ^ 128

    return [add, tip, restore]


@module("dexgen_front_line_{depth}", flatten=True)
def _line_bank(depth: int) -> Processes:
    """The vectors whose row and column have the parities of this bank. A step writes near, or reads four taps."""
    clk, step, reading = port_in("clk"), port_in("step"), port_in("reading")
    row, column, near_row, far_row, near_column, far_column = (
        port_in(name) for name in ("row", "column", "near_row", "far_row", "near_column", "far_column")
    )
    near, far = port_in("near", index_bits(depth)), port_in("far", index_bits(depth))
    d, q = port_in("d", VECTOR_BITS), port_out("q", VECTOR_BITS)
    enable, write, address = wire("enable"), wire("write"), wire("address", index_bits(depth))
    port = source_of(MemoryPort(depth, VECTOR_BITS), enable=enable, write=write, address=address, d=d, q=q)
    instance("line", single_port(depth, VECTOR_BITS), clk=clk, port=port)

    @always_comb
    def access() -> None:
        enable.next = (
            step
            and (row == near_row or (reading and row == far_row))
            and (column == near_column or (reading and column == far_column))
        )
        write.next = not reading
        address.next = near if column == near_column else far

    return [access]


@module("dexgen_front_end")
def front_end(bus_bytes: int, depth: int) -> Processes:
    """Tensor A comes on the activation stream and B on the weight stream, a pixel's vectors after one another.

    Each clock either takes a vector or gives one. All steps go down one pipeline in order (operands, rescaler,
    line buffers, blender), so a read never overtakes a write. An addition leaves after the rescaler.
    """
    clk, clear, phase = port_in("clk"), port_in("clear"), bundle_in("phase", PHASE)
    stream_a, stream_b = (bundle_in(name, AxiStream(8 * bus_bytes)) for name in "ab")
    operation, channels, channels_b = field_ports("operation", "channels", "channels_b")
    size, scales = bundle_in("size", SIZE, prefix=""), bundle_in("scales", SCALES, prefix="")
    pieces, vector_valid = bundle_out("pieces", PIECES), wire("vector_valid")
    advance = pieces.advance
    walked = instance(
        "walk",
        walk(bus_bytes, depth),
        clk=clk,
        clear=clear,
        advance=advance,
        mixing=phase.active,
        a=stream_a,
        b=stream_b,
        operation=operation,
        size=size,
        channels=channels,
        channels_b=channels_b,
        starved=phase.starved,
        lines_full=phase.fault,
        framing=phase.framing,
    )

    flow = instance("flow", pipeline(RESCALE_STAGES), clk=clk, clear=clear, advance=advance, offered=walked.step)
    loads, holds = bits(flow.loads), flow.holds
    route = ("reading", "near_row", "far_row", "near_column", "far_column", "near", "far")
    carried = {name: walked[name] for name in route} | {"only_b": walked.only_b}
    history = [carried]
    for i in range(RESCALE_STAGES):
        held = stage(f"route_{i}", clk, loads[i], **{f"{name}_{i}": net for name, net in history[-1].items()})
        history.append({name: net for name, net in zip(history[-1], held, strict=True) if i < 1 or name in route})
        if i == 1:
            shift = choice("own_shift", held[-1], scales.shift_a, scales.shift_b)

    # Steps that only read leave the rescalers' registers as they are.
    rescaling = wire("rescaling", RESCALE_STAGES)
    reads, moves = alias("reads", join(seen["reading"] for seen in history[:-1])), flow.loads
    a, b = stage("operands", clk, bits(rescaling)[0], held_a=walked.vector_a, held_b=walked.vector_b)
    factors = {"multiplier_a": scales.multiplier_a, "multiplier_b": scales.multiplier_b, "shift": shift}
    rescaled = join(
        instance(f"rescaler_{i}", rescaler(), clk=clk, loads=bits(rescaling)[1:], a=x, b=y, **factors).result
        for i, (x, y) in enumerate(zip(words(a, 8), words(b, 8), strict=True))
    )

    due, access, fetch = history[-1], wire("access"), wire("fetch")
    banks = [
        instance(f"bank_{r}{c}", _line_bank(depth), clk=clk, step=access, row=r, column=c, d=rescaled, **due).q
        for r in (0, 1)
        for c in (0, 1)
    ]
    sides = stage("taps", clk, fetch, **{f"tap_{name}": due[name] for name in route[1:5]})
    corners = {"near": (0, 2), "beside": (0, 3), "across": (1, 2), "diagonal": (1, 3)}
    taps = {
        name: words(select(f"pick_{name}", bits(sides[c]) + sides[r], banks), 8) for name, (r, c) in corners.items()
    }
    fetched, blended, blend = wire("fetched"), wire("blended"), wire("blend")
    blends = join(
        instance(f"blender_{i}", blender(), clk=clk, load=blend, **{name: tap[i] for name, tap in taps.items()}).result
        for i in range(VECTOR_BYTES)
    )
    adding, finished, is_read, last_valid = (
        walked.adding,
        walked.finished,
        due["reading"],
        alias("last_valid", bits(holds)[-1]),
    )
    drive(pieces.data, choice("source", adding, blends, rescaled))
    drive(pieces.count, masked("vector_bytes", vector_valid, constant(VECTOR_BYTES, BYTES_BITS)))

    @always_comb
    def control() -> None:
        rescaling.next = moves & ~reads
        access.next = advance and last_valid and not adding
        fetch.next = advance and last_valid and is_read
        blend.next = advance and fetched
        vector_valid.next = blended or (adding and last_valid)
        phase.done.next = finished and holds == 0 and not fetched and not blended

    @always(clk.posedge)
    def move() -> None:
        if clear:
            fetched.next = False
            blended.next = False
        elif advance:
            fetched.next = fetch
            blended.next = fetched

    return [control, move]
