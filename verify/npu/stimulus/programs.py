"""Random raw programs: computes of any shape, among transfers of any shape that depend on each other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dexgen.npu.commands import TRANSFER, Opcode, Program, Region
from dexgen.npu.registers import ALIGNMENT
from dexgen.npu.shape import Npu
from dexgen.verify.npu.device import Entry
from dexgen.verify.npu.random_computes import Computes, random_computes

_ADDRESSES = ("source_base", "second_base", "output_base", "weights", "scales", "table")
_SPARE_BYTES = _PAGE = 4096
_LOADS, _STORES = range(2)


@dataclass(frozen=True, eq=False)
class RawProgram:
    """Commands with the contents of both regions. In the network, the commands follow the `constants`."""

    program: Program
    constants: bytes
    arena: bytes

    @property
    def entry(self) -> Entry:
        return Entry(-(-len(self.constants) // ALIGNMENT) * ALIGNMENT, *self.program.counts)

    @property
    def network(self) -> bytes:
        return self.constants.ljust(self.entry.program, b"\0") + self.program.encode()


def footprint(transfer: dict[str, int], start: str) -> NDArray[np.int64]:
    """The bytes that a transfer touches, from its field `start` on: "offset" or "address"."""
    firsts = transfer[start] + transfer.get(f"{start}_step", 0) * np.arange(transfer["runs"])
    return np.asarray(firsts[:, None] + np.arange(transfer["run"])).ravel()


class _Transfers:
    """Two lists, in which each command waits for just those that it must for them to act in the order given."""

    def __init__(self, sram_bytes: int, arena_bytes: int) -> None:
        self.lists: tuple[list[dict[str, int]], ...] = [], []
        # For each byte, how many loads and stores there were when one last touched it.
        self._sram, self._arena = np.zeros((2, sram_bytes), int), np.zeros((2, arena_bytes), int)

    def add(self, which: int, **fields: int) -> None:
        command = {"opcode": Opcode.STORE if which else Opcode.LOAD, "region": Region.ARENA, "runs": 1, **fields}
        inside, outside = footprint(command, "address"), footprint(command, "offset")
        outside = outside if command["region"] == Region.ARENA else outside[:0]
        in_sram, in_arena = self._sram[:, inside].max(axis=1), self._arena[:, outside].max(axis=1, initial=0)
        command["after_loads"] = max(in_sram[_LOADS], in_arena[_LOADS] * (which == _STORES))
        command["after_stores"] = max(in_arena[_STORES], in_sram[_STORES] * (which == _LOADS))
        self.lists[which].append(command)
        self._sram[which, inside] = self._arena[which, outside] = len(self.lists[which])


def anywhere(rng: np.random.Generator, last: int) -> int:
    """From 0 to `last`, and as likely to be either as anything between."""
    return int(rng.choice([0, last, int(rng.integers(last + 1))]))


def _shape(rng: np.random.Generator, npu: Npu, most: int, region_bytes: int) -> dict[str, int]:
    """A transfer within `most` bytes of SRAM. It often starts or ends with its region, or crosses a 4 KiB boundary."""
    longest = rng.choice([3, npu.bus_bytes + 1, 3 * npu.word_bytes, most])
    run = int(rng.integers(1, min(longest, most) + 1))
    steps = {name: run + int(rng.choice([0, 1, int(rng.integers(40))])) for name in ("address_step", "offset_step")}
    runs = int(rng.integers(1, min(rng.choice([1, 3, 40]), max(1, most // max(steps.values()))) + 1))
    inside, outside = ((runs - 1) * step + run for step in steps.values())
    last = region_bytes - outside
    offset = anywhere(rng, last) if rng.random() < 0.75 else int(np.clip(_PAGE - rng.integers(outside + 1), 0, last))
    return {"run": run, "runs": runs, **steps, "offset": offset, "address": anywhere(rng, most - inside)}


def random_program(
    npu: Npu, seed: int, operations: int, transfers: int = 0, spare: int = _SPARE_BYTES, **fixed: int
) -> RawProgram:
    """About that many `operations` of `random_computes`, with the fields `fixed`, as `program_of` makes them."""
    rng = np.random.default_rng([seed, operations, transfers])
    return program_of(random_computes(npu, seed, operations, **fixed), npu, rng, transfers, spare)


def program_of(
    work: Computes, npu: Npu, rng: np.random.Generator, transfers: int = 0, spare: int = _SPARE_BYTES
) -> RawProgram:
    """`work`, moved to anywhere in the SRAM. All that it touches is loaded first and stored last.

    Meanwhile that many further `transfers` work on `spare` bytes. Some computes have their inputs overwritten as soon
    as they have finished, which shows if one says so too early.
    """
    computes, sram, used = work
    spare = min(spare, npu.sram_bytes - used) * bool(transfers)
    room = npu.sram_bytes - used - spare
    base = anywhere(rng, (room + spare) // npu.groups) * npu.groups  # Weights keep their alignment.
    gaps = [(start, end - spare) for start, end in ((0, base), (base + used, npu.sram_bytes)) if end - start >= spare]
    if not gaps:
        base, gaps = 0, [(used, used + room)]
    first, last = gaps[rng.integers(len(gaps))]
    spare_base = first + anywhere(rng, last - first)
    constants = sram[:used].tobytes() + rng.bytes(spare)
    scratch = 2 * spare
    arena = rng.bytes(scratch + used + spare + int(rng.integers(2)))
    lists = _Transfers(npu.sram_bytes, len(arena))

    if used:
        lists.add(_LOADS, region=Region.NETWORK, offset=0, address=base, run=used)
    if spare:
        lists.add(_LOADS, region=Region.NETWORK, offset=used, address=spare_base, run=spare)
    for which in rng.integers(2, size=transfers if spare else 0).tolist():
        region = Region.NETWORK if which == _LOADS and rng.random() < 0.4 else Region.ARENA
        shape = _shape(rng, npu, spare, scratch if region == Region.ARENA else len(constants))
        lists.add(which, **shape | {"region": region, "address": spare_base + shape["address"]})
    for count, compute in enumerate(computes, 1):
        if not compute["end"] or rng.random() < 0.3:
            source = {"address": base + int(compute["source_base"]), "run": int(compute["source_ring"])}
            lists.add(_LOADS, region=Region.NETWORK, offset=used - source["run"], after_computes=count, **source)
    if spare:
        lists.add(_STORES, offset=scratch, address=spare_base, run=spare)
    if used:
        lists.add(_STORES, offset=scratch + spare, address=base, run=used, after_computes=len(computes))

    computes = computes.copy()
    computes["after_loads"] = 1
    for name in _ADDRESSES:
        computes[name] += base
    return RawProgram(Program(computes, *map(TRANSFER.records, lists.lists)), constants, arena)
