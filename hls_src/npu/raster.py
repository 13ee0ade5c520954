"""Walking a grid row by row: the pixels of an image that lies in a ring, or the taps of a window."""

from __future__ import annotations

from typing import Any, NamedTuple

from myhdl import always_comb

from dexgen.blocks.select import choice
from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import add_up
from dexgen.hdl import (
    Bits,
    Net,
    Processes,
    Wiring,
    alias,
    bits,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    widened,
    wire,
)
from dexgen.npu.fields import VIEW


class Moves(NamedTuple):
    """The lines that move a cursor, on a clock with `load` high.

    It goes to its first value with `start`, else to the marked one with `rewind`, and else to the following one.
    `mark`, which needs `load`, marks the value that it goes to.
    """

    clk: Net
    load: Wiring
    start: Wiring
    rewind: Wiring | None = None
    mark: Wiring | None = None


class Axis(NamedTuple):
    """A coordinate, as wide as its `first` value."""

    first: Wiring
    step: Wiring


class Point(NamedTuple):
    x: Net
    row: Net
    y: Net | None
    row_ends: Net


def cursor(name: str, moves: Moves, q: Wiring, first: Wiring, following: Wiring) -> None:
    """Place the register `q`."""
    register = gated_register(len(q))
    if moves.rewind is not None:
        marked = wire(f"{name}_marked", len(q))
        following = choice(f"{name}_or_marked", moves.rewind, following, marked)
    d = choice(f"{name}_or_first", moves.start, following, first)
    instance(f"{name}_now", register, clk=moves.clk, enable=moves.load, d=d, q=q)
    if moves.rewind is not None:
        instance(f"{name}_bookmark", register, clk=moves.clk, enable=moves.mark, d=d, q=marked)


def raster(
    name: str, moves: Moves, step: Wiring, columns: Wiring, x: Axis, row: Axis, ring: Wiring, y: Axis | None = None
) -> Point:
    """Place a cursor whose following value, with `step`, is the next point of a grid, and otherwise the same point.

    Along a row x grows. From row to row, y grows and `row` goes round `ring`. The top bits of x and y stay set once
    they are, so that neither wraps. Only a start reads the first values of `row` and y.
    """
    column, now_x = wire(f"{name}_column", len(columns)), wire(f"{name}_x", len(x.first))
    now_row, now_y = wire(f"{name}_row", len(row.first)), wire(f"{name}_y", len(y.first)) if y else None
    counted = instance(f"{name}_count", _counter(len(columns)), count=column, limit=columns, step=step)
    onward = choice(f"{name}_along", step, now_x, _sticky_sum(f"{name}_right", now_x, x.step))
    across = bits(counted.following) + choice(f"{name}_return", counted.wraps, onward, x.first)
    down, below = bits(now_row), bits(ring_sum(f"{name}_round", now_row, row.step, ring))
    first = constant(1, len(columns)) + x.first + row.first
    if y:
        down, below, first = down + now_y, below + _sticky_sum(f"{name}_down", now_y, y.step), first + y.first
    following = across + choice(f"{name}_descend", counted.wraps, down, below)
    cursor(name, moves, join([column, now_x, down]), first, following)
    return Point(now_x, now_row, now_y, counted.wraps)


def pixel_address(name: str, clk: Net, load: Wiring, start: Wiring, offered: Any, held: Any, *more: Wiring) -> Net:
    """Place a walk through the view `name` of a command. Returns its pixel's address, with `more` added.

    `offered` has the fields at the start, and `held` has them from then on.
    """
    base, ring, row_step, pixel_step = (getattr(held, f"{name}_{part}") for part in VIEW if part != "row")
    x = Axis(constant(0, len(ring)), pixel_step)
    row = Axis(bits(getattr(offered, f"{name}_row")).padded(len(ring)), row_step)
    point = raster(name, Moves(clk, load, start), constant(1, 1), held.columns, x, row, ring)
    return address_sum(f"{name}_address", base, point.row, point.x, *more)


def address_sum(name: str, base: Wiring, *offsets: Wiring) -> Net:
    """The sum, one bit wider than `base`. That bit is set if the sum does not fit the others."""
    total = add_up(f"{name}_sum", [base, *offsets], len(base) + 3)
    return instance(name, _overflow(len(base), 3), total=total).address


def ring_sum(name: str, a: Wiring, b: Wiring, ring: Wiring) -> Net:
    """`a + b` modulo `ring`, where both are less than it."""
    width = len(ring)
    return instance(name, _ring_adder(width), a=bits(a).padded(width), b=bits(b).padded(width), ring=ring).total


def _sticky_sum(name: str, a: Wiring, b: Wiring) -> Bits:
    return bits(instance(name, _sticky_adder(len(a)), a=a, b=bits(b).padded(len(a))).total)


@module("dexgen_npu_overflow_{width}_{more}", flatten=True)
def _overflow(width: int, more: int) -> Processes:
    """total, with its upper bits ORed into one."""
    total, address = port_in("total", width + more), port_out("address", width + 1)
    upper, beyond = alias("upper", bits(total)[width:]), wire("beyond")
    drive(address, bits(total)[:width] + beyond)

    @always_comb
    def gather() -> None:
        beyond.next = upper != 0

    return [gather]


@module("dexgen_npu_column_counter_{width}", flatten=True)
def _counter(width: int) -> Processes:
    """What follows count, which with step goes from 1 to limit and then wraps."""
    count, limit, step = port_in("count", width), port_in("limit", width), port_in("step")
    following, wraps = port_out("following", width), port_out("wraps")

    @always_comb
    def follow() -> None:
        wraps.next = step and count == limit
        if not step:
            following.next = count
        elif count == limit:
            following.next = 1
        else:
            following.next = count + 1

    return [follow]


@module("dexgen_npu_sticky_adder_{width}", flatten=True)
def _sticky_adder(width: int) -> Processes:
    """total = a + b, except that a's top bit stays set. b's must be clear."""
    a, b, total = port_in("a", width), port_in("b", width), port_out("total", width)
    top = alias("top", constant(0, width - 1) + bits(a)[-1])

    @always_comb
    def add() -> None:
        total.next = (a + b) | top

    return [add]


@module("dexgen_npu_ring_adder_{width}", flatten=True)
def _ring_adder(width: int) -> Processes:
    """total = a + b, less ring if it reaches it."""
    a, b, ring = (widened(port_in(name, width), width + 1) for name in ("a", "b", "ring"))
    total, plain, wrapped = port_out("total", width), wire("plain", width + 1), wire("wrapped", width + 1)
    drive(total, choice("wrap", bits(wrapped)[-1], bits(wrapped)[:-1], bits(plain)[:-1]))

    @always_comb
    def add() -> None:
        plain.next = a + b

    @always_comb
    def subtract() -> None:
        wrapped.next = plain - ring

    return [add, subtract]
