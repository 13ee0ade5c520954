"""A LiteX system: a VexRiscv, a serial console, a dexgen NPU, and one block RAM that the two share.

It takes any LiteX platform whose `sys` clock the caller supplies, so a simulation and a board use the same description.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from litex.gen import LiteXModule
from litex.soc.integration import export
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import axi, stream, wishbone
from litex.soc.interconnect.csr import CSRStatus
from migen import Cat, ClockSignal, If, Instance, Memory, Module, Mux, Replicate, ResetSignal, Signal, log2_int

from dexgen.config import load_design
from dexgen.flows import generate
from dexgen.generated import Generated, open_generated
from dexgen.npu.design import npu_of
from dexgen.npu.registers import ADDRESS_BITS
from dexgen.npu.shape import Memory as ExternalMemory
from dexgen.support.disk import scratch_dir

MEMORY_ORIGIN = 0x4000_0000
REGISTERS_ORIGIN = 0x8000_0000
MEMORY_NAME = "shared_ram"
_ANSWERS = 4
"""Beats of read data that can wait for the NPU."""

logging.basicConfig(level=logging.WARNING)  # Or LiteX would set it up, and describe every step.


def generated_from(config: Path) -> Generated:
    with scratch_dir() as folder:
        generate(load_design(config), folder)
        return open_generated(folder)


def memory_timing(generated: Generated) -> ExternalMemory:
    """What to compile for: a beat of the bus in each clock, a few clocks after its address."""
    return ExternalMemory(bytes_per_clock=npu_of(generated.design).bus_bytes, latency=4)


class Npu(LiteXModule):
    """The generated Verilog. `registers` is its AXI4-Lite port, and `memory` its AXI4 manager."""

    def __init__(self, generated: Generated) -> None:
        widths = {port.name: port.width for port in generated.ports}
        self.registers = axi.AXILiteInterface(data_width=32, address_width=32)
        self.memory = axi.AXIInterface(widths["m_axi_rdata"], widths["m_axi_araddr"], id_width=widths["m_axi_arid"])
        self.ev = SimpleNamespace(irq=Signal())  # Where LiteX looks for a module's interrupt.
        wires = {"clk": ClockSignal(), "rst": ResetSignal(), "irq": self.ev.irq, "test_enable": 0}
        for port in generated.ports:
            prefix, _, name = port.name.rpartition("_")
            if bus := {"s_axil": self.registers, "m_axi": self.memory}.get(prefix):
                channel = name[:2] if name[0] == "a" else name[0]
                wires[port.name] = getattr(getattr(bus, channel), name.removeprefix(channel))[: port.width]
        pins = {f"{'o' if port.is_output else 'i'}_{port.name}": wires[port.name] for port in generated.ports}
        self.specials += Instance(generated.top, **pins)


class AxiPort(LiteXModule):
    """Serves the bursts of `bus` from one port of `memory`, a beat a clock. Writes go before reads."""

    def __init__(self, memory: Memory, bus: axi.AXIInterface) -> None:
        port = memory.get_port(write_capable=True, we_granularity=8)
        self.specials += port
        reads, writes = (axi.AXIStreamInterface(layout=axi.ax_description(32), id_width=bus.id_width) for _ in range(2))
        self.submodules += axi.AXIBurst2Beat(bus.ar, reads), axi.AXIBurst2Beat(bus.aw, writes)
        self.answers = answers = stream.SyncFIFO(
            stream.EndpointDescription([("data", bus.data_width)], [("id", bus.id_width)]), _ANSWERS
        )
        writing, reading = Signal(), Signal()
        self.comb += [
            writing.eq(writes.valid & bus.w.valid & ~(bus.w.last & bus.b.valid)),
            reading.eq(reads.valid & ~writing & (answers.level < _ANSWERS - 1)),
            writes.ready.eq(writing),
            bus.w.ready.eq(writing),
            reads.ready.eq(reading),
            port.adr.eq(Mux(writing, writes.addr, reads.addr)[log2_int(bus.data_width // 8) :]),
            port.dat_w.eq(bus.w.data),
            port.we.eq(bus.w.strb & Replicate(writing & ~ResetSignal(allow_reset_less=True), len(port.we))),
            answers.sink.data.eq(port.dat_r),
            answers.source.connect(bus.r, keep={"valid", "ready", "last", "data", "id"}),
        ]
        self.sync += [
            Cat(answers.sink.valid, answers.sink.last, answers.sink.id).eq(Cat(reading, reads.last, reads.id)),
            If(bus.b.ready, bus.b.valid.eq(0)),
            If(writing & bus.w.last, bus.b.valid.eq(1), bus.b.id.eq(writes.id)),
        ]


class Clocks(LiteXModule):
    """Counts from reset. Firmware times itself by it."""

    def __init__(self) -> None:
        self.count = CSRStatus(32, name="count")
        self.sync += self.count.status.eq(self.count.status + 1)


class System(SoCCore):
    """The processor starts at the first byte of memory, which holds `image`. With no `generated` it is alone.

    `crg` drives the `sys` clock domain, and `uart` is LiteX's name for the console: "serial" on a board.
    """

    def __init__(
        self,
        platform,
        crg: Module,
        clock_hz: int,
        generated: Generated | None,
        memory_bytes: int,
        image: bytes = bytes(1),
        uart: str = "serial",
    ) -> None:
        super().__init__(
            platform,
            clock_hz,
            cpu_type="vexriscv",
            cpu_variant="standard",
            cpu_reset_address=MEMORY_ORIGIN,
            integrated_sram_size=0,
            uart_name=uart,
            with_timer=False,
            with_ctrl=False,
        )
        self.crg, self.clocks = crg, Clocks()
        self.generated, self.memory_bytes = generated, memory_bytes
        self.word_bytes = npu_of(generated.design).bus_bytes if generated else 4
        memory = Memory(8 * self.word_bytes, memory_bytes // self.word_bytes, self.words(image), MEMORY_NAME)
        outer, inner = (wishbone.Interface(8 * self.word_bytes, 32 - log2_int(self.word_bytes)) for _ in range(2))
        self.ram = wishbone.SRAM(memory, bus=inner)
        # Until the reset has taken hold, what the processor and the NPU drive must not reach the memory's content.
        self.comb += [*outer.connect(inner, omit={"we"}), inner.we.eq(outer.we & ~ResetSignal())]
        self.bus.add_slave("main_ram", outer, SoCRegion(MEMORY_ORIGIN, memory_bytes, "rwx"))
        if generated:
            self.npu, self.npu_port = (npu := Npu(generated)), AxiPort(memory, npu.memory)
            self.bus.add_slave("npu", npu.registers, SoCRegion(REGISTERS_ORIGIN, 1 << ADDRESS_BITS, cached=False))
            self.irq.add("npu")

    def words(self, image: bytes) -> list[int]:
        """`image` as the memory's words."""
        padded = image + bytes(-len(image) % self.word_bytes)
        return [int.from_bytes(word, "little") for word in np.frombuffer(padded, f"V{self.word_bytes}").tolist()]

    def verilog(self, top: str) -> dict[str, str]:
        """The system, the processor and the NPU, by file name, and the memory's first content."""
        self.finalize()
        converted = self.platform.get_verilog(self, name=top)
        # Its first and last lines carry the date, and the same system must give the same text.
        own = "".join(line for line in converted.main_source.splitlines(True) if not line.startswith("//"))
        processor = {Path(path).name: Path(path).read_text() for path, *_ in self.platform.sources}
        npu = self.generated.sources if self.generated else {}
        return {f"{top}.v": own, **converted.data_files, **processor, **npu}

    def header(self) -> str:
        """The addresses and numbers that firmware needs, as C."""
        self.finalize()
        defines: Mapping[str, int] = {
            "MEMORY_ORIGIN": MEMORY_ORIGIN,
            "MEMORY_BYTES": self.memory_bytes,
            **({"NPU_BASE": REGISTERS_ORIGIN, "NPU_INTERRUPT": self.irq.locs["npu"]} if self.generated else {}),
        }
        registers = export.get_csr_header(
            self.csr_regions, self.constants, self.mem_regions["csr"].origin, False, False
        )
        lines = [line for line in registers.splitlines() if line.startswith("#define CSR_")]
        return "\n".join([*lines, *(f"#define {name} 0x{value:X}" for name, value in defines.items()), ""])
