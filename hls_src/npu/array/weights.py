"""The weights and biases, twice: shadow latches that fill a row a clock, and active ones that copy them all at once."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.blocks.decode import decode
from dexgen.blocks.gating import branch
from dexgen.blocks.lanes import WEIGHT_BITS
from dexgen.blocks.select import masked
from dexgen.blocks.sliced import transposed
from dexgen.blocks.storage import gated_register, weight_row, write_latch
from dexgen.blocks.tree import add_up
from dexgen.codes import MULTIPLIERS, SIGN_MAGNITUDE, TWOS_COMPLEMENT
from dexgen.hdl import (
    Processes,
    alias,
    bits,
    bundle_in,
    constant,
    drive,
    instance,
    join,
    module,
    port_in,
    port_out,
    unused,
    wire,
    words,
)
from dexgen.npu.array.links import row_bits
from dexgen.npu.array.shape import probes, weight_sum_bits, weight_sums
from dexgen.npu.links import sram_data
from dexgen.npu.shape import ACCUMULATOR_BITS, BIAS_ROWS, Npu

_INVERTED = {SIGN_MAGNITUDE: 0x7F, TWOS_COMPLEMENT: 0xFF, MULTIPLIERS: 0}
"""The bits of a weight that are stored inverted. Selectors want them all so: in sign-magnitude they thus see -w."""


@module("npu_row_stage")
def _row_stage(npu: Npu) -> Processes:
    """What a row of data does. Its bytes from filters on become zeros, and so do all while clearing.

    lines says which rows take it: that numbered row, or while clearing all weights from rows on.
    """
    data, clearing = bundle_in("data", sram_data(npu)), port_in("clearing")
    row, rows = port_in("row", row_bits(npu)), port_in("rows", row_bits(npu))
    plain, coded = port_out("plain", len(data.data)), port_out("coded", len(data.data))
    writing, is_weight, lines = port_out("writing"), port_out("is_weight"), port_out("lines", BIAS_ROWS + npu.beat)
    asked = masked(
        "asked", data.valid, decode("used", port_in("filters", npu.groups.bit_length()), npu.groups, "below")
    )
    kept = alias("kept", join(line * WEIGHT_BITS for line in bits(asked)))
    pattern = [bits(is_weight) if _INVERTED[npu.coding] >> j & 1 else constant(0, 1) for j in range(WEIGHT_BITS)]
    flips, numbered = alias("flips", join(pattern) * npu.groups), decode("numbered", row, len(lines))
    filled = alias("filled", constant(-1, BIAS_ROWS) + decode("fills", rows, npu.beat, "below"))
    bias_rows = BIAS_ROWS

    @always_comb
    def choose() -> None:
        plain.next = data.data & kept
        writing.next = data.valid or clearing
        is_weight.next = clearing or row >= bias_rows
        if clearing:
            lines.next = ~filled
        elif data.valid:
            lines.next = numbered
        else:
            lines.next = 0

    @always_comb
    def invert() -> None:
        coded.next = plain ^ flips

    return [choose, invert]


@module("npu_{kind}_sum")
def _weight_sum(kind: str, width: int) -> Processes:
    """Adds up one group's weights as they are loaded: those that are positive, or two's complement magnitudes.

    total takes the sum on a rising edge with swap high.
    """
    clk, enable, keep, weight = port_in("clk"), port_in("enable"), port_in("keep"), bits(port_in("weight", WEIGHT_BITS))
    low, sign = alias("low", weight[:-1]), alias("sign", weight[-1])
    part, running, is_magnitude = wire("part", len(low)), wire("running", width), kind == "magnitude"
    following = add_up("add", [masked("kept", keep, running), part, *[sign] * is_magnitude], width)
    instance("sum", gated_register(width), clk=clk, enable=enable, d=following, q=running)
    instance("held", gated_register(width), clk=clk, enable=port_in("swap"), d=running, q=port_out("total", width))

    @always_comb
    def complement() -> None:
        part.next = ~low if sign else low

    @always_comb
    def rectify() -> None:
        part.next = 0 if sign else low

    return [complement if is_magnitude else rectify]


@module("npu_weights")
def weights(npu: Npu) -> Processes:
    """On a rising edge with swap high, row_i takes weight i of every group, with bit j of group g at j * groups + g.

    The biases and the sums of the weights, which are needed a stage later, do likewise with swap_biases. Nothing may
    arrive or be cleared on either edge.
    """
    clk, swap, swap_biases = port_in("clk"), port_in("swap"), port_in("swap_biases")
    data, width = bundle_in("data", sram_data(npu)), WEIGHT_BITS * npu.groups
    counts = {"row": row_bits(npu), "rows": row_bits(npu), "filters": npu.groups.bit_length(), "clearing": 1}
    stage = instance("stage", _row_stage(npu), data=data, **{name: port_in(name, n) for name, n in counts.items()})
    staged = instance("master", write_latch(width), clk=clk, enable=stage.writing, d=stage.coded).q
    sliced, lines = alias("sliced", transposed(staged, WEIGHT_BITS)), bits(stage.lines)
    write_clk, swap_clk, row = branch("any_row", clk, stage.writing), branch("swapping", clk, swap), weight_row(width)

    for i, line in enumerate(lines[BIAS_ROWS:]):
        shadow = instance(f"shadow_{i}", row, clk=write_clk, enable=line, d=sliced).q
        instance(f"active_{i}", row, clk=swap_clk, enable=swap, d=shadow, q=port_out(f"row_{i}", width))
    bias_bytes = []
    for i, line in enumerate(lines[:BIAS_ROWS]):
        shadow = instance(f"shadow_bias_{i}", row, clk=write_clk, enable=line, d=staged).q
        bias_bytes.append(words(instance(f"bias_{i}", row, clk=clk, enable=swap_biases, d=shadow).q, WEIGHT_BITS))
    drive(port_out("biases", ACCUMULATOR_BITS * npu.groups), join(map(join, zip(*bias_bytes, strict=True))))

    if probes(npu) or not weight_sums(npu):
        unused(stage.plain, stage.is_weight)
        return []
    adding = masked("adding", stage.writing, stage.is_weight)
    common = {"clk": clk, "enable": adding, "keep": data.valid, "swap": swap_biases}
    for kind in weight_sums(npu):
        totals = words(port_out(kind, npu.groups * weight_sum_bits(npu)), weight_sum_bits(npu))
        for g, (weight, total) in enumerate(zip(words(stage.plain, WEIGHT_BITS), totals, strict=True)):
            instance(f"{kind}_{g}", _weight_sum(kind, len(total)), **common, weight=weight, total=total)
    return []
