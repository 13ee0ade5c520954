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
    """Run a quantized model.

    Args:
        model: An INT8 ONNX or TFLite file, or what `load_network` gave.
        inputs: Samples along the first axis: arrays, or a `.npy` or `.npz` file.
        on: A design; or what `open_backend` or, for an NPU, `open_device` gave.
        backend: How a design is simulated: "model", "rtl" or "gates".
        memory: An NPU's external memory.
        plan: Thresholds from `calibrate`, or their file. Without one, every exit is exact.
        sign: The outputs that become 0/1 labels.
        batch: How many samples share each loading of weights. Not on an NPU.
        visit: Is called with each layer, job and result. Not on an NPU.
        sink: Takes each sample's outputs, which are then not kept.

    Returns:
        The `outputs` by name, `total.clocks` over all samples, and the `layers`.

    Raises:
        BadInput: The model, the inputs or an option do not suit the design.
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

    Args:
        model: An ONNX or TFLite file, or what `load_network` gave. For an NPU it must be quantized.
        design: The hardware's options.
        shapes: By input, the sizes that the model leaves open.
        memory: An NPU's external memory.

    Raises:
        BadInput: A size is missing or unsuitable, or the model does not suit the design.
    """
    if not design.is_npu:
        refuse_memory(memory)
        return mapping.map_network(model, design, shapes)
    from dexgen.flows.npu.mapping import map_onto_npu

    return map_onto_npu(model, design, shapes, memory)
