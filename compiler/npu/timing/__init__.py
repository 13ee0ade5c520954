"""How long a program takes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dexgen.codes import PLANES
from dexgen.compiler.npu.passes import beat_counts
from dexgen.compiler.npu.timing.profile import Counts, Lists, Profile
from dexgen.npu.commands import COMPUTE, TRANSFER, Program
from dexgen.npu.shape import Memory, Npu

__all__ = ["Counts", "Profile", "Timer", "bound", "time_program"]


class Timer:
    """One program, at `offset` in the network. So far it is timed command by command, which is rough."""

    def __init__(self, program: Program, npu: Npu, memory: Memory, *, offset: int = 0, overlap: bool = True) -> None:
        self.program, self.npu, self.memory = program, npu, memory

    def run(self, planes: NDArray[np.uint8] | None = None) -> Profile:
        """With the `planes` of each beat, or with all."""
        program, memory = self.program, self.memory
        lists, beats = (program.computes, program.loads, program.stores), beat_counts(program.computes, self.npu)
        used = np.append(0, np.full(beats.sum(), PLANES) if planes is None else planes).cumsum()
        busy = np.diff(used[np.append(0, beats.cumsum())])
        starts, ends = (Lists(*(np.zeros(len(own), np.int64) for own in lists)) for _ in range(2))
        shares = Lists(*(np.zeros((len(own), len(Counts._fields)), np.int64) for own in lists))
        done, bus = [0, 0, 0], 0.0
        for _ in range(sum(program.counts)):
            due = {}
            for which, own in enumerate(lists):
                if done[which] < len(own):
                    waits = own[done[which]].tolist()[1:4]
                    if all(wait <= count for wait, count in zip(waits, done, strict=True)):
                        due[which] = max([memory.latency, *(e[w - 1] for e, w in zip(ends, waits, strict=True) if w)])
            which = min(due, key=due.__getitem__)
            command, index, start = lists[which][done[which]], done[which], due[which]
            if which:
                bus = max(bus, start) + (size := command["run"] * command["runs"]) / memory.bytes_per_clock
                end, shares[which][index, 5 + which] = bus + memory.latency / which, size
            else:
                start = max(start, before := ends[0][index - 1] if index else 0)
                end = start + max(busy[index], command["pixels"] * command["fan_in"] * (not beats[index])) + 20
                shares[0][index, :3] = end - before, busy[index], start - before
            shares[which][index, 6] += (TRANSFER if which else COMPUTE).size
            starts[which][index], ends[which][index], done[which] = start, end, index + 1
        if sum(done):
            shares[which][index, 0] += np.concatenate(ends).max() - ends[0].max(initial=0)
        return Profile(starts, ends, shares)


def time_program(program: Program, npu: Npu, memory: Memory, planes: NDArray[np.uint8] | None = None) -> Profile:
    return Timer(program, npu, memory).run(planes)


def bound(program: Program, npu: Npu, memory: Memory, *, offset: int = 0) -> Profile:
    """A profile whose clocks no input exceeds."""
    return Timer(program, npu, memory, offset=offset).run()
