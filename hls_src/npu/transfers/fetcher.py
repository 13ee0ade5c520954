"""The command fetcher: each list comes from external memory through a ring in one small memory."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.decode import decode, index_bits
from dexgen.blocks.gating import latch_rows
from dexgen.blocks.memory import single_port
from dexgen.blocks.select import masked, one_of, priority
from dexgen.blocks.storage import gated_register, write_latch
from dexgen.blocks.tree import add_up
from dexgen.hdl import (
    Bits,
    MemoryPort,
    Processes,
    Stream,
    alias,
    bits,
    bundle_in,
    bundle_out,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    source_of,
    unused,
    widened,
    wire,
)
from dexgen.npu.commands import COMPUTE, COUNT_BITS, TRANSFER
from dexgen.npu.shape import AXI_ADDRESS_BITS, FETCH_BYTES, RING_BYTES, Npu
from dexgen.npu.transfers.links import COUNTS, ID_BITS, REQUEST, read_beats

_UNIT_BITS = index_bits(TRANSFER.size)  # Places and lengths in a program are counted in transfer commands.
_PLACE_BITS, _FETCH_UNITS = AXI_ADDRESS_BITS - _UNIT_BITS, FETCH_BYTES // TRANSFER.size
_FORMATS = {"loads": TRANSFER, "computes": COMPUTE, "stores": TRANSFER}
"""In order of priority: a program starts with loads."""
_MEMORY_BYTES = sum(RING_BYTES.values())
_BASES = {"computes": 0, "loads": RING_BYTES["computes"], "stores": RING_BYTES["computes"] + RING_BYTES["loads"]}


@module("dexgen_npu_command_ring_{size}_of_{ring_bytes}")
def _ring(npu: Npu, size: int, ring_bytes: int) -> Processes:
    """One list, of `units` from `first` on. It asks for `length` more from `place` whenever the ring has room for them.

    arrives marks a beat, which goes to write_index. While no command is offered, it wants the next one's beats from
    read_index. word has each in the clock after its grant, and the command is offered from the clock after its last.
    """
    clk, clear, start, quiet = port_in("clk"), port_in("clear"), port_in("start"), port_out("quiet")
    first, units = port_in("first", _PLACE_BITS), port_in("units", COUNT_BITS + 2)
    asks, asked, place = port_out("asks"), port_in("asked"), port_out("place", _PLACE_BITS)
    length, arrives = port_out("length", _FETCH_UNITS.bit_length()), port_in("arrives")
    wants, granted, word = port_out("wants"), port_in("granted"), port_in("word", npu.bus)
    command, beats, depth = (
        bundle_out("command", Stream(data=8 * size)),
        size // npu.bus_bytes,
        ring_bytes // npu.bus_bytes,
    )
    claimed, filled, drained, used = (wire(n, depth.bit_length()) for n in ("claimed", "filled", "drained", "used"))
    for name, pointer in (("write_index", filled), ("read_index", drained)):
        drive(port_out(name, index_bits(depth)), bits(pointer)[:-1])

    left, new_left, room = (wire(name, len(units)) for name in ("left", "new_left", "room"))
    new_place, moves, length_bits = wire("new_place", _PLACE_BITS), wire("moves"), len(length)
    state = bits(new_left) + new_place
    instance("list_state", gated_register(len(state)), clk=clk, enable=moves, d=state, q=bits(left) + place)
    within = alias("within_fetch", bits(place)[: index_bits(_FETCH_UNITS)].padded(len(units)))
    far, taken = widened(length, _PLACE_BITS), widened(length, len(units))
    fetched = alias("fetched", (constant(0, 1) * (_UNIT_BITS - index_bits(npu.bus_bytes)) + length).padded(len(used)))
    most_used = depth - FETCH_BYTES // npu.bus_bytes

    turn, landing = wire("turn", beats.bit_length()), wire("landing", beats)
    turn_lines, lands_last = decode("turn_line", turn, beats), alias("lands_last", bits(landing)[-1])
    drive(command.data, join(latch_rows("part", clk, landing, [word] * beats)))

    @always_comb
    def measure() -> None:
        room.next = _FETCH_UNITS - within
        used.next = claimed - drained
        moves.next = start or asked
        quiet.next = claimed == filled
        wants.next = filled != drained and turn != beats

    @always_comb
    def ask() -> None:
        length.next = left[length_bits:] if left <= room else room[length_bits:]
        asks.next = left != 0 and used <= most_used

    @always_comb
    def advance() -> None:
        if start:
            new_place.next = first
            new_left.next = units
        else:
            new_place.next = place + far
            new_left.next = left - taken

    @always(clk.posedge)
    def follow() -> None:
        if asked:
            claimed.next = claimed + fetched
        if arrives:
            filled.next = filled + 1
        if granted:
            drained.next = drained + 1
            turn.next = turn + 1
        landing.next = turn_lines if granted else 0
        if lands_last:
            command.valid.next = True
        if clear or (command.valid and command.ready):
            command.valid.next = False
            turn.next = 0
        if clear:
            claimed.next = 0
            filled.next = 0
            drained.next = 0
            landing.next = 0

    return [measure, ask, advance, follow]


@module("dexgen_npu_fetcher")
def fetcher(npu: Npu) -> Processes:
    """After start, and while running, fetches the three lists in bursts that cross no multiple of 128 bytes.

    The memory takes a beat that arrives, and otherwise gives one to the first list that wants it: loads, computes,
    stores. outside says that the program does not lie in the network.
    """
    clk, clear, start, running = map(port_in, ("clk", "clear", "start", "running"))
    network, size, program = (
        port_in(n, AXI_ADDRESS_BITS) for n in ("network_address", "network_size", "program_offset")
    )
    lengths, request = bundle_in("length", COUNTS), bundle_out("request", REQUEST)
    beat, beat_id = bundle_in("beat", read_beats(npu)), port_in("beat_id", ID_BITS)
    outside, quiet = port_out("outside"), port_out("quiet")

    place, firsts = bits(program)[_UNIT_BITS:], {}
    units = {name: bits(lengths[name]) for name in _BASES}
    units["computes"] = constant(0, index_bits(COMPUTE.size // TRANSFER.size)) + lengths.computes
    for name, own in units.items():
        firsts[name], place = place[:_PLACE_BITS], add_up(f"after_{name}", [place, own], _PLACE_BITS + 1)
    # The settings are written some clocks before start, so their sum has a clock of its own.
    stop = instance("program_end", gated_register(len(place)), clk=clk, enable=clear, d=place).q
    limit = alias("limit", bits(size)[_UNIT_BITS:].padded(len(place)))

    count, depth = len(_FORMATS), _MEMORY_BYTES // npu.bus_bytes
    asked, granted, takes, free, reading = (
        wire("asked", count),
        wire("granted", count),
        *map(wire, ("takes", "free", "reading")),
    )
    arriving, found = (
        bits(masked("arriving", beat.valid, decode("id_line", beat_id, count + 1))),
        wire("found", npu.bus),
    )
    word = instance("master", write_latch(npu.bus), clk=clk, enable=reading, d=found).q
    rings, indices = [], dict[str, list[Bits]](write_index=[], read_index=[])
    for i, (name, layout) in enumerate(_FORMATS.items()):
        ports = {"first": firsts[name], "units": units[name].padded(COUNT_BITS + 2), "word": word, "start": start}
        ports |= {"asked": bits(asked)[i], "granted": bits(granted)[i], "arrives": arriving[i + 1]}
        ports["command"] = bundle_out(name, Stream(data=8 * layout.size))
        rings.append(instance(f"{name}_ring", _ring(npu, layout.size, RING_BYTES[name]), clk=clk, clear=clear, **ports))
        base = constant(_BASES[name] // npu.bus_bytes, index_bits(depth))
        for side, known in indices.items():
            known.append(bits(rings[-1][side]) + base[len(rings[-1][side]) :])

    asking, wanting = alias("asking", join(ring.asks for ring in rings)), join(ring.wants for ring in rings)
    asker, reader = priority("asker", asking), priority("reader", wanting)
    drive(asked, masked("asks_now", takes, asker.chosen))
    drive(granted, masked("reads_now", free, reader.chosen))
    offset = one_of("offset", asker.chosen, [ring.place for ring in rings])
    drive(request.address, constant(0, _UNIT_BITS) + add_up("from", [bits(network)[_UNIT_BITS:], offset], _PLACE_BITS))
    drive(request.id, one_of("id", asker.chosen, [constant(i + 1, ID_BITS) for i in range(count)]))
    length = one_of("fetch_length", asker.chosen, [ring.length for ring in rings])
    beats = alias("beats", (constant(0, 1) * (_UNIT_BITS - index_bits(npu.bus_bytes)) + length).padded(8))
    address = one_of("index", arriving[1:] + granted, indices["write_index"] + indices["read_index"])
    enable, settled = wire("enable"), alias("settled", join(ring.quiet for ring in rings))
    written = masked("written", beat.valid, beat.data)
    port = source_of(MemoryPort(depth, npu.bus), enable=enable, write=beat.valid, address=address, d=written, q=found)
    instance("commands", single_port(depth, npu.bus), clk=clk, port=port)
    unused(
        beat.last, arriving[0], asker.ready, reader.ready, *(bits(net)[:_UNIT_BITS] for net in (network, size, program))
    )
    all_settled = 2**count - 1

    @always_comb
    def steer() -> None:
        outside.next = stop > limit
        request.valid.next = running and asking != 0
        takes.next = running and request.ready
        request.more.next = beats - 1
        free.next = not beat.valid
        enable.next = beat.valid or granted != 0
        quiet.next = settled == all_settled

    @always(clk.posedge)
    def follow() -> None:
        reading.next = granted != 0

    return [steer, follow]
