"""The dispatcher, and what joins the core's three units and shares the SRAM's port among them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.timing.profile import Counts
from dexgen.compiler.npu.timing.units import array, gatherer, outputs
from dexgen.compiler.npu.timing.units.array import ARRAY, MULTIPLYING
from dexgen.compiler.npu.timing.units.gatherer import GATHERER, TAP
from dexgen.compiler.npu.timing.units.outputs import OUTPUTS
from dexgen.compiler.npu.timing.units.state import Shape, registers
from dexgen.npu.commands import Opcode
from dexgen.support.compiled import inner

_MAXIMUM = int(Opcode.MAXIMUM)
_STARVED = Counts._fields.index("stall_transfers")

DISPATCHER = registers("taken finished offered released array_has gather_has output_has")
CORE = (DISPATCHER, GATHERER, ARRAY, OUTPUTS)


@inner
def step(
    d: Any,
    g: Any,
    a: Any,
    o: Any,
    computes: Any,
    planes: NDArray[np.uint8],
    shape: Shape,
    now: int,
    has_loads: bool,
    has_all: bool,
    port_free: bool,
) -> tuple[int, int, int]:
    """`has_loads` and `has_all` say that command `d.taken` is on offer, and which of its waits are met.

    `port_free` says that no write and no store wants the SRAM. Returns the read and the write that it takes from the
    core, or zeros, and the counter of work or stalls that counts this clock, or zero.
    """
    was_idle = outputs.is_idle(o) and not d.released
    maximum = d.offered != 0 and computes[d.taken].opcode == _MAXIMUM
    write, piece = outputs.write_of(o), gatherer.request(g, d.gather_has != 0 and not d.released)
    operand = o.read * port_free
    port_free = port_free and not operand
    gathered = gatherer.read_of(piece) * port_free
    issues = piece != 0 and (port_free or not gatherer.read_of(piece))
    weight = a.read * min(a.reads, 2) * (port_free and not gathered)

    offered, head, fetched = d.taken if d.offered else -1, gatherer.head(g, now), a.fetched
    takes_maxima = computes[o.command].opcode == _MAXIMUM
    output_takes, moves, finished = outputs.step(
        o,
        computes,
        shape,
        -1 if d.output_has else offered,
        d.released != 0,
        operand != 0,
        a.results != 0,
        g.maximum_valid != 0,
    )
    array_takes, took_piece, activity = array.step(
        a,
        computes,
        planes,
        shape,
        now,
        -1 if d.array_has or maximum else offered,
        weight != 0,
        0 if head & TAP else head,
        moves and not takes_maxima,
    )
    gather_takes, ended = gatherer.step(
        g, computes, shape, now, -1 if d.gather_has else offered, issues, took_piece, moves and takes_maxima
    )
    o.has_weights += fetched
    o.has_inputs += ended
    d.finished += finished
    if d.gather_has and d.output_has and (d.array_has or maximum):
        d.offered = d.released = d.array_has = d.gather_has = d.output_has = 0
        d.taken += 1
    else:
        d.offered, d.released = has_loads, has_all
        d.array_has |= array_takes
        d.gather_has |= gather_takes
        d.output_has |= output_takes
    return operand | gathered | weight, write, _STARVED if was_idle and activity != MULTIPLYING else activity
