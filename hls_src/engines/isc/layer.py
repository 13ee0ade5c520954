"""A layer: neurons side by side, and the random sources that they share."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.engines.isc.multipliers import times_bits
from dexgen.engines.isc.neuron import descriptor_widths, neuron, spans
from dexgen.engines.isc.shape import LAYER_CLOCKS, Streams
from dexgen.engines.isc.sources import random_numbers
from dexgen.hdl import Processes, bits, instance, join, module, port_in, port_out, wire


@module("isc_segment_gate_{lanes}", flatten=True)
def _segment_gate(lanes: int) -> Processes:
    """multiply is move, except while a segment's inputs stay all zero: its sums cannot change then."""
    clk, rst, move, active = port_in("clk"), port_in("rst"), port_in("move"), port_in("active", lanes)
    multiply, was_busy = port_out("multiply"), wire("was_busy")

    @always_comb
    def gate() -> None:
        multiply.next = move and (was_busy or active != 0)

    @always(clk.posedge)
    def remember() -> None:
        if rst:
            was_busy.next = True
        elif move:
            was_busy.next = active != 0

    return [gate, remember]


@module("isc_layer_{fan_in}x{neurons}_{accumulates:d}")
def layer(streams: Streams, fan_in: int, neurons: int, segment_lanes: int, accumulates: bool) -> Processes:
    """Bit i of moves is high when a step leaves stage i, and bit i of lasts if it ends its stream.

    active belongs to stage 0, and outputs and totals to stage 3. The sources restart after every stream, so a
    result depends on nothing that came before it. An input's low bit also stills its weights' comparators.
    """
    parts = spans(fan_in, segment_lanes)
    clk, rst, chosen = port_in("clk"), port_in("rst"), bits(port_in("chosen", neurons))
    widths = {"describe": 1, "rows": len(parts), "staged": streams.weight_bits * segment_lanes}
    widths |= {f"new_{name}": width for name, width in descriptor_widths(streams).items()}
    shared = {name: port_in(name, width) for name, width in widths.items()}
    moves, lasts = port_in("moves", LAYER_CLOCKS), port_in("lasts", LAYER_CLOCKS)
    active, outputs = bits(port_in("active", fan_in)), bits(port_out("outputs", neurons))

    # The weights' sources serve stage 0, and the bias's stage 1.
    enables, restarts, first = wire("enables", 2), wire("restarts", 2), wire("first")
    controls = [{"clk": clk, "enable": bits(enables)[i], "restart": bits(restarts)[i]} for i in range(2)]
    drawn = join(random_numbers(streams, f"w{j}", fan_in, **controls[0]) for j in range(streams.comparators))
    gates = (
        instance(f"gate_{s}", _segment_gate(len(own)), clk=clk, rst=rst, move=bits(moves)[0], active=own)
        for s, own in enumerate(active[part] for part in parts)
    )
    shared |= {
        "numbers": times_bits("numbers", drawn, active),
        "bias_number": random_numbers(streams, "bias", 1, **controls[1]),
        "multiply": join(gate.multiply for gate in gates),
        "add": bits(moves)[1],
        "count": bits(moves)[2],
    }
    child, total_bits = neuron(streams, fan_in, segment_lanes, accumulates), streams.total_bits(fan_in)
    totals = bits(port_out("totals", neurons * total_bits)) if accumulates else None
    for k in range(neurons):
        own = {"total": totals[k * total_bits : (k + 1) * total_bits]} if totals else {}
        instance(
            f"neuron_{k}",
            child,
            clk=clk,
            chosen=chosen[k],
            active=active,
            first=first,
            stream=outputs[k],
            **shared,
            **own,
        )

    @always_comb
    def step_sources() -> None:
        enables.next = 3 if rst else moves[2:]
        restarts.next = 3 if rst else lasts[2:]

    @always(clk.posedge)
    def follow() -> None:
        if rst:
            first.next = True
        elif moves[2]:
            first.next = lasts[2]

    return [step_sources, follow]
