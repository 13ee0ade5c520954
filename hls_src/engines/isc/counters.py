"""Counters of six bits, which take three LUTs each: word adders are wasteful on columns of single bits."""

from __future__ import annotations

from collections.abc import Sequence

from dexgen.blocks.adders import full_adders
from dexgen.blocks.tree import stack
from dexgen.hdl import Bits, Processes, bits, constant, drive, instance, module, port_in, port_out, target, words


@module("isc_counters_of_six_{count}", flatten=True)
def _counters(count: int) -> Processes:
    """Counter i takes ones[i], ones[count + i] and so on. Bit j of its count is counts[j * count + i]."""
    a, b, c, d, e, f = words(port_in("ones", 6 * count), count)
    adders = full_adders(count)
    left, right = instance("left", adders, a=a, b=b, c=c), instance("right", adders, a=d, b=e, c=f)
    units = instance("units", adders, a=left.sum, b=right.sum, c=constant(0, count))
    twos = instance("twos", adders, a=left.carry, b=right.carry, c=units.carry)
    drive(port_out("counts", 3 * count), bits(units.sum) + twos.sum + twos.carry)
    return []


def in_sixes(columns: Sequence[Bits]) -> list[Bits]:
    """Columns with the same sum. On an FPGA, counters are placed that halve their height; an ASIC has full adders."""
    heaps = []
    for j, column in enumerate(columns):
        count = len(column) // 6 if target() == "fpga" else 0
        heaps.append([Bits()] * j + [column[6 * count :]])
        if count:
            counts = instance(f"sixes_{j}", _counters(count), ones=column[: 6 * count]).counts
            heaps.append([Bits()] * j + words(counts, count))
    return stack(*heaps)
