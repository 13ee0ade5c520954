"""From a static graph to the NPU's stages."""

from __future__ import annotations

from collections.abc import Mapping

from dexgen.compiler.npu.lowering.lowered import Approximation, Lowered, Placement, Segment
from dexgen.compiler.npu.lowering.walk import Walk
from dexgen.compiler.static import StaticGraph
from dexgen.npu.shape import Npu

__all__ = ["Approximation", "Lowered", "Placement", "Segment", "lower"]


def lower(
    static: StaticGraph,
    npu: Npu,
    approximations: Mapping[str, Approximation] | None = None,
    *,
    fold: bool = True,
    depthwise: bool = True,
) -> Lowered:
    """The steps that give `static.graph.run`'s outputs on `npu`: exactly, but for `approximations`, by layer name.

    Without `fold` every operator is a stage of its own, and without `depthwise` such layers are plain convolutions.
    """
    return Walk(static, npu, approximations or {}, fold, depthwise).lowered()
