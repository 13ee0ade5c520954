"""Hierarchy for MyHDL, which flattens: each distinct module is converted once and then instantiated.

    @module("counter_{width}")
    def counter(width: int) -> Processes:
        '''Becomes the module's comment.'''
        clk, step = port_in("clk"), port_in("step")
        count, following = port_out("count", width), wire("following", width)
        instance("state", gated_register(width), clk=clk, enable=step, d=following, q=count)

        @always_comb
        def increment() -> None:
            following.next = count + 1

        return [increment]

All logic is in MyHDL processes. `Bits` only names wires: slices, concatenations and constants. Signals are
unsigned and wrap; widen operands with `alias`, or `verilator -Wall` objects and carries get lost.

Streams, buses and memory ports are types, each a `Signature`. A module declares its end of one with `bundle_in` or
`bundle_out`, and a parent joins two ends with `connect`, which checks their kinds, widths and directions:

    @module("two_queues")
    def two_queues() -> Processes:
        clocked = {"clk": port_in("clk"), "clear": port_in("clear")}
        first, second = (instance(name, queue(16, 8), **clocked) for name in ("first", "second"))
        connect(bundle_in("x", Stream(data=8)), first.push)
        connect(first.pop, second.push)
        connect(second.pop, bundle_out("y", Stream(data=8)))
        return []

Within `scanning(True)` a clock gate has the input `test_enable`, and so has each module above one. `instance` adds and
connects that port by itself, so no description names it.
"""

from dexgen.hdl.axi import Axi4, AxiLite, AxiStream
from dexgen.hdl.bits import Bits, Wiring, bits, constant, join, words
from dexgen.hdl.convert import Processes, module
from dexgen.hdl.definition import Module, Target, scan, scanning, target, targeting
from dexgen.hdl.scope import (
    Net,
    alias,
    declare_memory,
    drive,
    localparam,
    localparams,
    port_in,
    port_out,
    scan_port,
    unused,
    widened,
    wire,
)
from dexgen.hdl.signatures import (
    Flow,
    MemoryPort,
    RamPort,
    ReadPort,
    Signals,
    Signature,
    Stream,
    WritePort,
    backward,
    forward,
)
from dexgen.hdl.wiring import (
    Bundle,
    Instance,
    bundle_in,
    bundle_out,
    connect,
    instance,
    sink_of,
    source_of,
    with_fields,
)
from dexgen.ports import Port

__all__ = [
    "Axi4",
    "AxiLite",
    "AxiStream",
    "Bits",
    "Bundle",
    "Flow",
    "Instance",
    "MemoryPort",
    "Module",
    "Net",
    "Port",
    "Processes",
    "RamPort",
    "ReadPort",
    "Signals",
    "Signature",
    "Stream",
    "Target",
    "Wiring",
    "WritePort",
    "alias",
    "backward",
    "bits",
    "bundle_in",
    "bundle_out",
    "connect",
    "constant",
    "declare_memory",
    "drive",
    "forward",
    "instance",
    "join",
    "localparam",
    "localparams",
    "module",
    "port_in",
    "port_out",
    "scan",
    "scan_port",
    "scanning",
    "sink_of",
    "source_of",
    "target",
    "targeting",
    "unused",
    "widened",
    "wire",
    "with_fields",
    "words",
]
