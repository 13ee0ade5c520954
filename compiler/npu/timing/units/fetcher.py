"""The command fetcher: an array of three rings, in their order of priority. All lengths are in bytes."""

from typing import Any

from dexgen.compiler.npu.timing.units import memory
from dexgen.compiler.npu.timing.units.state import Shape, registers
from dexgen.npu.shape import FETCH_BYTES
from dexgen.support.compiled import inner

ORDER = ("loads", "computes", "stores")
LOADS, COMPUTES, STORES = range(3)

RING = registers("size room place stop arrived drained turn due")


@inner
def offers(ring: Any, now: int) -> bool:
    return bool(0 < ring.due <= now)


@inner
def take(ring: Any) -> None:
    ring.due = ring.turn = 0


@inner
def step(rings: Any, m: Any, shape: Shape, now: int, arriving: int) -> bool:
    """`arriving` is the ring that gets a beat, or no ring's number. Returns whether it asks memory for a burst."""
    asked, port_free = False, not 0 <= arriving < len(rings)
    for number in range(len(rings)):
        ring = rings[number]
        if ring.place < ring.stop and ring.room >= FETCH_BYTES and not asked:
            length = min(ring.stop - ring.place, FETCH_BYTES - (ring.place & FETCH_BYTES - 1))
            memory.ask(m, now, length // shape.bus_bytes, number)
            ring.place, ring.room, asked = ring.place + length, ring.room - length, True
        if ring.turn < ring.size and ring.drained < ring.arrived and port_free:
            ring.drained, ring.room, port_free = ring.drained + 1, ring.room + shape.bus_bytes, False
            ring.turn += shape.bus_bytes
            ring.due = (now + 2) * (ring.turn == ring.size)
        ring.arrived += arriving == number
    return asked
