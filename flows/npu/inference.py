"""`infer` on an NPU: compile the network, and run each sample from simulated memory."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.compiling import Compiled
from dexgen.compiler.npu.timing import Counts, Profile
from dexgen.compiler.npu.timing.stages import StageProfile, StageTotals, total_of, utilisation
from dexgen.compiler.operators.host import HostNode
from dexgen.compiler.samples import Inputs, Sink, Tensors, join
from dexgen.design import Design
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows.network.inference import progress, tensor_of
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import Plan
from dexgen.flows.network.tensor_files import read_inputs
from dexgen.flows.npu.compiling import compiled_for
from dexgen.flows.npu.devices import open_device
from dexgen.flows.npu.timeline import Timeline, timeline_of
from dexgen.npu.design import npu_of
from dexgen.npu.registers import ERRORS
from dexgen.npu.shape import Memory
from dexgen.runtime.inference import run_network
from dexgen.support.files import StrPath
from dexgen.verify.npu.device import Device, Entry, Outcome
from dexgen.verify.npu.model import ModelDevice

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NpuInference:
    """The outputs by their names in the model, and what all the samples took together.

    `total` has the counters of whatever ran them. The hardware counts nothing by layer, and no bytes of its SRAM, so
    those figures are always the model's: `layers` adds up to `model_clocks`.
    """

    outputs: Tensors
    samples: int
    total: Counts
    layers: Sequence[StageProfile]
    timeline: Timeline
    """Of the first sample."""
    most_clocks: int
    """That any one sample took."""
    host_macs: int
    compiled: Compiled

    @property
    def host(self) -> Sequence[HostNode]:
        """The nodes that split the network, and ran on onnxruntime or by the graph's own definition."""
        return self.compiled.host

    @property
    def model_clocks(self) -> int:
        return sum(layer.counts.clocks for layer in self.layers)

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @property
    def utilisation(self) -> float:
        return utilisation(self.macs, self.total.clocks, self.compiled.binary.npu)

    def as_dict(self) -> dict[str, Any]:
        binary = self.compiled.binary
        return {
            "samples": self.samples,
            **self.total._asdict(),
            "cycles": self.total.array_clocks,
            "external_bytes": self.total.external_bytes,
            **{
                name: getattr(self, name)
                for name in ("macs", "utilisation", "model_clocks", "most_clocks", "host_macs")
            },
            "clocks_bound": binary.clocks,
            "sram_bytes": binary.sram_bytes,
            "memory": asdict(binary.memory),
            "host": [asdict(node) for node in self.host],
            "layers": [layer.as_dict() for layer in self.layers],
            "timeline": self.timeline._asdict(),
        }


class Runner:
    """Runs a compiled network on a device, sample after sample, and adds up what they take."""

    def __init__(self, compiled: Compiled, device: Device) -> None:
        self.compiled, self.device = compiled, device
        self._model = ModelDevice(device.npu, device.memory)
        self._stages = StageTotals(compiled.lowered.segments, compiled.schedule.owners, device.npu)
        self._counters, self._first = Counter[str](), list[Profile]()
        self._samples = self._most_clocks = self._host_macs = 0
        self.planes: list[NDArray[np.uint8]] = []
        """Of the last sample: for each program, those that each beat took."""

    def run(self, feed: Tensors) -> Tensors:
        """One sample's outputs. Raises `CheckFailed` if the NPU stops with an error."""
        binary, profiles, before = self.compiled.binary, list[Profile](), self._counters["clocks"]
        arena, self.planes = np.zeros(binary.arena_bytes, np.uint8), []

        def execute(number: int) -> None:
            entry, shared = binary.entries[number], arena[: binary.shared_bytes]
            call = binary.content, Entry(entry.offset, entry.computes, entry.loads, entry.stores), shared.tobytes()
            outcome = _without_error(self.device.run(*call))
            modelled = outcome if outcome.profile else _without_error(self._model.run(*call))
            assert modelled.profile and modelled.planes is not None
            shared[:] = np.frombuffer(outcome.arena, np.uint8)
            profiles.append(modelled.profile)
            self.planes.append(modelled.planes)
            self._counters.update(outcome.counters)

        def host(gap: int, tensors: Tensors) -> None:
            self._host_macs += self.compiled.run_host(gap, tensors)

        outputs = run_network(binary, feed, arena, execute, host)
        self._stages.add(profiles)
        self._samples, self._first = self._samples + 1, self._first or profiles
        self._most_clocks = max(self._most_clocks, self._counters["clocks"] - before)
        return {name: tensor_of(name, value) for name, value in outputs.items()}

    def result(self, outputs: Tensors) -> NpuInference:
        """Of all samples so far."""
        layers = self._stages.stages
        total = total_of(layers)._replace(**self._counters)
        timeline = timeline_of(self.compiled, self._first)
        return NpuInference(
            outputs, self._samples, total, layers, timeline, self._most_clocks, self._host_macs, self.compiled
        )


def _without_error(outcome: Outcome) -> Outcome:
    if outcome.error:
        raise CheckFailed(f"the NPU stopped with the error {outcome.error.name}: {ERRORS[outcome.error]}")
    return outcome


def infer_on_npu(
    model: StrPath | Network,
    inputs: Inputs | StrPath,
    design: Design,
    *,
    on: str | Device = "model",
    memory: Memory | None = None,
    plan: Plan | StrPath | None = None,
    sign: Iterable[str] = (),
    sink: Sink | None = None,
) -> NpuInference:
    """Compile a quantized model for `design`, and run `inputs` on it one sample at a time.

    `on` is `model`, `rtl` or `gates`, or a device from `open_device`, which has its own memory. The network is
    compiled for `memory` either way, or without it for the device's. `sink` takes each sample's outputs, which are
    then not kept. Raises `BadInput` as `compile_network` does, or if the inputs do not suit the model.
    """
    if isinstance(on, Device) and on.npu != npu_of(design):
        raise BadInput(f"the device is not of the design {design}")
    network, kept = load_network(model, sign), list[Tensors]()
    network.require_quantized()
    samples = network.samples(read_inputs(inputs))
    shapes = {name: x.shape for name, x in samples[0].items()}
    compiled = compiled_for(network, design, shapes, plan, memory or (on.memory if isinstance(on, Device) else None))
    if compiled.host:
        names = ", ".join(dict.fromkeys(node.operator for node in compiled.host))
        log.info(f"The host runs {names}, and its time is not counted")
    runner = Runner(compiled, on if isinstance(on, Device) else open_device(on, design, memory))
    for index in progress(range(len(samples))):
        (sink or kept.append)(runner.run(samples[index]))
    return runner.result({name: join(name, [own[name] for own in kept]) for name in kept[0]} if kept else {})
