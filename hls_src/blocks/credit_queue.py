"""A short, wide queue for answers that cannot be held back, so that each takes a credit when it is asked for."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.gating import latch_rows
from dexgen.blocks.select import one_of_many
from dexgen.blocks.storage import write_latch
from dexgen.hdl import (
    Flow,
    Processes,
    Stream,
    alias,
    bits,
    bundle_in,
    bundle_out,
    drive,
    instance,
    module,
    port_in,
    port_out,
    wire,
)


@module(lambda depth, width, late: f"dexgen_credit_queue_{depth}x{width}{'_late' * late}")
def credit_queue(depth: int, width: int, late: bool = False) -> Processes:
    """First in, first out, in latches. reserve takes a credit, which has_credit must show, for one later push.

    An item is offered on pop from the clock after its push, and its credit shows in the clock after its pop. While the
    queue is empty, pop's data is zero. push's valid must settle before clk falls, unless the name ends in
    `late`: then the write latch opens on every clock.
    """
    clk, clear, reserve, has_credit = port_in("clk"), port_in("clear"), port_in("reserve"), port_out("has_credit")
    push, pop = bundle_in("push", Flow(data=width)), bundle_out("pop", Stream(data=width))
    head, tail, full, writes, reads = (wire(name, depth) for name in ("head", "tail", "full", "writes", "reads"))
    after_head = alias("after_head", bits(head)[-1] + bits(head)[:-1])
    after_tail = alias("after_tail", bits(tail)[-1] + bits(tail)[:-1])
    credits, popped = wire("credits", depth.bit_length()), wire("popped")
    master = instance("master", write_latch(width), clk=clk, enable=1 if late else push.valid, d=push.data).q
    drive(pop.data, one_of_many("read", reads, latch_rows("row", clk, writes, [master] * depth)))

    @always_comb
    def choose() -> None:
        writes.next = tail if push.valid else 0
        reads.next = head & full
        pop.valid.next = full != 0
        has_credit.next = credits != 0

    @always_comb
    def leave() -> None:
        popped.next = pop.valid and pop.ready

    @always(clk.posedge)
    def move() -> None:
        if push.valid:
            tail.next = after_tail
        if popped:
            head.next = after_head
            full.next = (full & ~head) | writes
        else:
            full.next = full | writes
        if reserve and not popped:
            credits.next = credits - 1
        elif popped and not reserve:
            credits.next = credits + 1
        if clear:
            head.next = 1
            tail.next = 1
            full.next = 0
            credits.next = depth

    return [choose, leave, move]
