"""A register harness, which puts a design with thousands of ports on three pins so that it can be routed and timed."""

from __future__ import annotations

from myhdl import always, concat

from dexgen.hdl import Module, Port, Processes, alias, bits, drive, instance, join, module, port_in, port_out, wire

HARNESS = "dexgen_harness"
_FOLD = 3  # Outputs for each LUT4, beside the bit that is passed along.


@module(HARNESS)
def harness(top: str, ports: tuple[Port, ...]) -> Processes:
    """Every input of the design is a flip-flop of one shift register, and every output is caught in a flip-flop.

    Those are folded into a second shift register that ends on signature, so each has its say and none of the
    design's logic can be dropped. Every timed path starts and ends at a flip-flop, as in a larger system.
    """
    clk, serial, signature = port_in("clk"), port_in("serial"), port_out("signature")
    inputs = {p.name: wire(f"to_{p.name}", p.width) for p in ports if not p.is_output and p.name != "clk"}
    placed = instance("measured", Module(top, {port.name: port for port in ports}, "", ()), clk=clk, **inputs)
    outputs = alias("outputs", join(placed[port.name] for port in ports if port.is_output))

    fed, folds = sum(map(len, inputs.values())), -(-len(outputs) // _FOLD) + 1
    feed, caught, folded = wire("feed", fed), wire("caught", len(outputs)), wire("folded", folds)
    drive(join(inputs.values()), feed)
    drive(signature, bits(folded)[-1])
    a, b, c = (alias(f"third_{i}", bits(caught)[i::_FOLD].padded(folds)) for i in range(_FOLD))

    @always(clk.posedge)
    def shift() -> None:
        feed.next = concat(feed[fed - 1 :], serial)
        caught.next = outputs
        folded.next = concat(folded[folds - 1 :], False) ^ a ^ b ^ c

    return [shift]
