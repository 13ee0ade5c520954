"""One operation at a shell's ports, and the driver that runs it over any bus."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dexgen.errors import CheckFailed
from dexgen.shell.registers import BY_NAME, ERRORS, Error, of_kind
from dexgen.verify.job import Ints

START = (BY_NAME["CONTROL"].offset, BY_NAME["CONTROL"].pack({"start": 1}))
ACKNOWLEDGE = (BY_NAME["CONTROL"].offset, BY_NAME["CONTROL"].pack({"acknowledge": 1}))
ENABLE_INTERRUPT = (BY_NAME["INTERRUPT"].offset, BY_NAME["INTERRUPT"].pack({"irq_enable": 1}))
REPORTS = (BY_NAME["STATUS"], *of_kind("counter"))
"""The registers that are read after an operation."""


@dataclass(frozen=True)
class Transfer:
    """The descriptor's fields by name, and a packet for each input stream. An empty one is not sent."""

    descriptor: Mapping[str, int]
    activations: bytes
    weights: bytes

    def writes(self) -> list[tuple[int, int]]:
        """The offset and word of each write that starts the operation."""
        return [*((register.offset, register.pack(self.descriptor)) for register in of_kind("descriptor")), START]


@dataclass(frozen=True)
class Outcome:
    """The result packet, and the fields of `REPORTS` by name."""

    results: bytes
    fields: Mapping[str, int]

    @classmethod
    def of(cls, results: bytes, words: Sequence[int]) -> Outcome:
        read = zip(REPORTS, words, strict=True)
        return cls(results, {name: value for register, word in read for name, value in register.unpack(word).items()})

    def payload(self, size: int) -> bytes:
        """The results of an operation that must have ended well with `size` bytes."""
        if code := self.fields["error"]:
            cause = ERRORS[Error(code)] if code in ERRORS else "which is no known code"
            raise CheckFailed(f"the shell raised error {code}: {cause}")
        if not self.fields["done"]:
            raise CheckFailed(f"the shell stopped moving, with {len(self.results)} of {size} bytes of results")
        if len(self.results) != size:
            raise CheckFailed(f"the shell gave {len(self.results)} bytes of results, not {size}")
        return self.results


class Device(Protocol):
    """A shell, simulated or real."""

    def run(self, transfers: Sequence[Transfer]) -> list[Outcome]: ...


class Bus(Protocol):
    """What a board must offer to be driven from Python."""

    def write(self, offset: int, word: int) -> None: ...

    def read(self, offset: int) -> int: ...

    def exchange(self, activations: bytes, weights: bytes) -> bytes:
        """Send a packet on each input stream, and return the result packet; what there is of it, on an error."""


class BusDevice:
    """A shell behind a `Bus`."""

    def __init__(self, bus: Bus, identity: int) -> None:
        self.bus = bus
        if (found := bus.read(BY_NAME["IDENTITY"].offset)) != identity:
            raise CheckFailed(f"the device has identity {found:#010x}, but this design's is {identity:#010x}")

    def run(self, transfers: Sequence[Transfer]) -> list[Outcome]:
        outcomes = []
        for transfer in transfers:
            for offset, word in transfer.writes():
                self.bus.write(offset, word)
            results = self.bus.exchange(transfer.activations, transfer.weights)
            outcomes.append(Outcome.of(results, [self.bus.read(register.offset) for register in REPORTS]))
            self.bus.write(*ACKNOWLEDGE)
        return outcomes


def padded_to(array: Ints, multiple: int) -> Ints:
    """`array` with zeros that make its last axis a multiple of `multiple`."""
    missing = -array.shape[-1] % multiple
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, missing)]) if missing else array
