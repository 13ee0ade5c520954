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
"""

from dexgen.hdl.bits import Bits, Wiring, bits, constant, join, words
from dexgen.hdl.module import Module, Processes, module, target, targeting
from dexgen.hdl.scope import Instance, Net, alias, drive, instance, port_in, port_out, unused, wire
from dexgen.ports import Port

__all__ = [
    "Bits",
    "Instance",
    "Module",
    "Net",
    "Port",
    "Processes",
    "Wiring",
    "alias",
    "bits",
    "constant",
    "drive",
    "instance",
    "join",
    "module",
    "port_in",
    "port_out",
    "target",
    "targeting",
    "unused",
    "wire",
    "words",
]
