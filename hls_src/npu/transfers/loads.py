"""The data of loads, from the bus to the SRAM."""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.blocks.gating import latch_rows
from dexgen.blocks.pipeline import registered
from dexgen.blocks.select import masked
from dexgen.blocks.storage import write_latch
from dexgen.hdl import (
    Processes,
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
    unused,
    wire,
)
from dexgen.npu.fields import picked
from dexgen.npu.links import sram_write
from dexgen.npu.shape import Npu
from dexgen.npu.transfers.cutting import beat_counter, burst_cutter
from dexgen.npu.transfers.links import bursts, read_beats


@module("dexgen_npu_load_engine")
def load_engine(npu: Npu) -> Processes:
    """Keeps each burst until its data has come. Beats gather in a word, which is written from the clock after its last.

    A beat may come only with has_room high. finished is high as a command's last write is taken.
    """
    clk, clear = port_in("clk"), port_in("clear")
    burst, beat = bundle_in("burst", bursts(npu)), bundle_in("beat", read_beats(npu))
    write, has_room = bundle_out("write", sram_write(npu)), port_out("has_room")
    finished, quiet, completes = port_out("finished"), port_out("quiet"), wire("completes")
    part = instance("cutter", burst_cutter(npu, npu.bursts_in_flight), clk=clk, clear=clear, burst=burst).part
    connect(completes, part.ready)
    place = picked(part, "lane", "count")
    beats = instance("beats", beat_counter(npu), clk=clk, clear=clear, step=beat.valid, last=completes, lane=part.lane)
    master = instance("master", write_latch(npu.bus), clk=clk, enable=1, d=beat.data).q  # valid may come late.
    loads = masked("loads", beat.valid, beats.lines)
    drive(write.data, join(latch_rows("beat", clk, loads, [master] * len(loads))))
    held = registered("held", clk, completes, place | picked(part, "address", "ends_command"))
    drive(join([write.address, write.count, write.offset]), join([held.address, constant(0, 1), held.count, held.lane]))
    fills_word, expecting = alias("fills_word", bits(beats.lines)[-1]), part.valid
    unused(part.ends_burst)

    @always_comb
    def report() -> None:
        completes.next = beat.valid and (beat.last or fills_word)
        has_room.next = write.ready or not write.valid
        finished.next = write.valid and write.ready and held.ends_command
        quiet.next = not expecting and not write.valid

    @always(clk.posedge)
    def offer() -> None:
        write.valid.next = not clear and (completes or not has_room)

    return [report, offer]
