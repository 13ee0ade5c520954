"""The weights and biases, twice: shadow latches that fill two rows a clock, and active ones that copy them at once."""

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
from dexgen.npu.links import weight_data
from dexgen.npu.shape import ACCUMULATOR_BITS, BIAS_ROWS, Npu

_INVERTED = {SIGN_MAGNITUDE: 0x7F, TWOS_COMPLEMENT: 0xFF, MULTIPLIERS: 0}
"""The bits of a weight that are stored inverted. Selectors want them all so: in sign-magnitude they thus see -w."""


@module("npu_row_stage")
def _row_stage(npu: Npu) -> Processes:
    """What two rows of data do. While clearing, there is none, and so they are zeros.

    lines says which rows take them: row, which is even, and the next, or while clearing all weights from rows on.
    """
    data, clearing = bundle_in("data", weight_data(npu)), port_in("clearing")
    row, rows, coded = port_in("row", row_bits(npu)), port_in("rows", row_bits(npu)), port_out("coded", len(data.data))
    writing, is_weight, lines = port_out("writing"), port_out("is_weight"), port_out("lines", BIAS_ROWS + npu.beat)
    pattern = [bits(is_weight) if _INVERTED[npu.coding] >> j & 1 else constant(0, 1) for j in range(WEIGHT_BITS)]
    flips, pairs = alias("flips", join(pattern) * (2 * npu.groups)), decode("pair", bits(row)[1:], -(-len(lines) // 2))
    numbered = alias("numbered", join(line * 2 for line in bits(pairs))[: len(lines)])
    filled = alias("filled", constant(-1, BIAS_ROWS) + decode("fills", rows, npu.beat, "below"))
    bias_rows = BIAS_ROWS

    @always_comb
    def choose() -> None:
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
        coded.next = data.data ^ flips

    return [choose, invert]


@module("npu_{kind}_sum")
def _weight_sum(kind: str, width: int) -> Processes:
    """Adds up one group's weights as they are loaded: those that are positive, or two's complement magnitudes.

    total takes the sum on a rising edge with swap high.
    """
    clk, enable, running = port_in("clk"), port_in("enable"), wire("running", width)
    terms, is_magnitude = [masked("kept", port_in("keep"), running)], kind == "magnitude"
    for i, weight in enumerate(words(port_in("weights", 2 * WEIGHT_BITS), WEIGHT_BITS)):
        terms.append(instance(f"part_{i}", _part(is_magnitude), low=weight[:-1], sign=weight[-1]).part)
        terms += [alias(f"sign_{i}", weight[-1])] if is_magnitude else []
    following = add_up("add", terms, width)
    instance("sum", gated_register(width), clk=clk, enable=enable, d=following, q=running)
    instance("held", gated_register(width), clk=clk, enable=port_in("swap"), d=running, q=port_out("total", width))
    return []


@module("npu_weight_part_{is_magnitude:d}", flatten=True)
def _part(is_magnitude: bool) -> Processes:
    """A weight's low bits. If it is negative, their complement for a magnitude, and otherwise zero."""
    low, sign, part = port_in("low", WEIGHT_BITS - 1), port_in("sign"), port_out("part", WEIGHT_BITS - 1)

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
    data, width = bundle_in("data", weight_data(npu)), WEIGHT_BITS * npu.groups
    counts = {"row": row_bits(npu), "rows": row_bits(npu), "clearing": 1}
    stage = instance("stage", _row_stage(npu), data=data, **{name: port_in(name, n) for name, n in counts.items()})
    coded, lines, master = words(stage.coded, width), bits(stage.lines), write_latch(width)
    staged = [instance(f"master_{i}", master, clk=clk, enable=stage.writing, d=d).q for i, d in enumerate(coded)]
    sliced = [alias(f"sliced_{i}", transposed(each, WEIGHT_BITS)) for i, each in enumerate(staged)]
    write_clk, swap_clk, row = branch("any_row", clk, stage.writing), branch("swapping", clk, swap), weight_row(width)

    for i, line in enumerate(lines[BIAS_ROWS:]):
        shadow = instance(f"shadow_{i}", row, clk=write_clk, enable=line, d=sliced[i % 2]).q
        instance(f"active_{i}", row, clk=swap_clk, enable=swap, d=shadow, q=port_out(f"row_{i}", width))
    bias_bytes = []
    for i, line in enumerate(lines[:BIAS_ROWS]):
        shadow = instance(f"shadow_bias_{i}", row, clk=write_clk, enable=line, d=staged[i % 2]).q
        bias_bytes.append(words(instance(f"bias_{i}", row, clk=clk, enable=swap_biases, d=shadow).q, WEIGHT_BITS))
    drive(port_out("biases", ACCUMULATOR_BITS * npu.groups), join(map(join, zip(*bias_bytes, strict=True))))

    if probes(npu) or not weight_sums(npu):
        unused(stage.is_weight)
        return []
    adding = masked("adding", stage.writing, stage.is_weight)
    common = {"clk": clk, "enable": adding, "keep": data.valid, "swap": swap_biases}
    for kind in weight_sums(npu):
        totals = words(port_out(kind, npu.groups * weight_sum_bits(npu)), weight_sum_bits(npu))
        for g, total in enumerate(totals):
            own = join(words(data.data, WEIGHT_BITS)[g :: npu.groups])
            instance(f"{kind}_{g}", _weight_sum(kind, len(total)), **common, weights=own, total=total)
    return []
