"""The NPU in software: the simulator gives its outputs and each beat's planes, and the timing model its clocks."""

from __future__ import annotations

from dexgen.compiler.npu.timing import Counts, Timer
from dexgen.npu.commands import COMPUTE, TRANSFER, Program
from dexgen.npu.registers import ALIGNMENT, Error
from dexgen.npu.shape import Memory, Npu
from dexgen.verify.npu.device import Device, Entry, Outcome
from dexgen.verify.npu.simulator import Simulator


class ModelDevice(Device):
    """Without `overlap`, no transfer runs while a compute does, which the hardware has no switch for."""

    def __init__(self, npu: Npu, memory: Memory, *, overlap: bool = True) -> None:
        super().__init__(npu, memory)
        self._overlap, self._network = overlap, b""
        self._prepared: dict[Entry, tuple[Simulator, Timer] | Error] = {}

    def run(self, network: bytes, entry: Entry, arena: bytes) -> Outcome:
        if network != self._network:
            self._network, self._prepared = bytes(network), {}
        if entry not in self._prepared:
            self._prepared[entry] = self._prepare(entry)
        if isinstance(prepared := self._prepared[entry], Error):
            return Outcome(arena, prepared, Counts().counters)
        simulator, timer = prepared
        run = simulator.run(self._network, arena)
        if run.error:
            return Outcome(run.arena, run.error, Counts().counters)
        profile = timer.run(run.planes)
        return Outcome(run.arena, run.error, profile.counters, profile=profile, planes=run.planes)

    def _prepare(self, entry: Entry) -> tuple[Simulator, Timer] | Error:
        end = entry.program + entry.computes * COMPUTE.size + (entry.loads + entry.stores) * TRANSFER.size
        if entry.program % ALIGNMENT:
            return Error.ALIGNMENT
        if end > len(self._network):
            return Error.REGION
        content = self._network[entry.program : end]
        program = Program.decode(content, entry.computes, entry.loads, entry.stores)
        if program.encode() != content:  # A bit beyond the fields is set.
            return Error.COMMAND
        timer = Timer(program, self.npu, self.memory, overlap=self._overlap)
        return Simulator(program, self.npu), timer
