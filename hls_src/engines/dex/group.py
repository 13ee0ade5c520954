"""Stage 1: one group of lanes with its weights, its adder tree and its residual."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.lanes import WEIGHT_BITS, lane_selectors
from dexgen.blocks.storage import gated_register, weight_row
from dexgen.blocks.tree import add_columns, columns_of, stack
from dexgen.hdl import Processes, alias, bits, constant, instance, module, port_in, port_out, wire, words


def neutral_word(lanes: int, residual_bits: int) -> int:
    """What a group passes on when every lane is neutral and nothing is held back."""
    return (128 * lanes) >> residual_bits


@module("dex_group_{lanes}")
def group(lanes: int, residual_bits: int) -> Processes:
    """Sums its lanes' offset words and twice its residual, keeps the low bits, and passes the rest on.

    A clock with load high registers a plane: x on the lanes that hold products, the multipliers' bits on
    bias lanes, and zeros if not live. A later clock with step high sums it, and from the next one on, high
    is valid. An idle group gets no clock and sees no switching, and high is the neutral word.

    On the sign plane the sum is to be negated. Here it starts from all ones, so that the residual's
    complement is the negated sum's residual; stage 2 negates what is passed on, once for all groups.
    """
    clk, active = port_in("clk"), port_in("active")
    write, w_data = port_in("write"), port_in("w_data", WEIGHT_BITS * lanes)
    load, x = port_in("load"), port_in("x", lanes)
    all_products, has_first_bias = port_in("all_products"), port_in("has_first_bias")
    live, usual_bit, enabled = port_in("live"), port_in("usual_bit"), port_in("enabled", lanes)
    edge_products, edge_gamma_bits = port_in("edge_products", lanes), port_in("edge_gamma_bits", lanes)
    marks = bits(port_in("first_plane")) + port_in("sign_plane") + port_in("after_sign_plane")
    step = port_in("step")
    width = (255 * lanes + 2 * (2**residual_bits - 1)).bit_length()
    high = port_out("high", width - residual_bits)

    plane_next, load_plane, load_sum = wire("plane_next", lanes), wire("load_plane"), wire("load_sum")
    weights = instance("weights", weight_row(len(w_data)), clk=clk, enable=write, d=w_data).q
    plane = wire("plane", lanes)
    starting, negating, negated = wire("starting"), wire("negating"), wire("negated")
    held = bits(plane) + starting + negating + negated
    instance(
        "input_stage",
        gated_register(len(held)),
        clk=clk,
        enable=load_plane,
        d=bits(plane_next) + marks,
        q=held,
    )
    selected = instance("selectors", lane_selectors(lanes), plane=plane, weights=weights).words
    carried, total = wire("carried", residual_bits + 1), wire("total", width)
    total_next = add_columns("tree", stack(words(selected, lanes), columns_of([carried])), width)
    instance("sum", gated_register(width), clk=clk, enable=load_sum, d=total_next, q=total)

    is_products, is_edge, is_bias = wire("is_products"), wire("is_edge"), wire("is_bias")
    products, bias = alias("products", bits(is_products) * lanes), alias("bias", bits(is_bias) * lanes)
    edge = alias("edge_group", bits(is_edge) * lanes)
    doubled = alias("doubled", constant(0, 1) + bits(total)[:residual_bits])
    passed_on = alias("passed_on", bits(total)[residual_bits:])
    ones, neutral = 2**residual_bits - 1, neutral_word(lanes, residual_bits)

    @always_comb
    def gate() -> None:
        load_plane.next = load and active
        load_sum.next = step and active

    @always_comb
    def role() -> None:
        is_products.next = active and live and all_products
        is_edge.next = active and live and has_first_bias
        is_bias.next = active and usual_bit and not all_products and not has_first_bias

    @always_comb
    def feed() -> None:
        plane_next.next = (x & ((products & enabled) | (edge & edge_products))) | (
            (edge & edge_gamma_bits) | (bias & enabled)
        )

    @always_comb
    def carry_over() -> None:
        if negating:
            carried.next = ones
        elif starting:
            carried.next = 0
        elif negated:
            carried.next = doubled ^ (ones << 1)
        else:
            carried.next = doubled

    @always_comb
    def pass_on() -> None:
        high.next = passed_on if active else neutral

    return [gate, role, feed, carry_over, pass_on]
