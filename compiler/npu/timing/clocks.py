"""The loop over a run's clocks, which joins the units as the NPU's top module does."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.timing.profile import Counts, Ints
from dexgen.compiler.npu.timing.units import array, core, fetcher, gatherer, memory, outputs, state, transfers
from dexgen.compiler.npu.timing.units.state import BYTE_BITS, Shape
from dexgen.support.compiled import inner, kernel

_CLOCKS, _BYTES_READ, _SRAM_READ, _SRAM_WRITTEN = map(
    Counts._fields.index, ("clocks", "bytes_read", "sram_bytes_read", "sram_bytes_written")
)
_BANKS = Counts._fields.index("bank_reads") - _SRAM_READ
_LOAD_DATA = len(fetcher.ORDER)
"""The owner of the beats that no ring gets."""
OPENING_CLOCKS, CLOSING_CLOCKS = 1, 2
"""In which the settings are checked, and in which the end is found and `busy` falls."""
STUCK = -1
_integer: Any = np.int64


class Machine(NamedTuple):
    """The state of each unit."""

    dispatcher: Any
    gatherer: Any
    array: Any
    outputs: Any
    loader: Any
    storer: Any
    rings: Any
    memory: Any


class Log(NamedTuple):
    """By command: the computes, loads and stores. `shares` has one more row, for the clocks after the last compute."""

    starts: Ints
    ends: Ints
    shares: Ints


@kernel(*(unit.__name__ for unit in (array, core, fetcher, gatherer, memory, outputs, state, transfers)))
def run(
    machine: Machine,
    computes: Any,
    loads: Any,
    stores: Any,
    planes: NDArray[np.uint8],
    shape: Shape,
    overlap: bool,
    patience: int,
    log: Log,
) -> int:
    """The clock in which all commands have finished; or `STUCK`, if for `patience` clocks nothing at all has moved.

    Each list has a blank record after its last command. Without `overlap` computes and transfers take turns, and a
    turn lasts for as long as any of its commands can run.
    """
    d, g, a, o, loader, storer, rings, m = machine
    compute_count, load_count, store_count = len(computes) - 1, len(loads) - 1, len(stores) - 1
    first_store, shares = compute_count + load_count, log.shares
    # A bare constant would have Numba compile each function that it reaches a second time.
    now, load_data = _integer(OPENING_CLOCKS), _integer(_LOAD_DATA)
    moved, computing, transferring = 0, True, True
    while d.finished < compute_count or loader.finished < load_count or storer.finished < store_count:
        computed, loaded, stored = d.finished, loader.finished, storer.finished
        compute, load, store, pieces = d.taken, loader.taken, storer.taken, g.issued
        c, inward, outward = computes[compute], loads[load], stores[store]
        load_met = load < load_count and _is_met(inward, computed, loaded, stored)
        store_met = store < store_count and _is_met(outward, computed, loaded, stored)
        has_loads = fetcher.offers(rings[fetcher.COMPUTES], now) and loaded >= c.after_loads
        if not overlap:
            supplied = compute < compute_count and loaded >= c.after_loads and stored >= c.after_stores
            if computing:
                computing = supplied or computed < compute
            else:
                computing = not (load_met or store_met) and transfers.is_quiet(loader) and transfers.is_quiet(storer)
            has_loads, transferring = has_loads and supplied and computing, not computing

        # The SRAM's port: result writes, load writes, store reads, and then the core's reads.
        port_free = not outputs.write_of(o)
        load_write = loader.write * port_free
        port_free = port_free and not load_write
        store_reads = port_free and transfers.wants_read(storer, shape)
        has_all, row = has_loads and _is_met(c, computed, loaded, stored), computed if computed < compute_count else -1
        if has_all and not d.released:
            log.starts[compute] = now
        shares[row, _CLOCKS] += 1
        read, write, activity = core.step(
            d, g, a, o, computes, planes, shape, now, has_loads, has_all, port_free and not store_reads
        )
        if activity:
            shares[row, activity] += 1

        has_beat, ends_burst = transfers.beat_of(storer, now)
        owner, sends, answered = memory.step(m, shape, now, load_write != 0 or not loader.write, has_beat, ends_burst)
        load_met = load_met and transferring and fetcher.offers(rings[fetcher.LOADS], now)
        store_met = store_met and transferring and fetcher.offers(rings[fetcher.STORES], now)
        fetches = fetcher.step(rings, m, shape, now, owner)
        may_load, may_store = (
            not fetches and transfers.has_room_to_load(loader, shape),
            transfers.has_room_to_store(storer, shape),
        )
        load_starts, beats = transfers.walk(loader, inward, shape, load_met, may_load)
        store_starts, _ = transfers.walk(storer, outward, shape, store_met, may_store)
        if beats:
            memory.ask(m, now, beats, load_data)
            shares[compute_count + load, _BYTES_READ] += beats * shape.bus_bytes
        transfers.load(loader, shape, load_write != 0, owner == load_data)
        reading_for = first_store + storer.commands_cut
        store_read = transfers.store(storer, shape, now, store_reads, sends, answered)

        access = read | write | load_write | store_read
        if access:
            row = compute_count + loaded if load_write else reading_for if store_read else row
            column = _SRAM_WRITTEN if write | load_write else _SRAM_READ
            shares[row, column] += access & (1 << BYTE_BITS) - 1
            shares[row, column + _BANKS] += access >> BYTE_BITS
        if load_starts:
            log.starts[compute_count + load] = now
        if store_starts:
            log.starts[first_store + store] = now
        if access or g.issued > pieces or sends or answered or owner != memory.NO_BEAT:
            moved = now
        elif now - moved > patience:
            return STUCK
        now += 1
        if d.taken > compute:
            fetcher.take(rings[fetcher.COMPUTES])
        if loader.taken > load:
            fetcher.take(rings[fetcher.LOADS])
        if storer.taken > store:
            fetcher.take(rings[fetcher.STORES])
        if d.finished > computed:
            log.ends[computed] = now
        if loader.finished > loaded:
            log.ends[compute_count + loaded] = now
        if storer.finished > stored:
            log.ends[first_store + stored] = now
    return int(now)


@inner
def _is_met(command: Any, computes: int, loads: int, stores: int) -> bool:
    return bool(computes >= command.after_computes and loads >= command.after_loads and stores >= command.after_stores)
