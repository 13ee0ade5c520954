"""`infer` and `map` for any design. An NPU runs a whole network, and other designs run its layers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from dexgen.compiler.geometry import Shape
from dexgen.compiler.samples import Inputs, Sink
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.backends import open_backend
from dexgen.flows.network import inference, mapping
from dexgen.flows.network.metering.meter import Visit
from dexgen.flows.network.network import Network
from dexgen.flows.network.plan import Plan
from dexgen.npu.design import design_of
from dexgen.npu.options import refuse_memory
from dexgen.npu.shape import Memory
from dexgen.support.files import StrPath
from dexgen.verify.backends import Backend

if TYPE_CHECKING:
    from dexgen.flows.npu.inference import NpuInference
    from dexgen.flows.npu.mapping import NpuMap
    from dexgen.verify.npu.device import Device


def infer(
    model: StrPath | Network,
    inputs: Inputs | StrPath,
    on: Design | Backend | Device,
    *,
    backend: str = "model",
    memory: Memory | None = None,
    plan: Plan | StrPath | None = None,
    sign: Iterable[str] = (),
    batch: int = 1,
    visit: Visit | None = None,
    sink: Sink | None = None,
) -> inference.Inference | NpuInference:
    """Run a quantized model on `inputs`. The result has the `outputs` by name, and `total.clocks` over all samples.

    `on` is a design, which `backend` simulates as `model`, `rtl` or `gates`; or what `open_backend` or, for an NPU,
    `open_device` gave. `memory` is an NPU's external memory. Without a `plan` every exit is exact. The outputs named
    in `sign` become 0/1 labels. `sink` takes each sample's outputs, which are then not kept.

    Not on an NPU: `batch` samples share each loading of weights, and `visit` sees every job with its result.
    Raises `BadInput` if the model, the inputs or an option do not suit the design.
    """
    if backend != "model" and not isinstance(on, Design):
        raise BadInput("`backend` goes with a design, and not with one that is open already")
    if isinstance(on, Backend) or (isinstance(on, Design) and not on.is_npu):
        refuse_memory(memory)
        opened = on if isinstance(on, Backend) else open_backend(backend, on)
        return inference.infer(model, inputs, opened, plan=plan, sign=sign, batch=batch, visit=visit, sink=sink)
    from dexgen.flows.npu.inference import infer_on_npu

    if batch != 1 or visit:
        raise BadInput(f"an NPU runs one whole sample at a time: leave out `{'visit' if visit else '--batch'}`")
    design, device = (on, backend) if isinstance(on, Design) else (design_of(on.npu), on)
    return infer_on_npu(model, inputs, design, on=device, memory=memory, plan=plan, sign=sign, sink=sink)


def map_network(
    model: StrPath | Network, design: Design, shapes: Mapping[str, Shape] | None = None, memory: Memory | None = None
) -> mapping.NetworkMap | NpuMap:
    """What each of the model's `layers` takes on `design`, for one sample with no early exit and no empty plane.

    `shapes` gives, by input, the sizes that the model leaves open. `memory` is an NPU's external memory.
    Raises `BadInput` if a size is missing or unsuitable, or if the model is not quantized and the design is an NPU.
    """
    if not design.is_npu:
        refuse_memory(memory)
        return mapping.map_network(model, design, shapes)
    from dexgen.flows.npu.mapping import map_onto_npu

    return map_onto_npu(model, design, shapes, memory)
