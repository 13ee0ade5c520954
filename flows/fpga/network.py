"""A user's network on an NPU's mapped netlist, against the simulator."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dexgen.compiler.samples import Inputs, Tensors
from dexgen.design import Design
from dexgen.errors import CheckFailed
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.tensor_files import read_inputs
from dexgen.flows.npu.compiling import compiled_for
from dexgen.flows.npu.devices import open_device
from dexgen.flows.npu.inference import NpuInference, Runner
from dexgen.generated import Generated
from dexgen.npu.shape import Memory
from dexgen.support.files import StrPath


@dataclass(frozen=True)
class Workload:
    """Some samples, the simulator's outputs for each, and what they took there."""

    samples: list[Tensors]
    outputs: list[Tensors]
    simulated: NpuInference

    @classmethod
    def of(cls, design: Design, model: StrPath | Network, inputs: Inputs | StrPath, memory: Memory | None) -> Workload:
        """Compile and simulate. Raises `BadInput` as `infer` does, or if `design` is not an NPU."""
        device, network = open_device("model", design, memory), load_network(model)
        samples = list(network.samples(read_inputs(inputs)))
        shapes = {name: x.shape for name, x in samples[0].items()}
        runner = Runner(compiled_for(network, design, shapes, None, memory), device)
        outputs = list(map(runner.run, samples))
        return cls(samples, outputs, runner.result({}))

    def summary(self, mhz: float | None) -> dict[str, Any]:
        """The mean clocks of a sample, and the rate that they give at `mhz`."""
        clocks = self.simulated.total.clocks / len(self.samples)
        return {
            "samples": len(self.samples),
            "clocks": clocks,
            "inferences_per_s": mhz * 1e6 / clocks if mhz and clocks else None,
            "memory": asdict(self.simulated.compiled.binary.memory),
        }

    def replay(self, netlist: Generated) -> None:
        """Raises `CheckFailed` unless `netlist` gives the simulator's outputs and counters."""
        compiled = self.simulated.compiled
        runner = Runner(compiled, open_device("rtl", netlist, compiled.binary.memory))
        for number, (sample, wanted) in enumerate(zip(self.samples, self.outputs, strict=True)):
            for name, found in runner.run(sample).items():
                if not np.array_equal(found, wanted[name], equal_nan=found.dtype.kind == "f"):
                    raise CheckFailed(f"the output {name!r} of sample {number} is not the simulator's")
        counts = self.simulated.total._asdict()
        for name, count in runner.result({}).total._asdict().items():
            if count != counts[name]:
                raise CheckFailed(f"the network's {name} are {count:,}, and the simulator's {counts[name]:,}")
