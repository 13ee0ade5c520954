"""From an array's activations and weights to one sum for each resident filter."""

from __future__ import annotations

from collections.abc import Sequence

from dexgen.blocks.decode import decode
from dexgen.blocks.gating import branch, latch_rows, lazy_register
from dexgen.blocks.select import complement_if, masked
from dexgen.blocks.storage import gated_register, write_latch
from dexgen.engines.array.control import Settings
from dexgen.engines.array.dispatcher import route
from dexgen.engines.array.pipeline import pipelined_group
from dexgen.engines.array.plane_adder import plane_adder, weight_banks
from dexgen.engines.array.shape import MULTIPLIERS, Array
from dexgen.engines.array.taps import tapped_tree
from dexgen.hdl import (
    Bits,
    Bundle,
    Instance,
    Net,
    Wiring,
    bits,
    connect,
    instance,
    join,
    unused,
)


def place_inputs(array: Array, clk: Net, advance: Net, sent: Instance, x_bits: Net) -> list[list[Bits]]:
    """The input registers: for each slice and plane, its bits under a flag that says they have just changed."""
    width, planes = array.lanes * array.planes, array.planes
    registers = [
        instance(
            f"input_{group}_{plane}",
            lazy_register(array.lanes),
            clk=clk,
            load=sent.load,
            known=sent.known,
            d=bits(x_bits)[group * width + plane : (group + 1) * width : planes],
        )
        for group in range(array.groups)
        for plane in range(planes)
    ]
    changing = join(register.changing for register in registers)
    changed = instance("changed", gated_register(len(changing)), clk=clk, enable=advance, d=changing).q
    flagged = [bits(register.q) + flag for register, flag in zip(registers, bits(changed), strict=True)]
    return [flagged[first : first + planes] for first in range(0, len(flagged), planes)]


def place_weights(array: Array, clk: Net, write: Wiring, w: Bundle, banks: Sequence[Bits]) -> list[Net]:
    """Each group's weights, inverted if it is gated; of several banks, the one whose line is high."""
    inverted = instance("w_invert", complement_if(len(w.data)), flip=int(array.gated), word=w.data).result
    staged = instance("w_stage", write_latch(len(inverted)), clk=clk, enable=w.valid, d=inverted).q
    rows = bits(masked("w_rows", write, decode("w_line", w.row, array.groups * array.banks)))
    write_clk = branch("w_branch", clk, write)
    if array.banks == 1:
        return latch_rows("weights", write_clk, rows, [staged] * array.groups)
    store = weight_banks(array.lanes, array.banks)
    return [
        instance(f"weights_{group}", store, clk=write_clk, write=rows[group :: array.groups], lines=lines, d=staged).q
        for group, lines in enumerate(banks)
    ]


def place_adders(
    array: Array,
    clk: Net,
    advance: Net,
    sent: Instance,
    settings: Settings,
    inputs: list[list[Bits]],
    weights: list[Net],
) -> list[Bits]:
    """Each group's plane adders, fed from the slice that it reads at the level in use."""
    sums = []
    for unit, groups in enumerate(array.units):
        for group in groups:
            sources = array.sources(group)
            if not array.gated:
                lines = route(f"route_{group}", array, group, settings.levels)
                offered, ports = [inputs[source] for source in sources], {"clk": clk, "advance": advance}
                ports["weights"] = weights[group]
                is_signed = settings.signed[group] if settings.signed else Bits()
                sums.append(pipelined_group(f"adder_{group}", array, lines, offered, is_signed, **ports))
                continue
            adder = plane_adder(array.lanes, array.coding, array.plane_bits, len(sources))
            common = {"clk": clk, "advance": advance, "lines": sent[f"lines_{group}"], "weights": weights[group]}
            planes = (
                instance(
                    f"adder_{group}_{plane}",
                    adder,
                    **common,
                    stale=bits(sent.stale)[unit],
                    **{f"input_{i}": inputs[source][plane] for i, source in enumerate(sources)},
                ).total
                for plane in range(array.planes)
            )
            sums.append(join(planes))
    if not array.gated:
        unused(sent.stale, *(plane[-1] for planes in inputs for plane in planes))
    return sums


def place_taps(array: Array, settings: Settings, sums: Sequence[Bits]) -> list[Net]:
    """Each filter's sum, from those of the groups."""
    taps = instance("taps", tapped_tree(array), levels=settings.levels)
    if not array.serial and array.coding != MULTIPLIERS:
        connect(join(settings.signed), taps.is_signed)
    for group, total in enumerate(sums):
        connect(total, taps[f"group_{group}"])
    return [taps[f"sum_{index}"] for index in range(array.filters)]
