"""Functions of an integer stream, by a saturating counter. With m = 1 they are the conventional Stanh and Sexp.

The paper's counter runs from 0 to N - 1 and starts at N / 2. Here it is kept less N / 2, in two's complement.
"""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.storage import gated_register
from dexgen.engines.isc.multipliers import inverted
from dexgen.engines.isc.shape import STATE_BITS
from dexgen.hdl import Instance, Processes, alias, bits, drive, instance, module, port_in, port_out, unused, wire


@module("isc_less_{width}", flatten=True)
def _less(width: int) -> Processes:
    """less = a < b, in two's complement."""
    a, b, less = bits(port_in("a", width)), bits(port_in("b", width)), port_out("less")
    left, right = alias("left", a[:-1] + b[-1]), alias("right", b[:-1] + a[-1])

    @always_comb
    def compare() -> None:
        less.next = left < right

    return [compare]


@module("isc_clamp_{width}_to_{narrow}", flatten=True)
def clamp(width: int, narrow: int) -> Processes:
    """clamped = value, held within low and high. All are two's complement."""
    value, low, high = port_in("value", width), port_in("low", narrow), port_in("high", narrow)
    clamped, within = port_out("clamped", narrow), alias("same", bits(value)[:narrow])
    under = instance("below", _less(width), a=value, b=bits(low).sign_extended(width)).less
    over = instance("above", _less(width), a=bits(high).sign_extended(width), b=value).less

    @always_comb
    def choose() -> None:
        if under:
            clamped.next = low
        elif over:
            clamped.next = high
        else:
            clamped.next = within

    return [choose]


@module("isc_saturating_counter_{width}", flatten=True)
def saturating_counter(width: int) -> Processes:
    """With enable, count takes step, clipped to +-limit, and stays within -top - 1 and top. first starts from zero."""
    clk, enable, first, step = port_in("clk"), port_in("enable"), port_in("first"), port_in("step", width)
    limit, top = (bits(port_in(name, STATE_BITS)).padded(STATE_BITS + 1) for name in ("limit", "top"))
    count, lowest, moved = port_out("count", STATE_BITS + 1), wire("lowest", len(limit)), wire("moved", len(top) + 1)

    wide = bits(step).sign_extended(max(width, len(limit)))
    clipped = instance("clip", clamp(len(wide), len(limit)), value=wide, low=lowest, high=limit).clamped
    bottom = inverted("bottom", top)
    held = instance("saturate", clamp(len(moved), len(top)), value=moved, low=bottom, high=top).clamped
    instance("state", gated_register(len(count)), clk=clk, enable=enable, d=held, q=count)
    highest, start = alias("highest", limit), wire("start", len(moved))
    before = alias("earlier", bits(count).sign_extended(len(moved)))
    change = alias("change", bits(clipped).sign_extended(len(moved)))

    @always_comb
    def prepare() -> None:
        lowest.next = ~highest + 1
        start.next = 0 if first else before

    @always_comb
    def move() -> None:
        moved.next = start + change

    return [prepare, move]


def _counter(width: int) -> Instance:
    """A saturating counter whose inputs are ports of the module being written."""
    counter = saturating_counter(width)
    inputs = {port.name: port_in(port.name, port.width) for port in counter.ports.values() if not port.is_output}
    return instance("counter", counter, **inputs)


@module("isc_nstanh_{width}")
def nstanh(width: int) -> Processes:
    """From the clock after a step, stream is high if the counter is in its upper half.

    With N = 2 * (top + 1) = n * m states and steps of range m and mean s, the stream is tanh(n * s / 2) read as
    bipolar, and so the sigmoid of n * s read as unipolar.
    """
    count = bits(_counter(width).count)
    drive(port_out("stream"), inverted("upper", count[-1]))
    unused(count[:-1])
    return []


@module("isc_nsexp_{width}")
def nsexp(width: int) -> Processes:
    """From the clock after a step, stream is high unless the counter is in one of its last `zeros` states.

    With zeros = m * G and steps of range m and mean s > 0, the stream is exp(-2 * G * s), unipolar.
    """
    counter = _counter(width)
    count, top = bits(counter.count), bits(counter.top)
    zeros = alias("wide_zeros", bits(port_in("zeros", STATE_BITS)).padded(len(count) + 1))
    earlier, raised = alias("wide_count", count.sign_extended(len(zeros))), wire("raised", len(zeros))
    over = instance("last", _less(len(raised)), a=top.padded(len(raised)), b=raised).less
    drive(port_out("stream"), inverted("under", over))

    @always_comb
    def lift() -> None:
        raised.next = earlier + zeros

    return [lift]
