"""What the groups' lanes are to take on this plane: activations, bias multipliers or nothing."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.decode import decode, index_bits
from dexgen.codes import PLANES
from dexgen.hdl import Processes, alias, bits, drive, module, port_in, port_out, wire


@module("dex_feeder_{lanes}")
def feeder(lanes: int) -> Processes:
    """Lane masks, and the bias multipliers' bits on plane number plane, which are zero on plane 0.

    Lanes above last_lane are masked. The edge group is the one with the first bias lane, bias_lane, whose
    multiplier is gamma. Every later lane's is 127, whose bit is usual_bit.
    """
    plane, gamma = port_in("plane", index_bits(PLANES)), port_in("gamma", PLANES - 1)
    last_lane, bias_lane = port_in("last_lane", index_bits(lanes)), port_in("bias_lane", index_bits(lanes))
    usual_bit, enabled = port_out("usual_bit"), port_out("enabled", lanes)
    edge_products, edge_gamma_bits = port_out("edge_products", lanes), port_out("edge_gamma_bits", lanes)

    drive(enabled, decode("mask", last_lane, lanes, "up_to"))
    products = decode("products", bias_lane, lanes, "below")
    first_bias = decode("first_bias", bias_lane, lanes)
    gamma_planes, first_bit = alias("gamma_planes", bits(gamma).padded(PLANES)[::-1]), wire("first_bit")
    usual, first = alias("usual", bits(usual_bit) * lanes), alias("first", bits(first_bit) * lanes)

    @always_comb
    def multipliers() -> None:
        usual_bit.next = plane != 0
        first_bit.next = gamma_planes[plane]

    @always_comb
    def masks() -> None:
        edge_products.next = enabled & products
        edge_gamma_bits.next = enabled & ((first_bias & first) | (~(first_bias | products) & usual))

    return [multipliers, masks]
