"""What a network's inputs come to on the simulator: the runs of its programs, and their counts by layer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from dexgen.compiler.npu.timing import Counts, Profile
from dexgen.compiler.samples import Inputs
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import Plan
from dexgen.flows.network.tensor_files import read_inputs
from dexgen.flows.npu.energy.events import Events, compute_events
from dexgen.flows.npu.energy.slices import Execution, Ints
from dexgen.flows.npu.inference import infer_on_npu
from dexgen.npu.design import npu_of
from dexgen.npu.options import checked_memory
from dexgen.npu.shape import Memory, Npu
from dexgen.support.files import StrPath
from dexgen.verify.npu.device import Entry, Outcome
from dexgen.verify.npu.model import ModelDevice

MOST_KEPT = 64
"""The inputs that slices are taken from, spread evenly over all."""


class _Recorder(ModelDevice):
    """Keeps the runs of every `stride`-th input, and for each program the sum of all its computes' counts."""

    def __init__(self, npu: Npu, memory: Memory, stride: int) -> None:
        super().__init__(npu, memory)
        self.kept: list[tuple[Entry, bytes, Outcome]] = []
        self.shares: dict[Entry, Any] = {}
        self._stride, self._runs = stride, Counter[Entry]()

    def run(self, network: bytes, entry: Entry, arena: bytes) -> Outcome:
        outcome = super().run(network, entry, arena)
        if outcome.profile:
            self.shares[entry] = self.shares.get(entry, 0) + outcome.profile.shares.computes
            if self._runs[entry] % self._stride == 0:
                self.kept.append((entry, arena, outcome))
            self._runs[entry] += 1
        return outcome


class Workload:
    """`model` on `inputs`, as `infer` runs it. Stages that have one name make one layer.

    `executions` has the runs of all the inputs if `whole`, and otherwise of some; `outcomes` has what each left.
    Raises as `infer` does, and `BadInput` if the host runs the whole model.
    """

    def __init__(
        self,
        model: StrPath | Network,
        inputs: Inputs | StrPath,
        design: Design,
        plan: Plan | StrPath | None = None,
        sign: Iterable[str] = (),
        memory: Memory | None = None,
        whole: bool = False,
    ) -> None:
        network, tensors, self.npu = load_network(model, sign), read_inputs(inputs), npu_of(design)
        stride = 1 if whole else -(-len(network.samples(tensors)) // MOST_KEPT)
        recorder = _Recorder(self.npu, checked_memory(memory), stride)
        self.inference = infer_on_npu(network, tensors, design, on=recorder, plan=plan, sink=lambda outputs: None)
        compiled, entries = self.inference.compiled, list(recorder.shares)
        if not entries:
            raise BadInput("no layer of the model runs on the NPU")
        self.entries, self.programs, self.memory = entries, compiled.programs, recorder.memory
        self.outcomes = [outcome for *_, outcome in recorder.kept]
        self.executions = [
            Execution(number := entries.index(entry), self.programs[number], compiled.binary.content, arena)
            for entry, arena, _ in recorder.kept
        ]
        self.computed = [Counts(*shares.T / self.inference.samples) for shares in recorder.shares.values()]
        """For each program, the mean of each count for each compute."""
        self.names = list(dict.fromkeys(layer.name for layer in self.inference.layers))
        self.owners = self.owners_in(0)

    def owners_in(self, which: int) -> list[Ints]:
        """For each program, the place in `names` of the layer of each command in one of its three lists."""
        compiled, numbers = self.inference.compiled, {name: number for number, name in enumerate(self.names)}
        return [
            np.array([numbers[stage.name] for stage in stages])[own[which]]
            for stages, own in zip(compiled.lowered.segments, compiled.schedule.owners, strict=True)
        ]

    @cached_property
    def counts(self) -> dict[str, Counts]:
        """Of each layer, over all inputs."""
        totals = {name: np.zeros(len(Counts._fields), np.int64) for name in self.names}
        for layer in self.inference.layers:
            totals[layer.name] += layer.counts
        return {name: Counts.of(row) for name, row in totals.items()}

    @cached_property
    def macs(self) -> dict[str, int]:
        totals = dict.fromkeys(self.names, 0)
        for layer in self.inference.layers:
            totals[layer.name] += layer.macs
        return totals

    @cached_property
    def events(self) -> Events:
        """Of each layer's computes, over all inputs."""
        computes = np.concatenate([program.computes for program in self.programs])
        events = compute_events(computes, np.concatenate([own.array_clocks for own in self.computed]), self.npu)
        owners, samples = np.concatenate(self.owners), self.inference.samples
        return {name: np.bincount(owners, samples * n, len(self.names)).astype(float) for name, n in events.items()}

    def profile(self, index: int) -> Profile:
        """Of one of the `executions`."""
        profile = self.outcomes[index].profile
        assert profile
        return profile
