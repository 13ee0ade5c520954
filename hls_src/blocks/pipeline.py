"""Pipeline stages, and the control that moves them together."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from myhdl import always, always_comb

from dexgen.blocks.storage import gated_register
from dexgen.hdl import Net, Processes, Wiring, alias, bits, instance, join, module, port_in, port_out, wire


def stage(name: str, clk: Net, enable: Wiring, **inputs: Wiring) -> list[Net]:
    """One register for all `inputs`. Each comes out as a new signal, named by its keyword."""
    outputs = [wire(label, len(source)) for label, source in inputs.items()]
    held = join(outputs)
    instance(name, gated_register(len(held)), clk=clk, enable=enable, d=join(inputs.values()), q=held)
    return outputs


def registered(name: str, clk: Net, enable: Wiring, fields: Mapping[str, Wiring]) -> Any:
    """Place one register for `fields`. Each comes out as an attribute, which is the signal `<name>_<field>`."""
    outputs = stage(name, clk, enable, **{f"{name}_{field}": source for field, source in fields.items()})
    return SimpleNamespace(**dict(zip(fields, outputs, strict=True)))


@module("dexgen_pipeline_{depth}", flatten=True)
def pipeline(depth: int) -> Processes:
    """The control of stages that all move when advance is high: which hold an item, and which take one now."""
    clk, clear, advance, offered = port_in("clk"), port_in("clear"), port_in("advance"), port_in("offered")
    holds, loads = port_out("holds", depth), port_out("loads", depth)
    arriving = alias("arriving", bits(offered) + bits(holds)[:-1])

    @always_comb
    def enable() -> None:
        loads.next = arriving if advance else 0

    @always(clk.posedge)
    def move() -> None:
        if clear:
            holds.next = 0
        elif advance:
            holds.next = arriving

    return [enable, move]
