"""State that is written only now and then. These are the only modules that gate a clock or hold a latch.

The weight latches assign without blocking. That keeps a row from racing its master in any simulator, and
lets Verilator skip the logic behind a row until it is written.
"""

from __future__ import annotations

from myhdl import always, always_comb

from dexgen.hdl import Processes, drive, instance, module, port_in, port_out, scan, scan_port, target, unused, wire

CLOCK_GATE = "dexgen_clock_gate"


@module(CLOCK_GATE, waive=("LATCH",), flatten=True)
def clock_gate() -> Processes:
    """Passes the pulses of clk that begin while enable is high. Each target maps it to its own cell."""
    clk, enable, gated = port_in("clk"), port_in("enable"), port_out("gated")
    held = wire("held")
    if scan():
        forced = scan_port()

        @always_comb
        def hold_or_force() -> None:
            if not clk:
                held.next = enable or forced

    @always_comb
    def hold() -> None:
        if not clk:
            held.next = enable

    @always_comb
    def gate() -> None:
        gated.next = clk & held

    return [hold_or_force if scan() else hold, gate]


def no_clock_gate() -> None:
    """In place of a gate that an FPGA does without, so that every module has the same ports on both targets."""
    if scan():
        unused(scan_port())


@module("dexgen_register_{width}", flatten=True)
def gated_register(width: int) -> Processes:
    """q takes d on a rising edge of clk with enable high. On an ASIC the other edges never reach it."""
    clk, enable = port_in("clk"), port_in("enable")
    d, q = port_in("d", width), port_out("q", width)

    if target() == "fpga":
        no_clock_gate()

        @always(clk.posedge)
        def load_if_enabled() -> None:
            if enable:
                q.next = d

        return [load_if_enabled]

    gated = instance("gate", clock_gate(), clk=clk, enable=enable).gated

    @always(gated.posedge)
    def load() -> None:
        q.next = d

    return [load]


@module("dexgen_register_of_copies_{width}")
def register_of_copies(width: int) -> Processes:
    """A register in a module of its own, so that synthesis keeps bits that repeat and layout can spread them out."""
    clk, enable = port_in("clk"), port_in("enable")
    instance("bits", gated_register(width), clk=clk, enable=enable, d=port_in("d", width), q=port_out("q", width))
    return []


@module("dexgen_write_latch_{width}")
def write_latch(width: int) -> Processes:
    """The master latch that many weight rows share: open while clk is low and enable is high.

    With a row's own latch it makes an edge-triggered register, at about 60 % of the area of flip-flops.
    enable must settle before clk falls. On an FPGA it is a wire, and the rows are registers.
    """
    clk, enable = port_in("clk"), port_in("enable")
    d, q = port_in("d", width), port_out("q", width)

    if target() == "fpga":
        drive(q, d)
        unused(clk, enable)
        return []

    @always(clk, enable, d)
    def hold() -> None:
        if enable and not clk:
            q.next = d

    return [hold]


@module("dexgen_weight_row_{width}")
def weight_row(width: int) -> Processes:
    """q takes d on a rising edge of clk with enable high. d must come from a write latch."""
    clk, enable = port_in("clk"), port_in("enable")
    d, q = port_in("d", width), port_out("q", width)

    if target() == "fpga":
        instance("row", gated_register(width), clk=clk, enable=enable, d=d, q=q)
        return []

    gated = instance("gate", clock_gate(), clk=clk, enable=enable).gated

    @always(gated, d)
    def hold() -> None:
        if gated:
            q.next = d

    return [hold]


@module("dexgen_shadow_row_{width}")
def shadow_row(width: int) -> Processes:
    """Takes d on a clock with enable high, and holds it for a weight row to take on a later one.

    enable must settle before clk falls. On an ASIC it is that row's write latch, so q changes half a clock early.
    """
    row = gated_register(width) if target() == "fpga" else write_latch(width)
    if target() != "fpga":
        no_clock_gate()
    ports = {"enable": port_in("enable"), "d": port_in("d", width), "q": port_out("q", width)}
    instance("row", row, clk=port_in("clk"), **ports)
    return []
