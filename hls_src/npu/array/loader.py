"""The weight loader: it cuts commands into passes, and reads each pass's slab of weights while the last one works."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.pipeline import registered
from dexgen.blocks.select import masked
from dexgen.engines.array.exit_logic import exit_rules
from dexgen.hdl import (
    Processes,
    alias,
    bits,
    bundle_in,
    bundle_out,
    connect,
    constant,
    drive,
    instance,
    localparam,
    module,
    port_in,
    port_out,
    unused,
    widened,
    wire,
)
from dexgen.npu.array.links import array_command, row_bits, slabs
from dexgen.npu.array.shape import has_policy
from dexgen.npu.links import weight_read
from dexgen.npu.shape import BIAS_ROWS, Npu


@module("npu_passes")
def passes(npu: Npu) -> Processes:
    """The passes of each command: tile by tile, digit by digit. The first is offered a clock after the command moves.

    With each go three more signals: has_bias on a digit's first pass, restarts on a tile's first, whose rows are at
    weights, and is_final on the command's last. The next command is taken from a clock after that one.
    """
    clk, rst = port_in("clk"), port_in("rst")
    command, each = bundle_in("command", array_command(npu)), bundle_out("each", slabs(npu))
    has_bias, restarts, is_final = port_out("has_bias"), port_out("restarts"), port_out("is_final")
    accept, last_pass, last_digit = wire("accept"), wire("last_pass"), wire("last_digit")
    pixels, elements = wire("pixels", len(command.pixels)), wire("elements", len(command.fan_in))
    digit, most, testing = wire("digit", len(command.digits)), wire("most", len(elements)), wire("testing")
    held = registered("held", clk, accept, {name: net for name, net in command.fields.items() if name != "pixels"})
    beat, taps = localparam("BEAT", npu.beat, len(most)), localparam("TAPS", npu.taps, len(most))
    tile, rows = widened(held.tile, len(pixels)), wire("rows", len(most))

    use_prune = alias("use_prune", held.prune if has_policy(npu, "prune") else constant(0, 1))
    built = {f"use_{policy}": int(has_policy(npu, policy)) for policy in ("end", "sign")}
    rules = instance("rules", exit_rules(), mode=held.mode, skipping=0, use_prune=use_prune, **built)
    drive(bits(each.may_fall) + each.may_rise, masked("ways", testing, bits(rules.may_fall) + rules.may_rise))
    drive(port_out("weights", npu.address_bits), held.weights)
    drive(each.depthwise, held.depthwise)
    drive(each.filters, held.filters)
    drive(each.rows, bits(rows)[: len(each.rows)])
    drive(each.skip, held.skip if has_policy(npu, "skip") else constant(0, len(each.skip)))
    unused(bits(rows)[len(each.rows) :], held.prune, held.skip, rules.fall_reason, rules.last_reason)

    @always_comb
    def measure() -> None:
        command.ready.next = not each.valid
        accept.next = command.valid and not each.valid
        most.next = taps if held.depthwise else beat
        last_digit.next = digit == held.digits
        restarts.next = has_bias and digit == 1
        each.shifts.next = has_bias and digit != 1
        each.level.next = held.prune_level if use_prune else 0

    @always_comb
    def compare() -> None:
        last_pass.next = elements <= most
        each.from_bias.next = restarts and held.begin

    @always_comb
    def cut() -> None:
        rows.next = elements if last_pass else most
        each.ends.next = last_pass and last_digit and held.end

    @always_comb
    def conclude() -> None:
        is_final.next = (last_pass and last_digit and pixels <= tile) or (each.from_bias and each.ends)
        testing.next = each.ends and held.exits

    @always(clk.posedge)
    def move() -> None:
        if accept:
            each.valid.next = True
            has_bias.next = True
            pixels.next = command.pixels
            elements.next = command.fan_in
            digit.next = 1
        elif each.valid and each.ready:
            each.valid.next = not is_final
            has_bias.next = last_pass
            if not last_pass:
                elements.next = elements - most
            elif not last_digit:
                elements.next = held.fan_in
                digit.next = digit + 1
            else:
                elements.next = held.fan_in
                digit.next = 1
                pixels.next = pixels - tile
        if rst:
            each.valid.next = False

    return [measure, compare, cut, conclude, move]


@module("npu_weight_loader")
def loader(npu: Npu) -> Processes:
    """Fills the shadow latches with one slab after another. A digit's first slab begins with its four rows of bias.

    A slab starts on the first edge with a pass on offer and the shadow free. In the next clock clearing is high, and
    reads are asked for from then on, two rows a clock. row counts those that have come, the weights from 4 on. The
    slab is offered from the edge that takes its last row, and the shadow is free from the edge with vacated high.
    fetched is high in the clock after the one in which a command's last read moved.
    """
    clk, rst, arrived, vacated = port_in("clk"), port_in("rst"), port_in("arrived"), port_in("vacated")
    command, read = bundle_in("command", array_command(npu)), bundle_out("read", weight_read(npu))
    slab, row = bundle_out("slab", slabs(npu)), port_out("row", row_bits(npu))
    clearing, fetched, working = port_out("clearing"), port_out("fetched"), port_out("working")
    start, occupied, reads = wire("start"), wire("occupied"), wire("reads", len(row))
    cutter = instance("passes", passes(npu), clk=clk, rst=rst, command=command)
    each, has_bias, restarts = cutter.each, cutter.has_bias, cutter.restarts
    offered, rows, weights = each.valid, each.rows, widened(cutter.weights, len(read.address))
    free, last_row = wire("free"), wire("last_row", len(row))
    pair, last_pair = alias("pair", bits(row)[1:]), alias("last_pair", bits(last_row)[1:])
    unused(bits(last_row)[0])
    connect(free, each.ready)
    held = registered("held", clk, start, {**each.fields, "is_final": cutter.is_final})
    for name, field in slab.fields.items():
        drive(field, getattr(held, name))
    drive(read.count, held.filters)
    drive(read.offset, constant(0, len(read.offset)))
    row_bytes, pair_bytes = npu.groups, 2 * npu.groups
    bias_rows, last_bias_row = BIAS_ROWS, BIAS_ROWS - 1

    @always_comb
    def derive() -> None:
        free.next = not occupied
        start.next = offered and not occupied
        working.next = offered or occupied
        last_row.next = held.rows + last_bias_row
        read.both.next = reads != 1

    @always(clk.posedge)
    def ask() -> None:
        fetched.next = read.valid and read.ready and reads <= 2 and held.is_final and not rst
        if start:
            read.valid.next = True
            reads.next = rows + bias_rows if has_bias else rows
            if restarts:
                read.address.next = weights
        elif read.valid and read.ready:
            read.valid.next = reads > 2
            reads.next = reads - 2
            if read.both:
                read.address.next = read.address + pair_bytes
            else:
                read.address.next = read.address + row_bytes
        if rst:
            read.valid.next = False

    @always(clk.posedge)
    def fill() -> None:
        clearing.next = start and not rst
        occupied.next = (start or (occupied and not vacated)) and not rst
        slab.valid.next = ((arrived and pair == last_pair) or (slab.valid and not slab.ready)) and not rst
        if start:
            row.next = 0 if has_bias else bias_rows
        elif arrived:
            row.next = row + 2

    return [derive, ask, fill]
