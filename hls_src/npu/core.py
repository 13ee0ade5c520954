"""The part of the NPU that computes: the dispatcher, the gatherer, the array and the output unit."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.hdl import Processes, bundle_in, bundle_out, connect, instance, module, port_in, port_out, wire
from dexgen.npu.array.top import array
from dexgen.npu.commands import COUNT_BITS
from dexgen.npu.dispatcher import COMMAND, dispatcher
from dexgen.npu.gather.top import gatherer
from dexgen.npu.links import sram_data, sram_read, sram_write, weight_data, weight_read
from dexgen.npu.output.top import output_unit
from dexgen.npu.shape import Npu


@module("dexgen_npu_core")
def core(npu: Npu) -> Processes:
    """Runs compute commands in order, on the SRAM. loads and stores count the transfers that have finished.

    rst may come at any time, for one clock or more, and no read from before it may be answered after it. idle is high
    while no command is under way, and blocked while the next one waits. Multiplying and the stalls exclude each other.
    """
    clocked = {"clk": port_in("clk"), "rst": port_in("rst")}
    command, finished = bundle_in("command", COMMAND), wire("finished")
    status = {name: port_in(name, COUNT_BITS) for name in ("loads", "stores")}
    status |= {"computes": port_out("computes", COUNT_BITS), "bad": port_out("bad"), "blocked": port_out("blocked")}
    write = bundle_out("result_write", sram_write(npu))
    operand, gather = (
        {"read": bundle_out(f"{name}_read", sram_read(npu)), "data": bundle_in(f"{name}_data", sram_data(npu))}
        for name in ("operand", "gather")
    )
    weight = {"read": bundle_out("weight_read", weight_read(npu)), "data": bundle_in("weight_data", weight_data(npu))}
    idle, multiplying = port_out("idle"), port_out("multiplying")
    stall_weights, stall_inputs, stall_outputs = (
        port_out(f"stall_{name}") for name in ("weights", "inputs", "outputs")
    )

    issue = instance("dispatcher", dispatcher(npu), command=command, finished=finished, **status, **clocked)
    inputs = instance("gatherer", gatherer(npu), must_wait=issue.must_wait, **gather, **clocked)
    groups = instance("array", array(npu), multiplying=multiplying, **weight, **clocked)
    progress = {"released": issue.released, "fetched": groups.fetched, "gathered": inputs.gathered}
    outputs = instance("outputs", output_unit(npu), write=write, finished=finished, **progress, **operand, **clocked)
    connect(issue.gather, inputs.command)
    connect(issue.array, groups.command)
    connect(issue.results, outputs.command)
    connect(inputs.pieces, groups.pieces)
    connect(inputs.maxima, outputs.maxima)
    connect(groups.sums, outputs.sums)
    released, outputs_idle = issue.released, outputs.idle
    for_weights, for_inputs, for_outputs = (groups[f"awaiting_{name}"] for name in ("weights", "inputs", "outputs"))

    @always_comb
    def rest() -> None:
        idle.next = outputs_idle and not released and not multiplying  # A command without `end` finishes before that.

    @always_comb
    def blame() -> None:
        stall_weights.next = for_weights and not idle
        stall_inputs.next = for_inputs and not idle
        stall_outputs.next = for_outputs and not idle

    return [rest, blame]
