"""A number as one line for each of its values."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.hdl import Net, Processes, Wiring, alias, constant, instance, module, port_in, port_out


def index_bits(count: int) -> int:
    """The width of a number from 0 to `count` - 1."""
    return max(1, (count - 1).bit_length())


@module("dexgen_decoder_{width}_to_{count}_{kind}", flatten=True)
def _decoder(width: int, count: int, kind: str) -> Processes:
    """lines[i] is high where i equals, is below, or is up to number, as the module's name says."""
    number, lines = port_in("number", width), port_out("lines", count)
    seed = alias("seed", constant({"equal": 1, "below": -1, "up_to": -2}[kind] % 2**count, count))

    @always_comb
    def one_hot() -> None:
        lines.next = seed << number

    @always_comb
    def thermometer() -> None:
        lines.next = ~(seed << number)

    return [one_hot if kind == "equal" else thermometer]


def decode(name: str, number: Wiring, count: int, kind: str = "equal") -> Net:
    """Place a decoder: `count` lines, high where their index is `equal` to, `below` or `up_to` `number`."""
    return instance(name, _decoder(len(number), count, kind), number=number).lines
