"""The promises of the DEX processing element."""

from __future__ import annotations

from collections.abc import Iterator

from dexgen.blocks.ogf import ogf
from dexgen.codes import PLANES
from dexgen.design import Design
from dexgen.emit import top_module
from dexgen.engines import POLICIES
from dexgen.engines.dex.exits import settings
from dexgen.engines.dex.group import group
from dexgen.engines.dex.shape import EXTRA_CLOCKS, ONLINE_DELAY, Shape
from dexgen.verify.formal.harness import Property, body, inner, probes
from dexgen.verify.formal.properties.handshake import results_are_held
from dexgen.verify.job import MAX_WEIGHT
from dexgen.widths import ceil_log2

WHOLE_GROUPS, WHOLE_LANES = 2, 2
"""The largest design that is proved whole against a multiply-add."""
_DATAPATH = ("dex_group_*", "dex_stage2_*", "dex_feeder_*")


def properties(design: Design) -> Iterator[Property]:
    shape, top = Shape(design.groups, design.lanes), top_module(design)
    lacking = [name for name in POLICIES.default if name not in design.policies]
    absent = settings(tuple(lacking)).items()
    watch = "".join(f"wire [{width - 1}:0] cfg_{field} = 0;\n" for field, width in absent)
    watch += body("dex_watch.v", shortest=shape.digits(1), most_levels=ceil_log2(shape.groups))
    watch += "".join(f"assign \\dut.{field} = 0;\n" for field, _ in absent)

    def on_any_digits(name: str, claim: str, check: str) -> Property:
        return Property(name, claim, top, watch + check, _DATAPATH)

    yield Property(
        "OGF bounds",
        "the OGF's state stays within -8..12 for any plane sums and any residuals that these lanes can give",
        ogf(),
        body("dex_ogf.v", **_reach(shape)),
    )
    yield on_any_digits(
        "END and sign",
        "a result that leaves by END or sign is the activation of the whole sum, whatever digits were still to come",
        body("dex_exact_exits.v", bits=shape.value_bits + 1),
    )
    yield on_any_digits(
        "priority",
        "a transaction ends on the first digit that a rule applies to: END or sign, prune, skip, the last digit",
        body("dex_priority.v"),
    )
    patience = shape.digits(shape.groups) + ONLINE_DELAY + EXTRA_CLOCKS + PLANES
    yield on_any_digits(
        "back-pressure",
        "under any stalls each transaction gives exactly one result, in order and without fail",
        body("dex_results.v", patience=patience, online_delay=ONLINE_DELAY),
    )
    yield results_are_held(design, _DATAPATH)
    if shape.groups <= WHOLE_GROUPS and shape.lanes <= WHOLE_LANES:
        yield _whole(design, shape)


def _reach(shape: Shape) -> dict[str, int]:
    """In units of a plane sum: the OGF's unit as a power of two, the largest sum, and the most that is held back."""
    unit_bits = ceil_log2(shape.groups) + ceil_log2(shape.lanes) + 4
    held = 2**unit_bits - 2**shape.residual_bits + 2 ** ceil_log2(shape.groups) * (2**shape.residual_bits - 1)
    return {"unit_bits": unit_bits, "most_sum": MAX_WEIGHT * shape.lanes << ceil_log2(shape.groups), "most_held": held}


def _whole(design: Design, shape: Shape) -> Property:
    groups = range(shape.groups)
    total_bits = group(shape.lanes, shape.residual_bits).ports["high"].width + shape.residual_bits
    totals = probes({f"group_{g}.total": total_bits for g in groups})
    residuals = ", ".join(f"{inner(f'group_{g}.total')}[{shape.residual_bits - 1}:0]" for g in groups)
    digits = shape.digits(shape.groups)
    sizes = {"groups": shape.groups, "lanes": shape.lanes, "residual_bits": shape.residual_bits, "digits": digits}
    uses = "".join(f"assign cfg_use_{name} = 0;\n" for name in ("prune", "skip") if name in design.policies)
    text = totals + uses + body("dex_whole.v", residuals=residuals, **sizes, **_reach(shape))
    claim = "for all weights, activations, biases and modes, the result is the activation of x * w + bias"
    return Property("multiply-add", claim, top_module(design), text, clocks=shape.groups + digits + 12)
