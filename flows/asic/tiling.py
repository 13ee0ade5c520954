"""A memory as macros side by side and one above another, and the Verilog that joins them."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dexgen.flows.asic.macros import Macro
from dexgen.memories import SINGLE_PORT, Memory

_FOLDS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Column:
    """`bits` bits of every row, held by a `stack` of macros from the lowest address up."""

    bits: int
    stack: tuple[Macro, ...]


@dataclass(frozen=True)
class Tiling:
    """`fold` neighbouring words make one row, which `columns` share from the lowest bit up."""

    memory: Memory
    fold: int
    columns: tuple[Column, ...]
    cost_um2: float
    """Of the macros, and of the multiplexers that choose between them."""

    @property
    def macros(self) -> list[Macro]:
        return [macro for column in self.columns for macro in column.stack]

    def counts(self) -> dict[str, int]:
        return dict(Counter(macro.name for macro in self.macros))

    def access_j(self, figure: str) -> float:
        """The mean `read_j` or `write_j` of a whole word: each column enables the one macro that holds its row."""
        return sum(
            sum(getattr(macro, figure) * macro.words for macro in column.stack) / sum(m.words for m in column.stack)
            for column in self.columns
        )


def tile(memory: Memory, macros: Sequence[Macro], multiplexer_um2: float) -> Tiling | None:
    """The arrangement of `macros` that holds `memory` in the least area, or None if they have other ports.

    `multiplexer_um2` is what one more source costs each bit that is read.
    """
    usable = [macro for macro in macros if macro.ports == memory.ports]
    folds = [fold for fold in _FOLDS if fold == 1 or 2 * fold <= memory.words] if usable else []
    return min((_tile(memory, fold, usable, multiplexer_um2) for fold in folds), key=lambda t: t.cost_um2, default=None)


def _tile(memory: Memory, fold: int, macros: Sequence[Macro], multiplexer_um2: float) -> Tiling:
    row_bits, rows = memory.width * fold, -(-memory.words // fold)
    unit = 8 if memory.byte_enables else memory.width  # Bits that are always written together.

    def holds(macro: Macro, first: int, bits: int) -> bool:
        """Whether no pin of its mask would cover two units, if it began at bit `first` of a row."""
        step = macro.mask_bits or macro.width
        return bits <= macro.width and all((edge - first) % step == 0 for edge in _edges(first, bits, unit))

    @functools.cache
    def stack(choices: tuple[int, ...], bits: int) -> tuple[float, tuple[Macro, ...]]:
        step = math.gcd(*(macros[i].words for i in choices))
        best: list[tuple[float, int]] = [(-bits * multiplexer_um2, 0)]
        for filled in range(1, -(-rows // step) + 1):
            costs = ((best[max(0, filled - macros[i].words // step)][0] + macros[i].area_um2, i) for i in choices)
            cost, index = min(costs)
            best.append((cost + bits * multiplexer_um2, index))
        chosen, filled = [], len(best) - 1
        while filled > 0:
            chosen.append(macros[best[filled][1]])
            filled -= chosen[-1].words // step
        return best[-1][0], tuple(sorted(chosen, key=lambda macro: -macro.words))

    @functools.cache
    def able(place: int, bits: int) -> tuple[int, ...]:
        """The macros that can take `bits` from that `place` in a unit."""
        return tuple(i for i, macro in enumerate(macros) if holds(macro, place, bits))

    # By the first bit that is still to be placed, from the last back.
    rest: dict[int, tuple[float, tuple[Column, ...]]] = {row_bits: (0.0, ())}
    for first in reversed(range(row_bits)):
        options = []
        for bits in sorted({min(size, row_bits - first) for size in (unit - first % unit, *(m.width for m in macros))}):
            if choices := able(first % unit, bits):
                (cost, chosen), (further, columns) = stack(choices, bits), rest[first + bits]
                options.append((cost + further, (Column(bits, chosen), *columns)))
        rest[first] = min(options, key=lambda option: option[0], default=(math.inf, ()))
    cost, columns = rest[0]
    return Tiling(memory, fold, columns, cost + (row_bits - memory.width) * multiplexer_um2)


def _edges(first: int, bits: int, unit: int) -> range:
    """Where one unit ends and the next begins, inside the `bits` from `first`."""
    return range(first - first % unit + unit, first + bits, unit)


def wrapper(name: str, tiling: Tiling) -> str:
    """Verilog for the module `name` of `blocks.memory`. An access enables only the macros that hold its row."""
    memory, fold = tiling.memory, tiling.fold
    width, address_bits, unit = memory.width, memory.address_bits, 8 if memory.byte_enables else memory.width
    if memory.ports == SINGLE_PORT:
        ports = ["input enable", "input write", f"input [{address_bits - 1}:0] address"]
        lines = ["wire writes = enable & write, reads = enable & ~write;"]
        addresses = {"write": "address", "read": "address"}
    else:
        ports = ["input write", "input read", *(f"input [{address_bits - 1}:0] {s}_address" for s in ("write", "read"))]
        lines = ["wire writes = write, reads = read;"]
        addresses = {"write": "write_address", "read": "read_address"}
    ports += [f"input [{width // 8 - 1}:0] byte_enable"] * memory.byte_enables
    ports = ["input clk", *ports, f"input [{width - 1}:0] d", f"output [{width - 1}:0] q"]

    shift, units = fold.bit_length() - 1, width // unit
    for side, address in addresses.items():
        lines.append(f"wire [31:0] {side}_row = {address} >> {shift}, {side}_word = {address} & {fold - 1};")
    chosen = "byte_enable" if memory.byte_enables else "1'b1"
    lines += [
        f"wire [{fold * width - 1}:0] row_d = {{{fold}{{d}}}};",
        f"wire [{fold * width - 1}:0] row_q;",
        f"wire [{fold * units - 1}:0] row_mask;",
        *(f"assign row_mask[{i * units} +: {units}] = write_word == {i} ? {chosen} : 0;" for i in range(fold)),
    ]
    first = 0
    for number, column in enumerate(tiling.columns):
        lines += _column(number, column, first, unit)
        first += column.bits
    lines += _read_from("word", "q", [(f"read_word == {i}", f"row_q[{i * width} +: {width}]") for i in range(fold)])
    return "\n".join([f"module {name} ({', '.join(ports)});", *lines, "endmodule", ""])


def _read_from(name: str, target: str, sources: Sequence[tuple[str, str]]) -> list[str]:
    """`target` is the source whose condition held at the last read. An unknown in any other does not reach it."""
    if len(sources) == 1:
        return [f"assign {target} = {sources[0][1]};"]
    conditions = ", ".join(condition for condition, _ in reversed(sources))
    terms = " | ".join(f"({name}_was_read[{i}] ? {source} : 0)" for i, (_, source) in enumerate(sources))
    return [
        f"reg [{len(sources) - 1}:0] {name}_was_read;",
        f"always @(posedge clk) if (reads) {name}_was_read <= {{{conditions}}};",
        f"assign {target} = {terms};",
    ]


def macro_label(column: int, level: int) -> str:
    """The instance's name in the wrapper."""
    return f"macro_{column}_{level}"


