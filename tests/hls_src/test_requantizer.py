"""The Verilog of the requantizer, against exact fractions."""

import itertools
import random
from fractions import Fraction

import pytest

from dexgen.blocks.requantizer import REQUANTIZER_STAGES, requantizer
from dexgen.hdl import targeting
from dexgen.support.tools import require, run_step


def cases(width, addend_bits):
    """Extreme operands, and random ones of every size with shifts that leave a few bits, and so many ties."""
    rng, top, addend_top = random.Random(width), 1 << width - 1, 1 << addend_bits >> 1
    values = (-top, top - 1, -1, 0, 2 * top // 3, -2 * top // 3)
    operands = list(itertools.product(values, (0, 1, 2**30 - 1), (-addend_top, max(0, addend_top - 1))))
    for _ in range(300):
        value, addend = (rng.randint(-most, max(0, most - 1)) >> rng.randrange(32) for most in (top, addend_top))
        operands.append((value, rng.randrange(2**30) >> rng.randrange(30), addend))
    for value, multiplier, addend in operands:
        size = abs(value * multiplier + addend).bit_length()
        for shift in (max(0, size - rng.randrange(11)), rng.choice((0, 1, 63, rng.randrange(64)))):
            low = rng.choice((-128, 0))
            levels = {"zero_point": low + rng.randrange(256), "low": low + rng.choice((0, 9)), "high": low + 255}
            yield {"value": value, "multiplier": multiplier, "addend": addend, "shift": shift, **levels}


def expected(value, multiplier, addend, shift, zero_point, low, high):
    return min(max(round(Fraction(value * multiplier + addend, 2**shift)) + zero_point, low), high) & 255


@pytest.mark.parametrize(("target", "width", "addend_bits"), [("asic", 32, 31), ("asic", 23, 0), ("fpga", 32, 31)])
def test_results_are_exact(target, width, addend_bits):
    with targeting(target):
        top = requantizer(width, addend_bits)
    given = list(cases(width, addend_bits))
    declared = [f"{'wire' if p.is_output else 'reg'} [{p.width - 1}:0] {p.name};" for p in top.ports.values()]
    clocks = f'repeat ({REQUANTIZER_STAGES}) begin clk = 0; #1 clk = 1; #1; end $display("%0d", result);'
    steps = [" ".join(f"{k} = {v};" for k, v in case.items() if k in top.ports) + clocks for case in given]
    body = [*declared, f"{top.name} dut({', '.join(top.ports)});", "initial begin loads = -1;", *steps, "end"]
    files, icarus = {**top.sources(), "bench.v": "\n".join(["module bench;", *body, "endmodule"])}, require("iverilog")
    log = run_step("test", [[icarus, "-o", "sim", *files], [icarus.beside("vvp"), "sim"]], files).log
    assert list(map(int, log.split())) == [expected(**case) for case in given]
