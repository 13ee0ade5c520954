"""The engines' results, a few filters a clock, through the requantizers."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode, index_bits
from dexgen.blocks.memory import is_macro, single_port
from dexgen.blocks.pipeline import pipeline, stage
from dexgen.blocks.queue import queue
from dexgen.blocks.requantizer import REQUANTIZER_STAGES, requantizer
from dexgen.blocks.select import choice, masked, select
from dexgen.blocks.tree import add_up
from dexgen.codes import EXIT_BITS, MULTIPLIER_BITS, SHIFT_BITS, Exit
from dexgen.hdl import (
    Bits,
    MemoryPort,
    Processes,
    Signals,
    Stream,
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
    source_of,
    unused,
    wire,
    with_fields,
    words,
)
from dexgen.shell.links import (
    BYTES_BITS,
    LEVELS,
    PIECES,
    field_ports,
    scale_writes,
)
from dexgen.shell.shape import RAW_VALUE_BITS, VECTOR_BYTES, Shape
from dexgen.shell.weights.records import COUNT_BITS

COLLECTOR_STAGES = 1 + REQUANTIZER_STAGES
_POLICIES = [reason for reason in Exit if reason != Exit.FULL]


@module("dexgen_shell_turns", flatten=True)
def _turns(shape: Shape) -> Processes:
    """Walks a window's results, `count` of them a step: from slot `slot` of engine `engine`, with the scales in row."""
    clk, restart, step, raw = port_in("clk"), port_in("restart"), port_in("step"), port_in("raw")
    each, filters = port_in("engine_filters", COUNT_BITS), port_in("filters", COUNT_BITS)
    engine, slot, row, count = (port_out(name, COUNT_BITS) for name in ("engine", "slot", "row", "count"))
    window_ends, engine_ends = port_out("window_ends"), wire("engine_ends")
    left, left_here, most = (wire(name, COUNT_BITS) for name in ("left", "left_here", "most"))
    lanes = shape.requantizers

    @always_comb
    def size() -> None:
        most.next = 1 if raw else lanes

    @always_comb
    def take() -> None:
        engine_ends.next = left_here <= most
        window_ends.next = left <= most and left <= left_here
        if left <= most and left <= left_here:
            count.next = left
        else:
            count.next = left_here if left_here <= most else most

    @always(clk.posedge)
    def move() -> None:
        if restart or (step and window_ends):
            left.next = filters
            left_here.next = each
            engine.next = 0
            slot.next = 0
            row.next = 0
        elif step:
            left.next = left - count
            left_here.next = left_here - count
            slot.next = slot + count
            row.next = row + 1
            if engine_ends:
                left_here.next = each
                slot.next = 0
                engine.next = engine + 1

    return [size, take, move]


