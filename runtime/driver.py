"""The Python driver: it runs `network.bin` on an NPU, with NumPy alone.

driver = Driver(LinuxPlatform("uio0", "udmabuf0"))
outputs = driver.load("network.bin").run({"image": image})
"""

from __future__ import annotations

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler import samples
from dexgen.compiler.npu.binary import Binary
from dexgen.errors import BadInput, DexgenError
from dexgen.npu.registers import ALIGNMENT, COUNTERS, ERRORS, REGISTERS, Control, Error, Status
from dexgen.npu.shape import AXI_ADDRESS_BITS
from dexgen.runtime.inference import Host, run_network

_QUIET_POLLS = 100_000
"""How often the status is read while a stopped NPU waits for memory's last answers."""


class NpuError(DexgenError):
    """A program did not end well. `code` is the NPU's own, or NONE after a time-out."""

    def __init__(self, message: str, code: Error = Error.NONE) -> None:
        super().__init__(message)
        self.code = code


class Platform(Protocol):
    """How an NPU is reached. It sees `memory`, which is contiguous, at `address`."""

    memory: NDArray[np.uint8]
    address: int

    def read(self, offset: int) -> int: ...

    def write(self, offset: int, value: int) -> None: ...

    def clean(self, start: int, size: int) -> None:
        """Make the processor's writes to these bytes of `memory` reach the NPU."""

    def invalidate(self, start: int, size: int) -> None:
        """Make the NPU's writes to them reach the processor."""

    def wait(self) -> None:
        """Return at the NPU's interrupt, or after a moment without one."""


class Driver:
    """One NPU. Any number of networks and threads can share it, and they take turns."""

    def __init__(self, platform: Platform) -> None:
        if platform.address + len(platform.memory) > 1 << AXI_ADDRESS_BITS:
            raise BadInput(f"the memory at 0x{platform.address:X} is beyond the NPU's {AXI_ADDRESS_BITS}-bit addresses")
        self._platform, self._lock = platform, threading.RLock()
        self._free = -platform.address % ALIGNMENT

    def load(self, file: str | Path | bytes) -> Network:
        """Put a `network.bin`, by its path or its content, and an arena for it into the platform's memory.

        Raises `BadInput` if the file is truncated, damaged, of another version or for another design, or does not fit.
        """
        name = "the network" if isinstance(file, bytes) else str(file)
        try:
            binary = Binary.parse(file if isinstance(file, bytes) else Path(file).read_bytes(), name)
        except OSError as error:
            raise BadInput(f"cannot read {name}: {error.strerror}") from error
        with self._lock:
            if (found := self._read("identity")) != binary.identity:
                raise BadInput(f"{name} needs an NPU whose identity is 0x{binary.identity:08X}, not 0x{found:08X}")
            if (found := self._read("design")) != binary.design:
                raise BadInput(
                    f"{name} was compiled for {binary.npu}, whose digest is 0x{binary.design:08X}, "
                    f"and this NPU's is 0x{found:08X}: compile it for this design"
                )
            start, memory = self._free, self._platform.memory
            arena = start + len(binary.content)
            if (end := arena + binary.arena_bytes) > len(memory):
                raise BadInput(f"{name} needs {end - start:,} bytes of memory, and {len(memory) - start:,} are free")
            memory[start:arena], self._free = np.frombuffer(binary.content, np.uint8), end
            self._platform.clean(start, len(binary.content))
        return Network(self, binary, start, arena, memory[arena:end])

    def counters(self) -> dict[str, int]:
        """Of the last program."""
        with self._lock:
            return {name: self._read(name) for name in COUNTERS}

    def execute(self, network: Network, program: int, timeout: int | None = None) -> None:
        """Run one program of `network` on its arena as that is now, and wait for the interrupt.

        Raises `NpuError` if the NPU is busy, reports an error, or takes over `timeout` clocks.
        """
        binary, platform = network.binary, self._platform
        if program not in range(len(binary.entries)):
            raise BadInput(f"the network has {len(binary.entries)} programs, and so no program {program}")
        entry = binary.entries[program]
        settings = {
            "control": Control.ACKNOWLEDGE,
            "interrupt": 1,
            "network_address": platform.address + network.file_offset,
            "network_size": len(binary.content),
            "arena_address": platform.address + network.arena_offset,
            "arena_size": binary.shared_bytes,
            "program": entry.offset,
            "computes": entry.computes,
            "loads": entry.loads,
            "stores": entry.stores,
        }
        with self._lock:
            if self._read("status") & Status.BUSY:
                raise NpuError("the NPU is busy with a program that this driver did not start, or could not stop")
            platform.clean(network.arena_offset, binary.shared_bytes)
            for name, value in settings.items():
                self._write(name, value)
            try:
                self._write("control", Control.START)
                self._wait(timeout)
            except BaseException:  # At Ctrl-C too: the NPU must not go on writing to memory.
                self._stop()
                raise
            finally:
                platform.invalidate(network.arena_offset, binary.shared_bytes)
            self._write("control", Control.ACKNOWLEDGE)

    def _wait(self, timeout: int | None) -> None:
        before = None
        while not (status := self._read("status")) & (Status.DONE | Status.ERROR):
            # A counter that stands still shows an NPU that has died.
            if timeout and ((clocks := self._read("clocks")) > timeout or clocks == before):
                raise NpuError(f"the NPU did not finish within {timeout:,} clocks")
            before = clocks if timeout else None
            self._platform.wait()
        if status & Status.ERROR:
            code = Error(self._read("error"))
            raise NpuError(f"the NPU stopped with the error {code.name}: {ERRORS[code]}", code)

    def _stop(self) -> None:
        self._write("control", Control.RESET)
        if all(self._read("status") & Status.BUSY for _ in range(_QUIET_POLLS)):
            raise NpuError("the NPU cannot stop, since memory has not answered it")

    def _read(self, register: str) -> int:
        return self._platform.read(REGISTERS[register].address)

    def _write(self, register: str, value: int) -> None:
        self._platform.write(REGISTERS[register].address, int(value))


@dataclass(frozen=True, eq=False)
class Network:
    """A network that `Driver.load` has put into memory. `binary` has its inputs, outputs and bound in clocks."""

    driver: Driver
    binary: Binary
    file_offset: int
    arena_offset: int
    arena: NDArray[np.uint8]

    def run(self, inputs: samples.Inputs, timeout: int | None = None, host: Host | None = None) -> samples.Tensors:
        """The outputs by name, for an array per input name, or a bare one. A first axis may hold a batch.

        `timeout` is in clocks, for each program. `host` runs any nodes that split the network.
        Raises `BadInput` if the inputs do not suit the model, and `NpuError` as `Driver.execute` does.
        """
        ports = [samples.Port(port.name, port.tensor.dtype, port.tensor.shape) for port in self.binary.inputs]

        def execute(program: int) -> None:
            self.driver.execute(self, program, timeout)

        with self.driver._lock:
            runs = [run_network(self.binary, x, self.arena, execute, host) for x in samples.Samples(ports, inputs)]
        return {name: samples.join(name, [run[name] for run in runs]) for name in runs[0]}
