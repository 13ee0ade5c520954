"""From transfer commands to bursts."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import index_bits
from dexgen.blocks.select import choice
from dexgen.blocks.storage import gated_register
from dexgen.hdl import (
    Processes,
    alias,
    bits,
    bundle_in,
    bundle_out,
    constant,
    drive,
    instance,
    join,
    localparams,
    module,
    port_in,
    port_out,
    unused,
    widened,
    wire,
)
from dexgen.npu.commands import SIZE_BITS, TRANSFER, Opcode
from dexgen.npu.shape import AXI_ADDRESS_BITS, BURST_BEATS, LISTS, Npu
from dexgen.npu.transfers.links import COUNTS, REGIONS, REQUEST, TRANSFER_COMMAND, TRANSFER_FAULTS, bursts


@module(lambda npu, stores: f"dexgen_npu_{'store' if stores else 'load'}_walker")
def transfer_walker(npu: Npu, stores: bool) -> Processes:
    """While running, cuts each command's runs into bursts that cross no multiple of 32 beats, and so no 4 KiB boundary.

    A command starts in the clock in which its waits are met. Each run then takes a clock in which its bounds are
    checked, and a clock or more for each burst. A burst moves when both request and burst are ready, and each is valid
    only if the other is ready. The command is taken with its last burst. A fault holds it where it is.
    """
    clk, clear, running, blocked = port_in("clk"), port_in("clear"), port_in("running"), port_out("blocked")
    command, finished = bundle_in("command", TRANSFER_COMMAND), bundle_in("finished", COUNTS)
    regions, faults = bundle_in("regions", REGIONS, prefix=""), bundle_out("fault", TRANSFER_FAULTS)
    request, burst = bundle_out("request", REQUEST), bundle_out("burst", bursts(npu))
    states, state = localparams("STATE", {"WAIT": 0, "CHECK": 1, "BURST": 2}, 2), wire("state", 2)

    sram_bits, far_bits = npu.address_bits, AXI_ADDRESS_BITS + 2
    fields = {name: bits(command.data)[span] for name, span in TRANSFER.spans.items()}
    widths = {"address": sram_bits, "address_step": sram_bits, "run": sram_bits + 1}
    spare = join([bits(command.data)[TRANSFER.used_bits :], *(fields[name][width:] for name, width in widths.items())])
    spare_bits, fields = alias("spare_bits", spare), {name: own[: widths.get(name)] for name, own in fields.items()}
    opcode, in_arena, run, runs, after_computes, after_loads, after_stores = (
        alias(f"field_{name}", fields[name])
        for name in ("opcode", "region", "run", "runs", *(f"after_{name}" for name in LISTS))
    )
    offset, offset_step, far_run = (
        alias(f"wide_{name}", fields[name].padded(far_bits)) for name in ("offset", "offset_step", "run")
    )
    address, address_step, near_run = (
        alias(f"near_{name}", fields[name].padded(sram_bits + 2)) for name in ("address", "address_step", "run")
    )
    base = choice("base", in_arena, regions.network_address, regions.arena_address)
    size = widened(choice("size", in_arena, regions.network_size, regions.arena_size), far_bits)

    # Where the next run starts, and what is left of this one.
    far, new_far, far_end = (wire(name, far_bits) for name in ("far_start", "new_far", "far_end"))
    near, new_near, near_end = (wire(name, len(address)) for name in ("near_start", "new_near", "near_end"))
    begun, new_begun = wire("begun", SIZE_BITS), wire("new_begun", SIZE_BITS)
    at, new_at = wire("at", AXI_ADDRESS_BITS), wire("new_at", AXI_ADDRESS_BITS)
    left, new_left, new_address = wire("left", len(run)), wire("new_left", len(run)), wire("new_address", sram_bits)
    good, met, starts, opens, moves, steps_run, steps_burst, ends_run = map(
        wire, ("good", "met", "starts", "opens", "moves", "steps_run", "steps_burst", "ends_run")
    )
    for name, enable, d, q in (
        ("run_state", steps_run, [new_far, new_near, new_begun], [far, near, begun]),
        ("burst_state", steps_burst, [new_at, new_left, new_address], [at, left, burst.address]),
    ):
        instance(name, gated_register(len(join(d))), clk=clk, enable=enable, d=join(d), q=join(q))

    most, beat_bits = BURST_BEATS * npu.bus_bytes, index_bits(npu.bus_bytes)
    within, room = alias("within_burst", bits(at)[: index_bits(most)].padded(len(left))), wire("room", len(left))
    length, last_byte = wire("length", len(left)), wire("last_byte", len(burst.length))
    in_beat = alias("in_beat", bits(at)[:beat_bits].padded(len(last_byte)))
    far_length, near_length = widened(length, AXI_ADDRESS_BITS), alias("near_length", bits(length)[:sram_bits])
    drive(join([burst.lane, burst.length]), bits(at)[: len(burst.lane)] + bits(length)[: len(burst.length)])
    drive(request.address, constant(0, beat_bits) + bits(at)[beat_bits:])
    drive(join([request.more, request.id]), bits(last_byte)[beat_bits:].padded(len(request.more) + len(request.id)))
    unused(bits(last_byte)[:beat_bits])
    own_opcode, limit = int(Opcode.STORE if stores else Opcode.LOAD), npu.sram_bytes
    is_store = alias("is_store", constant(int(stores), 1))

    @always_comb
    def check() -> None:
        good.next = opcode == own_opcode and spare_bits == 0 and run != 0 and runs != 0
        met.next = (
            finished.computes >= after_computes and finished.loads >= after_loads and finished.stores >= after_stores
        )
        far_end.next = far + far_run
        near_end.next = near + near_run
        room.next = most - within

    @always_comb
    def judge() -> None:
        faults.command.next = command.valid and not good
        faults.region.next = state == states.CHECK and (far_end > size or (is_store and not in_arena))
        faults.sram.next = state == states.CHECK and near_end > limit
        blocked.next = state == states.WAIT and command.valid and not met
        starts.next = state == states.WAIT and command.valid and good and met
        ends_run.next = left <= room
        length.next = left if left <= room else room

    @always_comb
    def offer() -> None:
        opens.next = state == states.CHECK and not faults.region and not faults.sram
        request.valid.next = running and state == states.BURST and burst.ready
        burst.valid.next = running and state == states.BURST and request.ready
        moves.next = running and state == states.BURST and request.ready and burst.ready
        burst.ends_command.next = ends_run and begun == runs
        last_byte.next = in_beat + burst.length - 1

    @always_comb
    def step() -> None:
        steps_run.next = starts or opens
        steps_burst.next = opens or moves
        command.ready.next = moves and burst.ends_command

    @always_comb
    def follow() -> None:
        if state == states.WAIT:
            new_far.next = offset
            new_near.next = address
            new_begun.next = 0
        else:
            new_far.next = far + offset_step
            new_near.next = near + address_step
            new_begun.next = begun + 1
        if state == states.CHECK:
            new_at.next = base + far[AXI_ADDRESS_BITS:]
            new_left.next = run
            new_address.next = near[sram_bits:]
        else:
            new_at.next = at + far_length
            new_left.next = left - length
            new_address.next = burst.address + near_length

    @always(clk.posedge)
    def change() -> None:
        if clear or command.ready:
            state.next = states.WAIT
        elif starts or (moves and ends_run):
            state.next = states.CHECK
        elif opens:
            state.next = states.BURST

    return [check, judge, offer, step, follow, change]