@module("dexgen_shell_collector")
def collector(shape: Shape, value_bits: int, cycle_bits: int) -> Processes:
    """Queues each window's results, and gives them to the packer as bytes, or if raw as one word a clock.

    A result is its value, then its cycles, then its exit. drained says that every window that was begun has left.
    counted tells the counters what has passed in this clock.
    """
    lanes, slots, width = shape.requantizers, shape.feed.slots, value_bits + cycle_bits + EXIT_BITS
    clk, clear, launch = port_in("clk"), port_in("clear"), port_in("launch")
    begun, generating, drained = port_in("begun"), port_in("generating"), port_out("drained")
    results = bundle_in("results", Stream(slots=shape.design.outputs * slots * width))
    (raw,), levels = field_ports("raw"), bundle_in("levels", LEVELS, prefix="")
    run = {name: port_in(name, COUNT_BITS) for name in ("engine_filters", "filters")}
    scale, pieces = bundle_in("scale", scale_writes(shape)), bundle_out("pieces", PIECES)
    scales = join(bits(scale[f"multiplier_{i}"]) + scale[f"shift_{i}"] for i in range(lanes))

    pop, step, looking = wire("pop"), wire("step"), wire("looking")
    waiting = instance("queue", queue(shape.queue_depth, len(results.slots)), clk=clk, clear=clear)
    connect(with_fields(results, data=results.slots), waiting.push)
    connect(pop, waiting.pop.ready)
    turn = instance("turns", _turns(shape), clk=clk, restart=launch, step=step, raw=raw, **run)
    flow = instance(
        "flow", pipeline(COLLECTOR_STAGES), clk=clk, clear=clear, advance=pieces.advance, offered=waiting.pop.valid
    )
    loads, holds, window_ends = bits(flow.loads), flow.holds, turn.window_ends
    drive(step, loads[0])
    within = lanes.bit_length() - 1
    engine = select("pick_engine", turn.engine, words(waiting.pop.data, slots * width))
    chunks = words(engine.padded(-(-slots // lanes) * lanes * width), lanes * width)
    chunk = words(select("pick_chunk", bits(turn.slot)[within:], chunks), width)
    first = select("pick_slot", bits(turn.slot)[:within], chunk)
    picked, count = stage(
        "picked", clk, step, picked_results=join([first, *chunk[1:]]), count_0=bits(turn.count)[:BYTES_BITS]
    )
    row = choice("table_row", scale.valid, turn.row, scale.row)
    unused(turn.count, row)
    size, table = (shape.scale_rows, len(scales)), wire("table_word", len(scales))
    address = bits(row)[: index_bits(shape.scale_rows)]
    port = source_of(MemoryPort(*size), enable=looking, write=scale.valid, address=address, d=scales, q=table)
    instance("scales", single_port(*size, is_macro(*size)), clk=clk, port=port)

    rounds = wire("rounds")
    taken, rounding = words(picked, width), masked("rounding", rounds, loads[1:])
    output, counts = Bits(), [count]
    for i, (result, own) in enumerate(zip(taken, words(table, MULTIPLIER_BITS + SHIFT_BITS), strict=True)):
        ports = {"value": result[:value_bits], "multiplier": own[:MULTIPLIER_BITS], "shift": own[MULTIPLIER_BITS:]}
        lane = instance(f"requantizer_{i}", requantizer(value_bits), clk=clk, loads=rounding, levels=levels, **ports)
        output += lane.result
        unused(lane.upcoming)
    for i, load in enumerate(loads[1:], 1):
        counts += stage(f"counted_{i}", clk, load, **{f"count_{i}": counts[-1]})
    value, cycles, reason = taken[0][:value_bits], taken[0][value_bits:-EXIT_BITS], taken[0][-EXIT_BITS:]
    word = value.sign_extended(RAW_VALUE_BITS) + cycles.padded(8) + reason.padded(8)
    drive(pieces.data, choice("source", raw, output.padded(len(pieces.data)), word))
    raw_bytes = masked("raw_bytes", bits(holds)[0], constant(VECTOR_BYTES, BYTES_BITS))
    drive(pieces.count, choice("size", raw, masked("rounded_bytes", bits(holds)[-1], counts[-1]), raw_bytes))

    passing = masked("passing", loads[1], count)
    counted = [
        masked(f"counts_{i}", line, taken[i][value_bits:])
        for i, line in enumerate(bits(decode("live", passing, lanes, "below")))
    ]
    reasons = [bits(decode(f"reason_{i}", bits(seen)[-EXIT_BITS:], len(Exit))) for i, seen in enumerate(counted)]
    steps = {
        "transactions": passing,
        "cycles": add_up("cycle_sum", [bits(seen)[:cycle_bits] for seen in counted], cycle_bits + 2),
    }
    for policy in _POLICIES:
        name = f"exits_{policy.name.lower()}"
        steps[name] = add_up(f"{name}_sum", [lines[policy] for lines in reasons], lanes.bit_length())
    unused(*(lines[Exit.FULL] for lines in reasons))
    amounts = Signals(**{name: len(amount) for name, amount in steps.items()})
    connect(source_of(amounts, **steps), bundle_out("counted", amounts))
    open_windows = wire("open_windows", index_bits(shape.queue_depth) + 3)

    @always_comb
    def control() -> None:
        rounds.next = not raw
        pop.next = step and window_ends
        looking.next = scale.valid or (step and not raw)
        drained.next = open_windows == 0 and holds == 0 and not generating

    @always(clk.posedge)
    def count_windows() -> None:
        if clear:
            open_windows.next = 0
        elif begun and not pop:
            open_windows.next = open_windows + 1
        elif pop and not begun:
            open_windows.next = open_windows - 1

    return [control, count_windows]
