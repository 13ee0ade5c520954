"""The `rtl` and `gates` backends of an NPU: a program runs from simulated memory, with no Python in between."""

from __future__ import annotations

from dexgen.compiler.npu.timing import bound
from dexgen.generated import Generated
from dexgen.npu.commands import Program
from dexgen.npu.design import npu_of
from dexgen.npu.shape import Memory, Npu
from dexgen.verify.npu.device import Device, Entry, Outcome
from dexgen.verify.npu.firmware import Firmware, Run
from dexgen.verify.npu.players import ScriptPlayer, VerilatedNpu


class PlayedDevice(Device):
    """`run` raises `CheckFailed` if the hardware breaks a protocol, or takes twice the bound on its clocks."""

    def __init__(self, npu: Npu, memory: Memory, player: ScriptPlayer) -> None:
        super().__init__(npu, memory)
        self.player = player

    def run(self, network: bytes, entry: Entry, arena: bytes) -> Outcome:
        offset, *counts = entry
        patience = 2 * bound(Program.decode(network[offset:], *counts), self.npu, self.memory).clocks
        firmware = Firmware(self.npu)
        observe = firmware.add(Run(network, entry, arena, self.memory, patience))
        return observe(self.player.play([firmware.script])[0])


class RtlDevice(PlayedDevice):
    """The Verilog in a folder, under Verilator."""

    def __init__(self, generated: Generated, memory: Memory) -> None:
        super().__init__(npu_of(generated.design), memory, VerilatedNpu(generated))
