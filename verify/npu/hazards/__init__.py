"""The hazard checker: a program must give the same results however long its commands take.

It knows only the manual's page on commands, and shares no code with the scheduler. It follows every byte that each
command reads and writes, in the SRAM and the arena.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.stages import Stage, Storage
from dexgen.errors import CheckFailed
from dexgen.npu.commands import Opcode, Program
from dexgen.npu.shape import Npu
from dexgen.verify.npu.hazards import footprints
from dexgen.verify.npu.hazards.footprints import CONSTANT, Fault
from dexgen.verify.npu.hazards.order import LISTS, DeadlockError, ordered
from dexgen.verify.npu.simulator.errors import compute_errors, transfer_errors

__all__ = ["Fault", "Hazard", "check_hazards", "find_hazard"]

Ints = NDArray[np.int64]


class Hazard(NamedTuple):
    fault: Fault
    message: str


class _Contents(NamedTuple):
    """What bytes ought to hold, as numbers that stand for tensors. `CONSTANT` is all that comes from the network."""

    names: Sequence[str]
    readable: NDArray[np.bool_]
    """By stage and tensor. The last row is for weights, scales and tables."""
    written: Ints
    """By stage."""
    stages: Ints
    """By compute."""
    before: Mapping[range, int]
    after: Mapping[range, int]
    """In the arena."""


def find_hazard(program: Program, npu: Npu, arena_bytes: int, given: Sequence[range] = ()) -> Hazard | None:
    """The first hazard in `program`, if the parts `given` of the arena are written before it starts."""
    zeros = np.zeros(max(len(program.computes), 1), np.int64)
    return _find(
        program, npu, arena_bytes, _Contents([""], np.ones((1, 1), bool), zeros, zeros, dict.fromkeys(given, 0), {})
    )


def check_hazards(
    programs: Sequence[Program],
    npu: Npu,
    arena_bytes: int,
    segments: Sequence[Sequence[Stage]],
    owners: Sequence[Ints],
    offsets: Mapping[Storage, int],
) -> None:
    """Check a network's programs, each of which runs one of `segments`, and that no tensor overwrites another in use.

    `owners` has the stage of each compute, and `offsets` where the tensors that outlive a program lie in the arena.
    Raises `CheckFailed`, and says which command is at fault.
    """
    unwritten = {stage.output.storage for stages in segments for stage in stages}
    for number, (program, stages, own) in enumerate(zip(programs, segments, owners, strict=True)):
        used = (image.storage for stage in stages for image in (*stage.inputs, stage.output))
        storages = [storage for storage in dict.fromkeys([*offsets, *used]) if storage.content is None]
        tags = {storage: tag for tag, storage in enumerate(storages, CONSTANT + 1)}
        readable = np.zeros((len(stages) + 1, len(tags) + 1), bool)
        readable[-1, CONSTANT] = True
        for row, stage in zip(readable, stages, strict=False):
            row[[tags.get(image.storage, CONSTANT) for image in stage.inputs]] = True
        places = {storage: range(offset, offset + storage.size) for storage, offset in offsets.items()}
        before = {place: tags[storage] for storage, place in places.items() if storage not in unwritten}
        unwritten -= {stage.output.storage for stage in stages}
        after = {place: tags[storage] for storage, place in places.items() if storage not in unwritten}
        written = np.array([tags[stage.output.storage] for stage in stages], np.int64)
        names = ["a constant", *(repr(storage.name) for storage in storages)]
        if hazard := _find(program, npu, arena_bytes, _Contents(names, readable, written, own, before, after)):
            raise CheckFailed(f"the compiler made a wrong program, number {number}: {hazard.message}")


def _find(program: Program, npu: Npu, arena_bytes: int, contents: _Contents) -> Hazard | None:
    transfers = np.concatenate([program.loads, program.stores])
    errors = transfer_errors(transfers, len(program.loads), npu, (1 << 62, arena_bytes))
    for name, own in zip(
        LISTS, (compute_errors(program.computes, npu), *np.split(errors, [len(program.loads)])), strict=True
    ):
        if own.any():
            return Hazard(Fault.INVALID, f"{name} {own.nonzero()[0][0]} has a field that is out of range")
    if (index := _unprepared(program.computes)) is not None:
        return Hazard(Fault.UNWRITTEN, f"compute {index} adds to sums that the one before did not leave")
    try:
        order = ordered(program)
    except DeadlockError as error:
        return Hazard(Fault.DEADLOCK, str(error))
    state = footprints.blank(npu, arena_bytes)
    writers, tags = state.writers[npu.sram_bytes :], state.tags[npu.sram_bytes :]
    for place, tag in contents.before.items():
        writers[place.start : place.stop], tags[place.start : place.stop] = footprints.HOST, tag
    computes, stages = np.ascontiguousarray(program.computes), np.ascontiguousarray(contents.stages, np.int64)
    step = footprints.follow(
        order, computes, transfers, len(program.loads), stages, contents.written, contents.readable, state
    )
    if step >= 0:
        return _hazard(f"{LISTS[order[step, 0]]} {order[step, 1]}", state, contents.names)
    for place, tag in contents.after.items():
        if len(wrong := np.flatnonzero(tags[place.start : place.stop] != tag)):
            fault = Fault.OVERLAP if writers[place[wrong[0]]] else Fault.UNWRITTEN
            return Hazard(fault, f"byte {place[wrong[0]]} of the arena does not hold {contents.names[tag]} at the end")
    return None


def _unprepared(computes: NDArray[np.void]) -> int | None:
    """The first compute that lacks `begin`, and also the sums to go on from."""
    places = np.flatnonzero(computes["opcode"] != Opcode.MAXIMUM)
    summing = computes[places]
    left = {name: np.append(0, summing[name] * (1 - summing["end"]))[:-1] for name in ("pixels", "filters")}
    short = (summing["pixels"] > left["pixels"]) | (summing["filters"] > left["filters"])
    return next(iter(places[short & (summing["begin"] == 0)].tolist()), None)


def _hazard(command: str, state: footprints.State, names: Sequence[str]) -> Hazard:
    code, address, other = state.found.tolist()
    fault, inside = Fault(code), address < state.sram_bytes
    byte = f"byte {address} of the SRAM" if inside else f"byte {address - state.sram_bytes} of the arena"
    if fault == Fault.INVALID:
        return Hazard(fault, f"{command} reaches beyond the SRAM")
    if fault == Fault.UNWRITTEN:
        return Hazard(fault, f"{command} reads {byte}, which nothing that it waits for has written")
    if fault == Fault.OVERLAP:
        return Hazard(fault, f"{command} reads {byte}, which holds {names[other]}: two buffers overlap")
    count, which = divmod(other, footprints.CODES)
    return Hazard(fault, f"{command} uses {byte} without waiting for {LISTS[which]} {count - 1}, which uses it too")
