"""An NPU's backends, by the name that `--on` gives them."""

from __future__ import annotations

from dexgen.design import Design
from dexgen.flows.backends import BACKEND, generated_for
from dexgen.generated import Generated
from dexgen.npu.design import npu_of
from dexgen.npu.options import checked_memory
from dexgen.npu.shape import Memory
from dexgen.verify.npu.device import Device
from dexgen.verify.npu.model import ModelDevice


def open_device(on: str, subject: Design | Generated, memory: Memory | None = None) -> Device:
    """`model`, `rtl` or `gates` with `memory`, for a generated folder or for a design, which is then generated afresh.

    Raises `BadInput` if the design is not an NPU, or `on` or `memory` is out of range.
    """
    npu, memory = npu_of(subject if isinstance(subject, Design) else subject.design), checked_memory(memory)
    if (on := BACKEND.read(on)) == "model":
        return ModelDevice(npu, memory)
    from dexgen.verify.npu.hardware import PlayedDevice, RtlDevice

    with generated_for(subject) as generated:
        if on == "rtl":
            return RtlDevice(generated, memory)
        from dexgen.flows.asic.gates import npu_gates

        return PlayedDevice(npu, memory, npu_gates(generated))