def _column(number: int, column: Column, first: int, unit: int) -> list[str]:
    lines, sources, start = [], [], 0
    for level, macro in enumerate(column.stack):
        label, end = macro_label(number, level), start + macro.words
        own = {}
        for side in ("write", "read"):
            below = "1'b1" if level == len(column.stack) - 1 else f"{side}_row < {end}"
            own[side] = f"({side}_row >= {start} && {below})"
        step = macro.mask_bits or macro.width
        mask = [f"row_mask[{(first + bit) // unit}]" for bit in range(0, column.bits, step)]
        writes = f"(writes & {own['write']}{'' if macro.mask_bits else f' & {mask[0]}'})"
        reads = f"(reads & {own['read']})"
        # A macro that begins at a multiple of its own size takes the row's low bits as they are.
        offset = f" - {start}" if start % (1 << macro.widths[macro.pins["address"]]) else ""
        signals = {
            "clock": "clk",
            "read_clock": "clk",
            "enable": f"({writes} | {reads})" if macro.ports == SINGLE_PORT else writes,
            "write": writes,
            "read": reads,
            "address": f"write_row{offset}",
            "read_address": f"read_row{offset}",
            "d": f"row_d[{first} +: {column.bits}]",
            "mask": f"{{{', '.join(reversed(mask))}}}",
        }
        driven = {pin: signals[role] for role, pin in macro.pins.items() if role != "q"}
        inverted = {macro.pins[role] for role in macro.active_low}
        wiring = {macro.pins["q"]: f"{label}_q"}
        lines.append(f"wire [{macro.width - 1}:0] {label}_q;")
        for index, (pin, bits) in enumerate(macro.widths.items()):
            if pin not in macro.outputs:
                value = driven.get(pin) or f"{{{bits}{{1'b{pin in macro.tied_high:d}}}}}"
                lines.append(f"wire [{bits - 1}:0] {label}_{index} = {value};")
                wiring[pin] = f"{'~' * (pin in inverted)}{label}_{index}"
        pins = ", ".join(f".\\{pin} ({net})" for pin, net in wiring.items())
        lines.append(f"\\{macro.name} {label} ({pins});")
        sources.append((own["read"], f"{label}_q[{column.bits - 1}:0]"))
        start = end
    return lines + _read_from(f"macro_{number}", f"row_q[{first} +: {column.bits}]", sources)
