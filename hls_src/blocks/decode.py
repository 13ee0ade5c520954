"""A number as one line for each of its values."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.hdl import Net, Processes, Wiring, alias, bits, constant, instance, module, port_in, port_out, widened, wire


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


@module("dexgen_span_{word}", flatten=True)
def _span(word: int) -> Processes:
    """A line for each byte of a word: high for count of them from start on, which wrap."""
    place_bits = (word - 1).bit_length()
    start, count, lines = port_in("start", place_bits), port_in("count", place_bits + 1), port_out("lines", word)
    wide_start, stop = widened(start, place_bits + 1), wire("stop", place_bits + 1)
    early, until = decode("early", start, word, "below"), decode("up_to_stop", bits(stop)[:-1], word, "below")
    wraps = alias("wraps", bits(stop)[-1] * word)

    @always_comb
    def add() -> None:
        stop.next = wide_start + count

    @always_comb
    def between() -> None:
        lines.next = early ^ until ^ wraps

    return [add, between]


def span(name: str, start: Wiring, count: Wiring, word: int) -> Net:
    """Place a decoder: `word` lines, a power of two, of which `count` from `start` on are high. They wrap."""
    return instance(name, _span(word), start=start, count=bits(count).padded(word.bit_length())).lines
