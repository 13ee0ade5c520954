"""Checks each compute command, waits for what it names, and offers the core's units their fields."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.counter import event_counter
from dexgen.codes import MODES
from dexgen.hdl import (
    Processes,
    Stream,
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
    widened,
    wire,
)
from dexgen.npu.array.links import array_command
from dexgen.npu.commands import COMPUTE, COUNT_BITS, MOST_DIGITS, Combine, Opcode
from dexgen.npu.fields import field_widths
from dexgen.npu.gather.links import gather_command
from dexgen.npu.output.links import output_command
from dexgen.npu.shape import Npu

COMMAND = Stream(data=8 * COMPUTE.size)
_DEPTHWISE, _MAXIMUM = int(Opcode.DEPTHWISE), int(Opcode.MAXIMUM)
_NEVER_ZERO = ("pixels", "columns", "filters", "fan_in", "run", "taps", "digits", "tile")


@module("dexgen_npu_out_of_range_{width}_{least}_{most}", flatten=True)
def _out_of_range(width: int, least: int, most: int) -> Processes:
    """wrong is high unless value is within the two numbers that end the module's name."""
    value, wrong, span = port_in("value", width), port_out("wrong"), wire("span", width)
    limit = most - least

    @always_comb
    def subtract() -> None:
        span.next = value - least

    @always_comb
    def compare() -> None:
        wrong.next = span > limit

    @always_comb
    def compare_with_zero() -> None:
        wrong.next = value == 0

    return [compare_with_zero] if (least, most) == (1, 2**width - 1) else [subtract, compare]


@module("dexgen_npu_dispatcher")
def dispatcher(npu: Npu) -> Processes:
    """Offers a command to the array, the gatherer and the output unit, and takes it in the clock after they all have.

    The offers begin in the clock after one in which it is valid and its loads have finished, and released rises in the
    clock after one in which all that it waits for has. Until then, must_wait keeps the gatherer from reading.
    A bad command is never offered, and raises bad until rst. computes counts the clocks with finished high.
    """
    clk, rst, command = port_in("clk"), port_in("rst"), bundle_in("command", COMMAND)
    loads, stores = port_in("loads", COUNT_BITS), port_in("stores", COUNT_BITS)
    computes, finished = port_out("computes", COUNT_BITS), port_in("finished")
    bad, blocked, released, must_wait = map(port_out, ("bad", "blocked", "released", "must_wait"))
    array, gather = bundle_out("array", array_command(npu)), bundle_out("gather", gather_command(npu))
    output = bundle_out("results", output_command(npu))

    depthwise, maximum, widths = wire("depthwise"), wire("maximum"), field_widths(npu)
    fields = {name: bits(command.data)[span] for name, span in COMPUTE.spans.items()}
    for unit in (array, gather, output):
        for name, port in unit.fields.items():
            drive(port, {**fields, "depthwise": bits(depthwise), "maximum": bits(maximum)}[name][: len(port)])

    most = {"opcode": _MAXIMUM, "filters": npu.groups, "tile": npu.tile, "digits": MOST_DIGITS}
    most |= {"mode": len(MODES) - 1, "combine": len(Combine) - 1}
    faults = [bits(command.data)[COMPUTE.used_bits :]]
    faults += [field[widths[name] :] for name, field in fields.items() if name != "x"]
    faults.append(fields["weights"][: npu.groups.bit_length() - 1])
    x_signs = fields["x"][widths["x"] - 1 :]
    x_top, x_sign = alias("x_top", x_signs), alias("x_sign", x_signs[0] * len(x_signs))
    for name in dict.fromkeys((*most, *_NEVER_ZERO)):
        width, least = len(fields[name]), int(name in ("opcode", *_NEVER_ZERO))
        check = _out_of_range(width, least, most.get(name, 2**width - 1))
        faults.append(instance(f"check_{name}", check, value=fields[name]).wrong)
    fault_lines = alias("fault_lines", join(faults))
    opcode, pixels, tile, begins, ends, after_computes, after_loads, after_stores = (
        alias(f"field_{name}", fields[name])
        for name in ("opcode", "pixels", "tile", "begin", "end", "after_computes", "after_loads", "after_stores")
    )
    tile_pixels = widened(tile, len(pixels))

    good, has_loads, has_all, offered = map(wire, ("good", "has_loads", "has_all", "offered"))
    array_has, gather_has, output_has = map(wire, ("array_has", "gather_has", "output_has"))
    instance("finished_count", event_counter(COUNT_BITS), clk=clk, clear=rst, step=finished, count=computes)

    @always_comb
    def check_fields() -> None:
        depthwise.next = opcode == _DEPTHWISE
        maximum.next = opcode == _MAXIMUM
        good.next = (
            fault_lines == 0
            and x_top == x_sign
            and ((begins and ends) or (opcode != _MAXIMUM and pixels <= tile_pixels))
        )
        has_loads.next = loads >= after_loads
        has_all.next = loads >= after_loads and stores >= after_stores and computes >= after_computes

    @always_comb
    def offer() -> None:
        array.valid.next = offered and not array_has and not maximum
        gather.valid.next = offered and not gather_has
        output.valid.next = offered and not output_has
        command.ready.next = gather_has and output_has and (array_has or maximum)
        must_wait.next = gather_has and not released

    @always(clk.posedge)
    def follow() -> None:
        offered.next = command.valid and good and has_loads
        released.next = command.valid and good and has_all
        blocked.next = command.valid and good and not has_all
        bad.next = not rst and (bad or (command.valid and not good))
        array_has.next = array_has or (array.valid and array.ready)
        gather_has.next = gather_has or (gather.valid and gather.ready)
        output_has.next = output_has or (output.valid and output.ready)
        if rst or command.ready:
            offered.next = False
            released.next = False
            blocked.next = False
            array_has.next = False
            gather_has.next = False
            output_has.next = False

    return [check_fields, offer, follow]
