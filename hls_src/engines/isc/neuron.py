"""The neuron: weight streams times input bits, a tree adder, and NStanh or an accumulator."""

from __future__ import annotations

from collections.abc import Mapping

from myhdl import always_comb

from dexgen.blocks.gating import latch_rows
from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import add_columns, columns_of
from dexgen.engines.isc.converters import compare
from dexgen.engines.isc.counters import in_sixes
from dexgen.engines.isc.functions import nstanh
from dexgen.engines.isc.multipliers import inverted, times_bits, times_signs
from dexgen.engines.isc.shape import STATE_BITS, Streams
from dexgen.engines.isc.sources import lanes_of
from dexgen.hdl import Processes, bits, constant, instance, join, module, port_in, port_out, wire


def spans(fan_in: int, segment_lanes: int) -> list[slice]:
    return [slice(first, min(first + segment_lanes, fan_in)) for first in range(0, fan_in, segment_lanes)]


def descriptor_widths(streams: Streams) -> Mapping[str, int]:
    """What a neuron holds beside its weights."""
    return {"bias": streams.bias_bits, "limit": STATE_BITS, "top": STATE_BITS}


def _offset(streams: Streams) -> int:
    """What each lane adds to its product, so that the tree has no signs to extend."""
    return 2 ** (streams.weight_bits - streams.fraction_bits - 1) if streams.is_sobol else streams.range


@module("isc_segment_{lanes}")
def segment(streams: Streams, lanes: int) -> Processes:
    """With enable, partial takes the sum over some lanes of an offset plus input bit times weight stream.

    numbers are the weights' random numbers, already zero in every lane whose bit of active is low.
    With Sobol numbers a weight's stream is its whole part plus one comparator on its fraction: that is what
    m comparators give whose numbers are spaced evenly. With LFSRs it is a sign and m comparators on the magnitude.
    """
    fraction = streams.fraction_bits * lanes
    clk, enable, active = port_in("clk"), port_in("enable"), port_in("active", lanes)
    weights = bits(port_in("weights", streams.weight_bits * lanes))
    numbers = bits(port_in("numbers", streams.comparators * fraction))
    partial = port_out("partial", (2 * _offset(streams) * lanes).bit_length())

    ones = join(
        compare(f"b2s_{j}", weights[:fraction], numbers[j * fraction : (j + 1) * fraction], lanes)
        for j in range(streams.comparators)
    )
    whole = times_bits("whole", weights[fraction:], active)
    positive = inverted("positive", whole[-lanes:])
    if streams.is_sobol:
        columns = [whole[first : first + lanes] for first in range(0, len(whole) - lanes, lanes)] + [positive]
    else:
        ones = times_signs("signed_ones", ones, positive)
        columns = [positive * (streams.range >> j & 1) for j in range(streams.range.bit_length())]
    total = add_columns("tree", in_sixes([columns[0] + ones, *columns[1:]]), len(partial))
    instance("held", gated_register(len(partial)), clk=clk, enable=enable, d=total, q=partial)
    return []


@module("isc_accumulator_{width}")
def accumulator(width: int) -> Processes:
    """With enable, total takes in step. first starts from zero."""
    clk, enable, first, step = port_in("clk"), port_in("enable"), port_in("first"), port_in("step", width)
    total, start, following = port_out("total", width), wire("start", width), wire("following", width)
    instance("state", gated_register(width), clk=clk, enable=enable, d=following, q=total)

    @always_comb
    def restart() -> None:
        start.next = 0 if first else total

    @always_comb
    def add() -> None:
        following.next = start + step

    return [restart, add]


@module("isc_neuron_{fan_in}_{accumulates:d}")
def neuron(streams: Streams, fan_in: int, segment_lanes: int, accumulates: bool) -> Processes:
    """One step takes three clocks, with an enable for each: a bit of multiply for each segment, add, and count.

    While chosen is high, a bit of rows loads that segment's weights from staged, and describe loads the bias and
    NStanh's settings. The bias is a stream too: its whole part, and a comparator on its fraction.
    """
    parts, sum_bits = spans(fan_in, segment_lanes), streams.sum_bits(fan_in)
    clk, chosen, describe = port_in("clk"), port_in("chosen"), port_in("describe")
    rows, staged = port_in("rows", len(parts)), port_in("staged", streams.weight_bits * segment_lanes)
    offered = join(port_in(f"new_{name}", width) for name, width in descriptor_widths(streams).items())
    active = bits(port_in("active", fan_in))
    numbers = port_in("numbers", streams.comparators * streams.fraction_bits * fan_in)
    bias_number = port_in("bias_number", streams.fraction_bits)
    multiply = bits(port_in("multiply", len(parts)))
    add, count, first = port_in("add"), port_in("count"), port_in("first")

    writes = times_bits("writes", bits(rows) + describe, chosen)
    words = [lanes_of(staged, segment_lanes, slice(part.stop - part.start)) for part in parts]
    weights = latch_rows("weights", clk, writes[:-1], words)
    bias, limit, top = held = [wire(name, width) for name, width in descriptor_widths(streams).items()]
    instance("descriptor", gated_register(len(offered)), clk=clk, enable=writes[-1], d=offered, q=join(held))

    partials = [
        instance(
            f"segment_{s}",
            segment(streams, part.stop - part.start),
            clk=clk,
            enable=multiply[s],
            active=active[part],
            weights=weights[s],
            numbers=lanes_of(numbers, fan_in, part),
        ).partial
        for s, part in enumerate(parts)
    ]
    fraction, whole = bits(bias)[: len(bias_number)], bits(bias)[len(bias_number) :]
    terms = [whole.sign_extended(sum_bits), compare("bias_b2s", fraction, bias_number, 1)]
    offsets = constant(-_offset(streams) * fan_in % 2**sum_bits, sum_bits)
    summed = add_columns("tree", columns_of([*partials, *terms, offsets]), sum_bits)
    step = instance("held", gated_register(sum_bits), clk=clk, enable=add, d=summed).q

    timing = {"clk": clk, "enable": count, "first": first}
    instance("sigmoid", nstanh(sum_bits), **timing, step=step, limit=limit, top=top, stream=port_out("stream"))
    if accumulates:
        total = port_out("total", streams.total_bits(fan_in))
        wide = bits(step).sign_extended(len(total))
        instance("accumulator", accumulator(len(total)), **timing, step=wide, total=total)
    return []
