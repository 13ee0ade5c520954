"""Which filters still want the beat on offer, and so which groups see it."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.array.shape import Array
from dexgen.blocks.select import one_of
from dexgen.blocks.storage import gated_register
from dexgen.hdl import Processes, alias, bits, constant, drive, instance, join, module, port_in, port_out, wire


@module("array_dispatcher", flatten=True)
def dispatcher(array: Array) -> Processes:
    """A beat that no filter wants is not loaded, so nothing moves. Otherwise the units that want it are connected.

    left is high for the filters whose output has left. arriving and active mark those that wanted the beat in the
    pipeline's last stage but one, and in its last. A unit is stale in the clock after it is connected, or after a
    beat with turning high. clear disconnects every unit, and known is low until the next load.
    """
    filters, units = array.filters, len(array.units)
    clk, rst, clear = port_in("clk"), port_in("rst"), port_in("clear")
    advance, take, turning = port_in("advance"), port_in("take"), port_in("turning")
    levels, used, left = port_in("levels", len(array.partitions)), port_in("used", filters), port_in("left", filters)
    load, known = port_out("load"), port_out("known")
    connected, stale = port_out("connected", units), port_out("stale", units)
    arriving, active = port_out("arriving", filters), port_out("active", filters)

    live, taken = wire("live", filters), wire("taken", filters)
    served = [[array.place(unit[0], level) for unit in array.units] for level in range(len(levels))]
    wanting = one_of(
        "wanting", levels, [join(bits(live)[p[0]] if p else constant(0, 1) for p in row) for row in served]
    )
    next_connected, next_stale = wire("next_connected", units), wire("next_stale", units)
    switching, moving = wire("switching"), wire("moving")
    instance("connections", gated_register(units), clk=clk, enable=switching, d=next_connected, q=connected)

    queue = wire("queue", array.depth * filters)
    shifted = alias("shifted", bits(taken) + bits(queue)[:-filters] + next_stale)
    following = wire("following", len(shifted))
    instance("pipeline", gated_register(len(shifted)), clk=clk, enable=moving, d=following, q=bits(queue) + stale)
    drive(bits(arriving) + active, bits(queue)[-2 * filters :])

    @always_comb
    def want() -> None:
        live.next = used & ~left
        known.next = connected != 0

    @always_comb
    def accept() -> None:
        load.next = take and live != 0
        taken.next = live if take else 0

    @always_comb
    def connect() -> None:
        next_connected.next = 0 if clear else wanting
        switching.next = clear or (load and wanting != connected)
        if not load:
            next_stale.next = 0
        elif turning:
            next_stale.next = wanting
        else:
            next_stale.next = wanting & ~connected

    @always_comb
    def move() -> None:
        moving.next = advance or rst
        following.next = 0 if rst else shifted

    return [want, accept, connect, move]
