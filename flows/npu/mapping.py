"""`map` on an NPU: how each layer is cut into commands, and what it takes if no plane is empty."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dexgen.compiler.geometry import Shape
from dexgen.compiler.npu.compiling import Compiled
from dexgen.compiler.npu.timing import Counts, Timer
from dexgen.compiler.npu.timing.stages import StageProfile, by_stage, total_of, utilisation
from dexgen.compiler.static import make_static
from dexgen.design import Design
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.npu.compiling import compiled_for
from dexgen.npu.shape import Memory
from dexgen.support.files import StrPath


@dataclass(frozen=True)
class MappedStage:
    """`sram_bytes` is the most that is in use while it runs."""

    profile: StageProfile
    computes: int
    loads: int
    stores: int
    sram_bytes: int

    def as_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("computes", "loads", "stores", "sram_bytes")}
        return self.profile.as_dict() | own | {"full_cycles": self.profile.counts.array_clocks}


@dataclass(frozen=True)
class NpuMap:
    layers: tuple[MappedStage, ...]
    host_macs: int
    compiled: Compiled

    @property
    def total(self) -> Counts:
        return total_of([layer.profile for layer in self.layers])

    def as_dict(self) -> dict[str, Any]:
        total, binary, macs = self.total, self.compiled.binary, sum(layer.profile.macs for layer in self.layers)
        return {
            "macs": macs,
            "full_cycles": total.array_clocks,
            **total._asdict(),
            "external_bytes": total.external_bytes,
            "utilisation": utilisation(macs, total.clocks, binary.npu),
            **{name: sum(getattr(layer, name) for layer in self.layers) for name in ("computes", "loads", "stores")},
            "sram_bytes": binary.sram_bytes,
            "memory": asdict(binary.memory),
            "host_macs": self.host_macs,
            "host": [asdict(node) for node in self.compiled.host],
            "layers": [layer.as_dict() for layer in self.layers],
        }


def map_onto_npu(
    model: StrPath | Network, design: Design, shapes: Mapping[str, Shape] | None = None, memory: Memory | None = None
) -> NpuMap:
    """Map one sample of a quantized model onto `design`, with `memory`. Raises as `compile_network` does."""
    network = load_network(model)
    compiled = compiled_for(network, design, shapes, memory=memory)
    binary, schedule, segments = compiled.binary, compiled.schedule, compiled.lowered.segments
    profiles = [Timer(program, binary.npu, binary.memory).run() for program in compiled.programs]
    uses = [
        (*(int(np.count_nonzero(own == index)) for own in owners), int(in_use[owners[0] == index].max(initial=0)))
        for stages, owners, in_use in zip(segments, schedule.owners, schedule.sram_in_use, strict=True)
        for index in range(len(stages))
    ]
    stages = by_stage(profiles, segments, schedule.owners, binary.npu)
    layers = tuple(MappedStage(stage, *use) for stage, use in zip(stages, uses, strict=True))
    return NpuMap(layers, make_static(network.graph, shapes).host_macs if compiled.host else 0, compiled)
