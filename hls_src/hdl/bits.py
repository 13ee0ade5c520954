"""Wiring: slices and concatenations of signals, which hold no logic."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

Wiring = Any
"""A `Bits`, or a signal from `wire`, `port_in` or `port_out`."""


class Bit(NamedTuple):
    """Bit `place` of the `width`-bit signal `net`; with no net, the constant `place`."""

    net: str
    place: int
    width: int


@dataclass(frozen=True)
class Bits:
    """Bits in order, least significant first. `[]` slices as Python does, `+` appends and `*` repeats."""

    items: tuple[Bit, ...] = ()

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, where: int | slice) -> Bits:
        return Bits(self.items[where] if isinstance(where, slice) else (self.items[where],))

    def __iter__(self) -> Iterator[Bits]:
        return (Bits((bit,)) for bit in self.items)

    def __add__(self, above: Wiring) -> Bits:
        return Bits(self.items + bits(above).items)

    def __mul__(self, copies: int) -> Bits:
        return Bits(self.items * copies)

    def padded(self, width: int) -> Bits:
        """Zero-extended to `width` bits."""
        return self._extended(constant(0, 1), width)

    def sign_extended(self, width: int) -> Bits:
        return self._extended(self[-1], width)

    def _extended(self, fill: Bits, width: int) -> Bits:
        if width < len(self):
            raise ValueError(f"cannot extend {len(self)} bits to {width}")
        return self + fill * (width - len(self))

    @cached_property
    def nets(self) -> frozenset[str]:
        """The signals that these bits belong to."""
        return frozenset(bit.net for bit in self.items if bit.net)

    def verilog(self) -> str:
        """The shortest plain Verilog expression for these bits."""
        return self._verilog

    @cached_property
    def _verilog(self) -> str:
        runs: list[list[Bit]] = []
        for bit in self.items:
            if runs and _continues(runs[-1], bit):
                runs[-1].append(bit)
            else:
                runs.append([bit])
        terms = [_term(run) for run in reversed(runs)]
        return terms[0] if len(terms) == 1 else "{" + ", ".join(terms) + "}"


def _continues(run: list[Bit], bit: Bit) -> bool:
    if bit.net != run[0].net:
        return False
    step = bit.place - run[-1].place
    return not bit.net or (step in (0, 1) and (len(run) == 1 or step == run[1].place - run[0].place))


def _term(run: list[Bit]) -> str:
    low, high = run[0], run[-1]
    if not low.net:
        return f"{len(run)}'h{sum(bit.place << i for i, bit in enumerate(run)):x}"
    if low == high:
        one = low.net if low.width == 1 else f"{low.net}[{low.place}]"
        return one if len(run) == 1 else f"{{{len(run)}{{{one}}}}}"
    return low.net if len(run) == low.width else f"{low.net}[{high.place}:{low.place}]"


def bits(wiring: Wiring) -> Bits:
    """The bits of a signal, to slice and join."""
    return wiring if isinstance(wiring, Bits) else _whole(wiring.label, len(wiring))


@lru_cache(maxsize=32)
def _whole(net: str, width: int) -> Bits:
    """Kept, since each of many instances may take the same wide bus, or a slice of it."""
    return Bits(tuple(Bit(net, place, width) for place in range(width)))


def constant(value: int, width: int) -> Bits:
    """`value` in `width` bits; a negative one in two's complement."""
    if not -(1 << width) <= 2 * value < 2 << width:
        raise ValueError(f"{value} does not fit in {width} bits")
    return Bits(tuple(Bit("", value >> place & 1, 1) for place in range(width)))


def join(parts: Iterable[Wiring]) -> Bits:
    """The concatenation of `parts`, least significant first."""
    return Bits(tuple(bit for part in parts for bit in bits(part).items))


def words(wiring: Wiring, width: int) -> list[Bits]:
    """`wiring` cut into words, the least significant first."""
    every = bits(wiring)
    return [every[low : low + width] for low in range(0, len(every), width)]
