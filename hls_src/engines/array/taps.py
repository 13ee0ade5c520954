"""The second stage: a tree over the groups, tapped at each partition."""

from __future__ import annotations

from dexgen.blocks.select import complement_if, one_of
from dexgen.blocks.tree import add_columns, columns_of
from dexgen.engines.array.shape import MULTIPLIERS, Array
from dexgen.hdl import Bits, Processes, bits, constant, drive, instance, module, port_in, port_out, unused


@module("array_taps")
def tapped_tree(array: Array) -> Processes:
    """sum_f = the sum of the groups that serve filter f at the level whose line is high.

    group_g holds that group's plane sums, lowest plane first. If there are several and its bit of is_signed is high,
    the top one is complemented: the filter's offset has the constant that makes this a negation.
    """
    levels, width = bits(port_in("levels", len(array.partitions))), array.plane_bits
    is_signed = None if array.serial or array.coding == MULTIPLIERS else bits(port_in("is_signed", array.groups))

    def words_of(group: int) -> list[Bits]:
        if array.coding == MULTIPLIERS:
            return [bits(port_in(f"group_{group}", array.sum_bits(1)))]
        sums = bits(port_in(f"group_{group}", array.planes * width))
        words = [sums[j * width : (j + 1) * width] for j in range(array.planes)]
        if is_signed is not None:
            flipped = instance(f"sign_plane_{group}", complement_if(width), flip=is_signed[group], word=words[-1])
            words[-1] = flipped.result
        return [constant(0, j) + word for j, word in enumerate(words)]

    def add(name: str, words: list[Bits], groups: int) -> Bits:
        return words[0] if len(words) == 1 else bits(add_columns(name, columns_of(words), array.sum_bits(groups)))

    units = [[word for group in unit for word in words_of(group)] for unit in array.units]
    nodes = [[add(f"level_0_{i}", words, array.partitions[0]) for i, words in enumerate(units)]]
    for level, size in enumerate(array.partitions[1:], 1):
        pairs = [nodes[-1][first : first + 2] for first in range(0, len(nodes[-1]), 2)]
        if level > 1 and len(nodes[-2]) == 3:  # One row of full adders is quicker than waiting for two of them.
            pairs = [nodes[-2]]
        nodes.append([add(f"level_{level}_{i}", pair, size) for i, pair in enumerate(pairs)])
    for index in range(array.filters):
        taps = [nodes[level][index] for level in array.levels_of(index)]
        tapped = taps[0] if len(taps) == 1 else one_of(f"tap_{index}", levels[: len(taps)], taps)
        drive(port_out(f"sum_{index}", len(tapped)), tapped)
    if len(levels) == 1:
        unused(levels)
    return []
