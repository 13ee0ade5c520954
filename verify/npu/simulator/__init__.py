"""The command simulator: what a program does to memory, by the manual's page on commands and with no clocks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.passes import beat_counts
from dexgen.engines.array.shape import SIGN_MAGNITUDE
from dexgen.npu.commands import TRANSFER, Program
from dexgen.npu.registers import Error
from dexgen.npu.shape import Npu
from dexgen.verify.npu.simulator import kernel
from dexgen.verify.npu.simulator.errors import compute_errors, transfer_errors

Bytes = NDArray[np.uint8]
_UNWRITTEN = 0xA5


class Run(NamedTuple):
    """`planes` has a byte for each beat of each compute, in the array's order: by tile, digit, pass and pixel.

    It counts from the beat's highest plane down to plane `skip`, in `parallel` too, whose clocks do not depend on it.
    """

    arena: bytes
    error: Error
    planes: Bytes


class Simulator:
    """One program on one design. It is checked once, however many inputs are run."""

    def __init__(self, program: Program, npu: Npu) -> None:
        self.program, self.npu = program, npu
        self._errors = compute_errors(program.computes, npu)
        self._beats = np.concatenate([[0], np.cumsum(beat_counts(program.computes, npu) * (self._errors == 0))])
        self._transfers = np.concatenate([program.loads, program.stores])
        self._transfer_errors: dict[tuple[int, int], NDArray[np.int64]] = {}

    def run(self, network: bytes, arena: bytes, sram: Bytes | None = None) -> Run:
        """Run the commands one at a time, in an order that their waits allow, up to the first error.

        `sram` is changed in place. Without it, the SRAM starts with bytes that mean nothing.
        """
        program, npu, sizes = self.program, self.npu, (len(network), len(arena))
        if sizes not in self._transfer_errors:
            self._transfer_errors[sizes] = transfer_errors(self._transfers, len(program.loads), npu, sizes)
        changed, planes = np.frombuffer(arena, np.uint8).copy(), np.zeros(self._beats[-1], np.uint8)
        error = kernel.run(
            _array(npu),
            np.ascontiguousarray(program.computes),
            self._transfers,
            len(program.loads),
            np.concatenate([self._errors, self._transfer_errors[sizes]]),
            np.frombuffer(bytes(network), np.uint8),
            changed,
            np.full(npu.sram_bytes, _UNWRITTEN, np.uint8) if sram is None else sram,
            planes,
            self._beats,
            _scratch(program.computes[self._errors == 0], npu),
        )
        return Run(changed.tobytes(), Error(error), planes)


def simulate(program: Program, npu: Npu, network: bytes, arena: bytes) -> Run:
    """What `program` leaves in `arena`, or the error at which it stops."""
    return Simulator(program, npu).run(network, arena)


def simulate_computes(computes: NDArray[np.void], npu: Npu, sram: Bytes) -> Run:
    """Run records of `COMPUTE` in order on `sram`, which is changed in place. Their waits are ignored."""
    computes, none = np.array(computes, ndmin=1), TRANSFER.records([])
    for name in ("after_computes", "after_loads", "after_stores"):
        computes[name] = 0
    return Simulator(Program(computes, none, none), npu).run(b"", b"", sram)


def _array(npu: Npu) -> kernel.Array:
    return kernel.Array(
        npu.groups,
        npu.beat,
        npu.taps,
        npu.coding == SIGN_MAGNITUDE,
        "skip" in npu.policies,
        npu.serial and "sign" in npu.policies,
        npu.serial and "prune" in npu.policies,
    )


def _scratch(computes: NDArray[np.void], npu: Npu) -> kernel.Scratch:
    weights = int((computes["fan_in"] * computes["digits"]).max(initial=1))
    rows = npu.tile + kernel.BLOCK
    return kernel.Scratch(
        np.zeros(max(rows, npu.groups) * int(computes["fan_in"].max(initial=1)), np.int16),
        np.zeros(npu.groups * weights, np.int16),
        np.zeros((rows, npu.groups), np.int32),
        np.zeros((kernel.VECTORS, npu.groups), np.int64),
    )
