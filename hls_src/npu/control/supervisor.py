"""From `start` to the interrupt: the checks of the settings, errors, deadlock, and stopping."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import index_bits
from dexgen.blocks.register_bank import WORD_BITS
from dexgen.blocks.tree import add_up
from dexgen.hdl import (
    Processes,
    Signals,
    alias,
    bits,
    bundle_in,
    bundle_out,
    constant,
    join,
    localparams,
    module,
    port_in,
    port_out,
    unused,
    wire,
)
from dexgen.npu.commands import COUNT_BITS
from dexgen.npu.control.register_bank import COMMANDS, STATUS
from dexgen.npu.registers import ALIGNMENT, Error
from dexgen.npu.shape import AXI_ADDRESS_BITS, LISTS
from dexgen.npu.transfers.links import COUNTS, REGIONS
from dexgen.npu.transfers.top import FAULTS

STUCK = Signals(**dict.fromkeys(LISTS, 1))
"""For each list: nothing of it is under way, and its next command waits."""
_PATIENCE = 7  # Clocks for which a deadlock must last, as `stuck` lags behind the counts.


@module("dexgen_npu_supervisor")
def supervisor() -> Processes:
    """After the command start, starting is high for a clock, in which the settings are checked, and then running is.

    When all lists have finished, or at the first fault or the command reset, running falls. Once the bus is quiet, busy
    falls, and done or error rises. halted is the complement of running, and resting that of busy; rst raises both.
    """
    clk, rst, quiet, irq_enable, irq = *map(port_in, ("clk", "rst", "quiet", "irq_enable")), port_out("irq")
    command, status = bundle_in("command", COMMANDS), bundle_out("status", STATUS)
    regions, program = bundle_in("regions", REGIONS, prefix=""), port_in("program_offset", AXI_ADDRESS_BITS)
    lengths, finished, stuck = bundle_in("length", COUNTS), bundle_in("finished", COUNTS), bundle_in("stuck", STUCK)
    excess, outside = port_in("excess", len(LISTS) * (WORD_BITS - COUNT_BITS)), port_in("outside")
    fault, bad_compute, beyond = bundle_in("fault", FAULTS), port_in("bad_compute"), port_in("beyond")
    starting, running, halted, resting, restart = map(port_out, ("starting", "running", "halted", "resting", "restart"))
    errors, found = localparams("ERROR", Error.__members__, len(status.code)), wire("found", len(status.code))
    cancelled, complete, all_stuck, waited = wire("cancelled"), wire("complete"), wire("all_stuck"), wire("waited", 3)

    low = index_bits(ALIGNMENT)
    odd = alias("odd", join(bits(net)[:low] for net in (regions.network_address, regions.arena_address, program)))
    network_end, arena_end = (
        alias(
            f"{name}_end", add_up(f"{name}_sum", [regions[f"{name}_address"], regions[f"{name}_size"]], WORD_BITS + 1)
        )
        for name in ("network", "arena")
    )
    top = alias("top", constant(1 << AXI_ADDRESS_BITS, len(network_end)))
    unused(bits(program)[low:])

    @always_comb
    def watch() -> None:
        complete.next = (
            finished.computes == lengths.computes
            and finished.loads == lengths.loads
            and finished.stores == lengths.stores
        )
        all_stuck.next = (
            (stuck.computes or finished.computes == lengths.computes)
            and (stuck.loads or finished.loads == lengths.loads)
            and (stuck.stores or finished.stores == lengths.stores)
        )
        halted.next = rst or not running
        resting.next = rst or not status.busy
        restart.next = rst or (command.start and not command.reset and not status.busy)

    @always_comb
    def diagnose() -> None:
        found.next = errors.NONE
        if starting:
            if odd != 0:
                found.next = errors.ALIGNMENT
            elif outside or excess != 0 or network_end > top or arena_end > top:
                found.next = errors.REGION
        elif running:
            if fault.bus_read:
                found.next = errors.BUS_READ
            elif fault.bus_write:
                found.next = errors.BUS_WRITE
            elif fault.command or bad_compute:
                found.next = errors.COMMAND
            elif fault.region:
                found.next = errors.REGION
            elif fault.sram or beyond:
                found.next = errors.SRAM
            elif waited == _PATIENCE:
                found.next = errors.DEADLOCK

    @always(clk.posedge)
    def change() -> None:
        starting.next = restart
        running.next = (starting or (running and not complete)) and found == errors.NONE and not command.reset
        if running and all_stuck:
            waited.next = waited + 1
        else:
            waited.next = 0
        if found != errors.NONE:
            status.code.next = found
        if status.busy and not starting and not running and quiet:
            status.busy.next = False
            status.done.next = not cancelled and status.code == errors.NONE
            status.error.next = status.code != errors.NONE
        if restart or command.reset or (command.acknowledge and not status.busy):
            status.done.next = False
            status.error.next = False
            status.code.next = errors.NONE
            cancelled.next = command.reset
        if restart:
            status.busy.next = True
        irq.next = (
            irq_enable
            and (status.done or status.error)
            and not restart
            and not command.acknowledge
            and not command.reset
        )
        if rst:
            starting.next = False
            running.next = False
            status.busy.next = False

    return [watch, diagnose, change]
