"""Several engines on one activation stream."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode, index_bits
from dexgen.blocks.select import masked
from dexgen.hdl import (
    Module,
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
    unused,
    wire,
)
from dexgen.ports import channel_fields
from dexgen.shell.adapters import ACTIVATIONS, RESULTS

MASK = "mask"
RESULT_COUNT_BITS = 32


@module("dexgen_outputs_route_{count}", flatten=True)
def _route(count: int) -> Processes:
    """A beat goes to the engine whose line is high, while `free`. One that names no engine is dropped."""
    valid, ready, free, lines = port_in("valid"), port_out("ready"), port_in("free"), port_in("lines", count)
    valids, readies = port_out("valids", count), port_in("readies", count)

    @always_comb
    def offer() -> None:
        valids.next = lines if valid and free else 0

    @always_comb
    def answer() -> None:
        ready.next = free and (lines & ~readies) == 0

    return [offer, answer]


@module(lambda engine, count: f"{engine.name}_x{count}")
def several_outputs(engine: Module, count: int) -> Processes:
    """Engines that hold different filters and take the same activations. Each exits on its own.

    The channels are the engine's, with these differences.
      Each channel that sets an engine up has a further field, `engine`, that says which.
      mask  Bit i of mask_enabled puts engine i to work; the others rest, and their results are zero. Until
            mask_results beats have left on out, no channel but x takes a beat. One is needed after reset.
      x     A beat moves when all enabled engines are ready for it.
      out   Engine i's fields end in _i. A beat moves when all enabled engines have their result.
    """
    clk, rst = port_in("clk"), port_in("rst")
    inputs, outputs = (channel_fields(engine.ports.values(), is_output) for is_output in (False, True))
    free, shared, lines = wire("free"), {"clk": clk, "rst": rst}, dict[str, list[Wiring]]()
    for channel, fields in inputs.items():
        valid, ready = port_in(f"{channel}_valid"), port_out(f"{channel}_ready")
        readies = [wire(f"{channel}_ready_{i}") for i in range(count)]
        if channel == ACTIVATIONS:
            x_valid, x_ready, x_readies, valids = (
                valid,
                ready,
                alias("x_readies", join(readies)),
                wire("x_valids", count),
            )
            x_valids = valids
        else:
            chosen = decode(f"{channel}_line", port_in(f"{channel}_engine", index_bits(count)), count)
            ports = {"valid": valid, "ready": ready, "lines": chosen, "readies": join(readies)}
            valids = instance(f"{channel}_route", _route(count), free=free, **ports).valids
        lines |= {f"{channel}_valid": list(bits(valids)), f"{channel}_ready": readies}
        shared |= {f"{channel}_{field}": port_in(f"{channel}_{field}", width) for field, width in fields.items()}
    mask_valid, mask_ready = port_in(f"{MASK}_valid"), port_out(f"{MASK}_ready")
    mask_enabled, mask_results = port_in(f"{MASK}_enabled", count), port_in(f"{MASK}_results", RESULT_COUNT_BITS)
    out_valid, out_ready = port_out(f"{RESULTS}_valid"), port_in(f"{RESULTS}_ready")

    enabled, due, leaving = wire("enabled", count), wire("due", RESULT_COUNT_BITS), wire("leaving")
    finished = []
    for i in range(count):
        own = {name: wires[i] for name, wires in lines.items()}
        placed = instance(f"engine_{i}", engine, **shared, **own, out_ready=leaving)
        finished.append(placed.out_valid)
        for field, width in outputs[RESULTS].items():
            shown = masked(f"shown_{field}_{i}", bits(enabled)[i], placed[f"{RESULTS}_{field}"])
            drive(port_out(f"{RESULTS}_{field}_{i}", width), shown)
        unused(*(placed[f"{c}_{field}"] for c in outputs if c != RESULTS for field in ("valid", *outputs[c])))
    out_valids = alias("out_valids", join(finished))

    @always_comb
    def join_up() -> None:
        x_ready.next = enabled != 0 and (enabled & ~x_readies) == 0
        out_valid.next = enabled != 0 and (enabled & ~out_valids) == 0
        mask_ready.next = free

    @always_comb
    def fan_out() -> None:
        x_valids.next = enabled if x_valid and x_ready else 0

    @always_comb
    def let_go() -> None:
        leaving.next = out_valid and out_ready

    @always(clk.posedge)
    def count_results() -> None:
        if rst:
            enabled.next = 0
            free.next = True
        elif mask_valid and free:
            enabled.next = mask_enabled
            due.next = mask_results
            free.next = mask_results == 0
        elif leaving and not free:
            due.next = due - 1
            free.next = due == 1

    return [join_up, fan_out, let_go, count_results]
