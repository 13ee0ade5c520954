"""Binary numbers to stochastic streams. Buses hold bit j of lane i at position j * lanes + i."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.tree import add_columns, columns_of, stack
from dexgen.hdl import Bits, Processes, Wiring, bits, constant, drive, instance, join, module, port_in, port_out


@module("isc_carries_{lanes}", flatten=True)
def _carries(lanes: int) -> Processes:
    """One place of a comparator in each lane: the carry of a + b + below."""
    a, b, below, carry = port_in("a", lanes), port_in("b", lanes), port_in("below", lanes), port_out("carry", lanes)

    @always_comb
    def majority() -> None:
        carry.next = (a & b) | ((a | b) & below)

    return [majority]


@module("isc_b2s_{lanes}x{width}", flatten=True)
def b2s(width: int, lanes: int) -> Processes:
    """Binary to stochastic: a lane's bit is high if value + number overflows, so for value / 2**width of all numbers.

    That is a comparator of value with the number's complement. A number of zero gives zero whatever the value.
    """
    values, numbers = bits(port_in("values", width * lanes)), bits(port_in("numbers", width * lanes))
    carry: Wiring = constant(0, lanes)
    for j in range(width):
        place = slice(j * lanes, (j + 1) * lanes)
        carry = instance(f"place_{j}", _carries(lanes), a=values[place], b=numbers[place], below=carry).carry
    drive(port_out("stream", lanes), carry)
    return []


def compare(name: str, values: Wiring, numbers: Wiring, lanes: int) -> Bits:
    """Place a B2S for each of `lanes`."""
    return bits(instance(name, b2s(len(values) // lanes, lanes), values=values, numbers=numbers).stream)


@module("isc_b2is_{m}x{width}_{bipolar:d}")
def b2is(width: int, m: int, bipolar: bool = False) -> Processes:
    """Binary to integer stochastic: m comparators of one value, each with its own number, and an adder.

    With p = value / 2**width, the stream's mean is m * p; or if bipolar, m * (2 * p - 1), in two's complement.
    A neuron has the same comparators, but leaves the adding to its tree.
    """
    value, numbers = bits(port_in("value", width)), port_in("numbers", width * m)
    stream = port_out("stream", m.bit_length() + bipolar)
    ones = compare("comparators", join(bit * m for bit in value), numbers, m)
    columns = stack([Bits(), ones], columns_of([constant(-m, len(stream))])) if bipolar else [ones]
    drive(stream, add_columns("adder", columns, len(stream)))
    return []
