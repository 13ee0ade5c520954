"""From a design's options to the NPU's constants."""

from __future__ import annotations

from dataclasses import asdict

from dexgen.design import Design
from dexgen.engines import engines
from dexgen.errors import BadInput
from dexgen.npu.shape import Npu


def npu_of(design: Design) -> Npu:
    """The constants of `design`: `npu_of(Design(shell="npu")) == Npu()`. Raises `BadInput` if it is not an NPU."""
    if not design.is_npu or not (array := engines()[design.engine].in_npu):
        raise BadInput(f"{design} is not an NPU: add `--shell npu`")
    return Npu(
        groups=design.groups,
        lanes=design.lanes,
        planes=array.planes,
        tile=design.integer("tile"),
        requantizers=design.integer("requantizers"),
        sram_kib=design.integer("sram_kib"),
        bus=int(design.choice("bus")),
        coding=design.choice("coding"),
        policies=design.policies,
    )


def design_of(npu: Npu) -> Design:
    """A design that has these constants."""
    options = asdict(npu) | {"bus": str(npu.bus)}
    planes = options.pop("planes")
    engine = next(name for name, engine in engines().items() if engine.in_npu and engine.in_npu.planes == planes)
    return Design(engine, shell="npu", **options)
