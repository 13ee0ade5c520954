"""Small parts that the shell's blocks share: multiplexers, pipeline stages, and wiring by name."""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import always, always_comb

from dexgen.blocks.storage import gated_register
from dexgen.blocks.tree import word_adder
from dexgen.hdl import (
    Bits,
    Instance,
    Module,
    Net,
    Processes,
    Wiring,
    alias,
    bits,
    instance,
    join,
    module,
    port_in,
    port_out,
    unused,
    wire,
    words,
)
from dexgen.hdl.scope import current


def place(name: str, child: Module, /, **connections: Wiring) -> Instance:
    """Place `child`. A port that is left out goes to the signal of its own name, which is declared if it is new."""
    nets = current.get().nets
    for port in child.ports.values():
        if port.name not in connections:
            connections[port.name] = nets[port.name] if port.name in nets else wire(port.name, port.width)
    return instance(name, child, **connections)


def take_inputs(child: Module, *own: str) -> None:
    """Declare each input of `child` as an input of this module too, unless it is declared or is one of `own`."""
    for port in child.ports.values():
        if not port.is_output and port.name not in (*own, *current.get().nets):
            port_in(port.name, port.width)


def widened(net: Net, width: int) -> Net:
    """`net` zero-extended, as a signal."""
    return net if len(net) == width else alias(f"{net.label}_{width}", bits(net).padded(width))


def stage(name: str, clk: Net, enable: Wiring, **inputs: Wiring) -> list[Net]:
    """One register for all `inputs`. Each comes out as a new signal, named by its keyword."""
    outputs = [wire(label, len(source)) for label, source in inputs.items()]
    held = join(outputs)
    instance(name, gated_register(len(held)), clk=clk, enable=enable, d=join(inputs.values()), q=held)
    return outputs


@module("dexgen_choice_{width}", flatten=True)
def _choice(width: int) -> Processes:
    """y is b if second is high, else a."""
    second, a, b, y = port_in("second"), port_in("a", width), port_in("b", width), port_out("y", width)

    @always_comb
    def choose() -> None:
        y.next = b if second else a

    return [choose]


def choice(name: str, second: Wiring, a: Wiring, b: Wiring) -> Net:
    return instance(name, _choice(len(a)), second=second, a=a, b=b).y


def swizzle(name: str, key: Wiring, inputs: Sequence[Wiring], kept: int) -> list[Bits]:
    """The first `kept` of: output j is `inputs[j ^ key]`. There is a power of two of inputs, with a key to match."""
    level = [bits(word) for word in inputs]
    for bit in reversed(range(len(level).bit_length() - 1)):
        needed = range(-(-kept >> bit) << bit)
        swapped = join(level[j ^ 1 << bit] for j in needed)
        chosen = choice(f"{name}_{bit}", bits(key)[bit], join(level[j] for j in needed), swapped)
        level = words(chosen, len(level[0]))
    return level[:kept]


def select(name: str, number: Wiring, inputs: Sequence[Wiring]) -> Bits:
    """`inputs[number]`; past the end, any of them. Only the bits of `number` that are needed are read."""
    level, depth = [bits(word) for word in inputs], (len(inputs) - 1).bit_length()
    for bit in range(depth):
        pairs = range(0, len(level) - 1, 2)
        chosen = [bits(choice(f"{name}_{bit}_{i}", bits(number)[bit], level[i], level[i + 1])) for i in pairs]
        level = chosen + level[2 * len(pairs) :]
    unused(bits(number)[depth:])
    return level[0]


def add_up(name: str, terms: Sequence[Wiring], width: int) -> Bits:
    """The sum of a few unsigned `terms`, in `width` bits."""
    total = bits(terms[0]).padded(width)
    for i, term in enumerate(terms[1:]):
        total = bits(instance(f"{name}_{i}", word_adder(width), a=total, b=bits(term).padded(width)).total)
    return total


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
