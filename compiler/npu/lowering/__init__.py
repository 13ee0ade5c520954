"""From a static graph to the NPU's stages."""

from __future__ import annotations

from collections.abc import Mapping

from dexgen.compiler.npu.lowering.layers import check_layer
from dexgen.compiler.npu.lowering.lowered import Approximation, Lowered, Placement, Segment
from dexgen.compiler.npu.lowering.walk import Walk
from dexgen.compiler.static import StaticGraph
from dexgen.errors import BadInput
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
    An operator that the NPU cannot run is left to the host. Raises `BadInput` if a layer is not quantized, or an
    approximation does not suit its layer or the design.
    """
    approximations = approximations or {}
    if unknown := approximations.keys() - {layer.name for layer in static.graph.layers}:
        raise BadInput(f"the model has no layer {min(unknown)} to approximate")
    for layer in static.graph.layers:
        check_layer(npu, layer, approximations.get(layer.name, Approximation()))
    return Walk(static, npu, approximations, fold, depthwise).lowered()
