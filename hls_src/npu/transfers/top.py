"""The AXI4 manager port, and all that shares it."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.counter import event_counter
from dexgen.blocks.decode import index_bits
from dexgen.blocks.pipeline import registered
from dexgen.blocks.select import choice, masked
from dexgen.blocks.tree import add_columns
from dexgen.hdl import (
    Bundle,
    Net,
    Processes,
    Signals,
    alias,
    bits,
    bundle_in,
    bundle_out,
    connect,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    sink_of,
    source_of,
    unused,
    wire,
)
from dexgen.npu.commands import COUNT_BITS
from dexgen.npu.dispatcher import COMMAND
from dexgen.npu.fields import picked
from dexgen.npu.links import sram_data, sram_read, sram_write
from dexgen.npu.shape import AXI_ADDRESS_BITS, Npu
from dexgen.npu.transfers.fetcher import fetcher
from dexgen.npu.transfers.links import COUNTS, REGIONS, REQUEST, manager_bus, read_beats
from dexgen.npu.transfers.loads import load_engine
from dexgen.npu.transfers.stores import store_engine, write_beats
from dexgen.npu.transfers.walker import transfer_walker

FAULTS = Signals(command=1, region=1, sram=1, bus_read=1, bus_write=1)
_INCREMENTING = 1
_UNBUFFERED = 0b0010  # Normal memory, neither cached nor buffered: a write's response means that the CPU will see it.


@module("dexgen_npu_request_register", flatten=True)
def _request_register() -> Processes:
    """Holds a request on an address channel, from the clock after it is taken."""
    clk, rst, loads = port_in("clk"), port_in("rst"), wire("loads")
    request, held = bundle_in("request", REQUEST), bundle_out("held", REQUEST)
    drive(join(held.fields.values()), join(vars(registered("kept", clk, loads, request.fields)).values()))

    @always_comb
    def accept() -> None:
        request.ready.next = held.ready or not held.valid
        loads.next = request.valid and (held.ready or not held.valid)

    @always(clk.posedge)
    def offer() -> None:
        held.valid.next = not rst and (loads or not request.ready)

    return [accept, offer]


def _address_channel(npu: Npu, bus: Bundle, channel: str, clk: Net, rst: Net) -> Bundle:
    """Place the register of the channel `ar` or `aw`. Returns the sink for its requests."""
    names = {"valid": "valid", "ready": "ready", "address": "addr", "more": "len", "id": "id"}
    held = sink_of(REQUEST, **{member: bus[channel + name] for member, name in names.items()})
    fixed = {"size": index_bits(npu.bus_bytes), "burst": _INCREMENTING, "lock": 0, "cache": _UNBUFFERED, "prot": 0}
    for name, value in fixed.items():
        drive(bus[channel + name], constant(value, len(bus[channel + name])))
    request: Bundle = instance(f"{channel}_register", _request_register(), clk=clk, rst=rst, held=held).request
    return request


@module("dexgen_npu_transfers")
def transfers(npu: Npu) -> Processes:
    """Fetches commands, and runs the loads and the stores. Fetches go ahead of loads on the read channel.

    Bursts begin only while running, and those that have begun are completed; quiet then rises. clear, which must wait
    for that, forgets the program, and start reads the next one's settings. A list is stuck while it has nothing in
    flight and its next command waits. bytes_read and bytes_written are those of this clock.
    """
    clk, rst, clear, start, running = map(port_in, ("clk", "rst", "clear", "start", "running"))
    bus, regions = bundle_out("m_axi", manager_bus(npu)), bundle_in("regions", REGIONS, prefix="")
    lengths, program = bundle_in("length", COUNTS), port_in("program_offset", AXI_ADDRESS_BITS)
    counts = {"computes": port_in("computes", COUNT_BITS)}
    counts |= {name: port_out(name, COUNT_BITS) for name in ("loads", "stores")}
    faults, outside, quiet = bundle_out("fault", FAULTS), port_out("outside"), port_out("quiet")
    loads_stuck, stores_stuck, clocked = port_out("loads_stuck"), port_out("stores_stuck"), {"clk": clk, "clear": clear}
    arrives, for_fetcher, for_load, sends, answered = map(
        wire, ("arrives", "for_fetcher", "for_load", "sends", "answered")
    )

    ports = picked(regions, "network_address", "network_size") | {"program_offset": program, "length": lengths}
    ports |= {"beat": source_of(read_beats(npu), valid=for_fetcher, data=bus.rdata, last=bus.rlast), "beat_id": bus.rid}
    ports |= {"computes": bundle_out("command", COMMAND), "outside": outside, "start": start, "running": running}
    fetch = instance("fetcher", fetcher(npu), **ports, **clocked)
    ports = {"running": running, "regions": regions, "finished": source_of(COUNTS, **counts), **clocked}
    load_walk = instance("load_walker", transfer_walker(npu, False), command=fetch.loads, **ports)
    store_walk = instance("store_walker", transfer_walker(npu, True), command=fetch.stores, **ports)

    ports = {"beat": source_of(read_beats(npu), valid=for_load, data=bus.rdata, last=bus.rlast), "has_room": bus.rready}
    ports["write"] = bundle_out("load_write", sram_write(npu))
    load = instance("load_engine", load_engine(npu), burst=load_walk.burst, **ports, **clocked)
    beat = sink_of(write_beats(npu), **{name: bus[f"w{name}"] for name in write_beats(npu).widths})
    ports = {"read": bundle_out("store_read", sram_read(npu)), "data": bundle_in("store_data", sram_data(npu))}
    ports |= {"beat": beat, "answered": answered}
    store = instance("store_engine", store_engine(npu), burst=store_walk.burst, **ports, **clocked)
    for name, engine in (("loads", load), ("stores", store)):
        instance(f"count_{name}", event_counter(COUNT_BITS), step=engine.finished, count=counts[name], **clocked)

    connect(store_walk.request, _address_channel(npu, bus, "aw", clk, rst))
    fetches, wants_load = fetch.request.valid, load_walk.request.valid
    reads, may_read, may_load = wire("reads"), wire("may_read"), wire("may_load")
    chosen = {
        name: choice(f"read_{name}", fetches, load_walk.request[name], fetch.request[name]) for name in REQUEST.fields
    }
    connect(source_of(REQUEST, valid=reads, ready=may_read, **chosen), _address_channel(npu, bus, "ar", clk, rst))
    connect(may_read, fetch.request.ready)
    connect(may_load, load_walk.request.ready)
    drive(bus.bready, constant(1, 1))
    unused(bus.bid)

    count_bits = npu.bus_bytes.bit_length()
    drive(port_out("bytes_read", count_bits), constant(0, count_bits - 1) + arrives)
    strobed = add_columns("strobed", [masked("sent", sends, bus.wstrb)], count_bits)
    drive(port_out("bytes_written", count_bits), strobed)
    command, region, sram = (
        alias(f"{name}_faults", bits(load_walk.fault[name]) + store_walk.fault[name])
        for name in ("command", "region", "sram")
    )
    fetcher_quiet, loads_quiet, stores_quiet = fetch.quiet, load.quiet, store.quiet
    loads_blocked, stores_blocked = load_walk.blocked, store_walk.blocked

    @always_comb
    def share() -> None:
        reads.next = fetches or wants_load
        arrives.next = bus.rvalid and bus.rready
        for_load.next = bus.rvalid and bus.rready and bus.rid == 0
        for_fetcher.next = bus.rvalid and bus.rready and bus.rid != 0
        sends.next = bus.wvalid and bus.wready
        answered.next = bus.bvalid

    @always_comb
    def yield_to_fetches() -> None:
        may_load.next = may_read and not fetches

    @always_comb
    def report() -> None:
        faults.command.next = command != 0
        faults.region.next = region != 0
        faults.sram.next = sram != 0
        faults.bus_read.next = arrives and bus.rresp != 0
        faults.bus_write.next = bus.bvalid and bus.bresp != 0
        quiet.next = fetcher_quiet and loads_quiet and stores_quiet
        loads_stuck.next = loads_blocked and loads_quiet
        stores_stuck.next = stores_blocked and stores_quiet

    return [share, yield_to_fetches, report]
