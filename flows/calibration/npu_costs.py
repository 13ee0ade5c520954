"""What each layer of a network costs on an NPU, in clocks or energy, by the planes that it skips."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dexgen.compiler.npu.compiling import Compiled
from dexgen.compiler.npu.passes import beat_counts
from dexgen.compiler.npu.timing import Timer
from dexgen.compiler.npu.timing.stages import StageProfile, StageTotals
from dexgen.compiler.samples import Tensors
from dexgen.design import Design
from dexgen.flows.calibration.metrics import Floats
from dexgen.flows.network.network import Network
from dexgen.flows.npu.compiling import compiled_for
from dexgen.flows.npu.energy.model import counted_energy
from dexgen.flows.npu.inference import Runner
from dexgen.npu.shape import Memory
from dexgen.verify.npu.model import ModelDevice

SKIPS = range(1, 5)
_PICOJOULES = 1e12


class Cost(NamedTuple):
    """Of one window of one group of a layer, by the planes skipped: the objective, and the array's clocks."""

    effort: Sequence[float]
    cycles: Sequence[float]


def _profiles(compiled: Compiled, feeds: Sequence[Tensors]) -> list[Sequence[StageProfile]]:
    """Each stage's over all `feeds`: with no plane skipped, and with each of `SKIPS` skipped in every layer."""
    npu, memory, segments = compiled.binary.npu, compiled.binary.memory, compiled.lowered.segments
    runner, timers = Runner(compiled, ModelDevice(npu, memory)), [Timer(own, npu, memory) for own in compiled.programs]
    skipping = [
        np.repeat([bool(own[index].macs) for index in owners[0]], beat_counts(program.computes, npu))
        for own, owners, program in zip(segments, compiled.schedule.owners, compiled.programs, strict=True)
    ]
    totals = {skip: StageTotals(segments, compiled.schedule.owners, npu) for skip in SKIPS}
    for feed in feeds:
        runner.run(feed)
        for skip, total in totals.items():
            programs = zip(timers, runner.planes, skipping, strict=True)
            total.add([timer.run(np.maximum(planes - skip * layers, 1)) for timer, planes, layers in programs])
    return [runner.result({}).layers, *(total.stages for total in totals.values())]


def costs_of(
    network: Network, design: Design, memory: Memory | None, feeds: Sequence[Tensors], objective: str
) -> dict[str, Cost]:
    """Each layer's, from the timing model on the planes that `feeds` take. The first also bears all other stages."""
    compiled = compiled_for(network, design, {name: x.shape for name, x in feeds[0].items()}, memory=memory)
    stages, npu = [stage for own in compiled.lowered.segments for stage in own], compiled.binary.npu
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros((2, 1 + len(SKIPS))))
    macs, first = Counter[str](), next((stage.name for stage in stages if stage.macs), "")
    for stage, *profiles in zip(stages, *_profiles(compiled, feeds), strict=True):
        counts = [profile.counts for profile in profiles[: None if stage.macs else 1]]
        efforts = [
            counted_energy(stage, own, npu, len(feeds)).energy_j * _PICOJOULES if objective == "energy" else own.clocks
            for own in counts
        ]
        sums[stage.name if stage.macs else first] += [efforts, [own.array_clocks for own in counts]]
        macs[stage.name] += stage.macs * len(feeds)
    each = {
        layer.name: layer.geometry.filters // layer.geometry.groups * layer.geometry.fan_in for layer in network.layers
    }
    return {name: Cost(*(own * each[name] / macs[name]).tolist()) for name, own in sums.items() if name in each}
