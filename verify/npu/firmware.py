"""One run of a program as firmware makes it, in a script, and what the registers and the bus must show of any run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from dexgen.hdl.axi import Response
from dexgen.npu.registers import COUNTERS, IDENTITY, REGISTERS, Control, Error, Status
from dexgen.npu.shape import Memory, Npu
from dexgen.verify.npu.device import Entry, Outcome
from dexgen.verify.npu.script import Code, Recording, Script
from dexgen.verify.sim.channels import Misbehaved

_ALL_BYTES = 15
_WORD = 2**32 - 1


@dataclass(frozen=True)
class Run:
    """A program, where it lies, and how it is treated. It has hung if it takes over `patience` clocks."""

    network: bytes
    entry: Entry
    arena: bytes
    memory: Memory
    patience: int
    network_address: int = 0x4000_0000
    arena_address: int = 0x8000_0000
    registers: Mapping[str, int] = field(default_factory=dict)
    """Settings that are written in place of the true ones."""
    stall_percent: int = 0
    seed: int = 0
    bad_read: int = -1
    bad_write: int = -1
    """Addresses that memory answers with an error."""
    reset: Literal["soft", "hard"] | None = None
    reset_at: int = 0
    """Clocks after the start."""
    polled: bool = False
    """The interrupt is disabled, and the status is read until the NPU is no longer busy."""
    meddled: bool = False
    """Each setting, and `start`, is written again while it is busy, which must change nothing."""

    @property
    def settings(self) -> dict[str, int]:
        regions = {"network_address": self.network_address, "network_size": len(self.network)}
        regions |= {"arena_address": self.arena_address, "arena_size": len(self.arena)}
        return {**regions, **self.entry._asdict(), **self.registers}


@dataclass(frozen=True, kw_only=True)
class Observed(Outcome):
    """With what was seen at the ports between the start and the end: clocks, beats read and bytes written."""

    clocks: int
    beats_read: int
    bytes_written: int


class Firmware:
    """Writes runs into `script`, one after another with no reset between them."""

    def __init__(self, npu: Npu) -> None:
        self.npu, self.script = npu, Script()
        self._expected: list[tuple[int, str, int, str]] = []

    def add(self, run: Run) -> Callable[[Recording], Observed]:
        """Returns a function that finds the run in the script's recording.

        That raises `Misbehaved` if the NPU hung, broke a protocol, or had the wrong status or settings.
        """
        script, self._expected = self.script, []
        expected, rate = self._expected, Fraction(run.memory.bytes_per_clock).limit_denominator(10**9)
        script.add(Code.UNMAP)
        script.map(run.network_address, run.network, writable=False)
        arena = script.map(run.arena_address, run.arena, writable=True)
        script.add(Code.TIMING, run.memory.latency, rate.numerator, rate.denominator)
        script.add(Code.STALLS, run.seed, run.stall_percent)
        script.add(Code.FAULTS, run.bad_read, run.bad_write)
        start = self._start(run)
        end = self._interrupt(run) if run.reset else self._await(run)
        self._expect(end, "quiet", 1, "the memory's bus was still in use when the NPU had stopped")
        reports = {name: self._read(name) for name in ("status", "error", *COUNTERS)}
        self._write("control", Control.RESET if run.seed % 3 == 1 else Control.ACKNOWLEDGE)
        self._poll(run)
        last = self._check("status", 0, "once it was acknowledged")
        self._expect(last, "irq", 0, "irq stayed high after it was acknowledged")
        self._expect(last, "quiet", 1, "the memory's bus was used after the NPU had stopped")

        def observe(recording: Recording) -> Observed:
            rows = recording.rows
            for index, column, wanted, message in expected:
                if rows[index]["clock"] < 0:
                    raise Misbehaved(recording.breach)
                if (found := int(rows[index][column])) != wanted:
                    raise Misbehaved(message.format(found))
            words = {name: int(rows[index]["value"]) for name, index in reports.items()}
            status, code = words.pop("status"), words.pop("error")
            if code > max(Error) or status != (0 if run.reset else Status.ERROR if code else Status.DONE):
                raise Misbehaved(f"the NPU stopped with the status {status:#x} and the error code {code}")
            clocks = int(rows[end]["clock"] - rows[start]["clock"])
            moved = {name: int(rows[last][name] - rows[start - 1][name]) for name in ("beats_read", "bytes_written")}
            content = recording.contents[arena].tobytes()
            return Observed(content, Error(code), words, profile=None, planes=None, clocks=clocks, **moved)

        return observe

    def _start(self, run: Run) -> int:
        self._check("identity", IDENTITY)
        self._check("design", self.npu.digest)
        settings = {"interrupt": int(not run.polled), **run.settings}
        for name, word in settings.items():
            if run.meddled:
                self._write(name, word ^ 0x00FF00FF)
                self._write(name, word ^ 0xFF00FF00, strobes=0b0101)
            else:
                self._write(name, word)
        start = self._write("control", Control.START)
        if run.meddled:
            self._check("status", Status.BUSY, "just after the start")
            for name, word in {**run.settings, "control": ~Control.START.value}.items():
                self.script.add(Code.WRITE, REGISTERS[name].address, ~word & _WORD, _ALL_BYTES)
            for name, word in settings.items():
                self._check(name, word, "after a write to it while busy")
        return start

    def _await(self, run: Run) -> int:
        if not run.polled:
            return self.script.add(Code.WAIT, run.patience, True)
        self._expect(end := self._poll(run), "irq", 0, "irq rose though it was disabled")
        return end

    def _interrupt(self, run: Run) -> int:
        self.script.add(Code.WAIT, run.reset_at)
        if run.reset == "hard":
            self.script.add(Code.RESET, 1 + run.seed % 2)
        else:
            self._write("control", Control.RESET)
        end = self._poll(run)
        self._expect(end, "value", 0, f"the status was {{:#x}} after a {run.reset} reset")
        return end

    def _poll(self, run: Run) -> int:
        return self.script.add(Code.POLL, REGISTERS["status"].address, Status.BUSY, run.patience)

    def _expect(self, index: int, column: str, wanted: int, message: str) -> None:
        self._expected.append((index, column, wanted, message))

    def _write(self, name: str, word: int, strobes: int = _ALL_BYTES) -> int:
        index = self.script.add(Code.WRITE, REGISTERS[name].address, word, strobes)
        self._expect(index, "response", Response.OKAY, f"a write to `{name}` had the response {{}}")
        return index

    def _read(self, name: str) -> int:
        index = self.script.add(Code.READ, REGISTERS[name].address)
        self._expect(index, "response", Response.OKAY, f"a read of `{name}` had the response {{}}")
        return index

    def _check(self, name: str, wanted: int, when: str = "") -> int:
        index = self._read(name)
        self._expect(index, "value", wanted, f"`{name}` was {{:#x}} and not {wanted:#x} {when}".rstrip())
        return index
