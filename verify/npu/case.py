"""One run of `verify` on an NPU, and how its outcome is judged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dexgen.npu.registers import COUNTERS, Error
from dexgen.npu.shape import Npu
from dexgen.verify.npu.device import Outcome
from dexgen.verify.npu.firmware import Observed, Run

TOLERANCE = 0.03
"""Of the simulator's clocks. Each counter of stalls may be out by as many."""
_EDGE_CLOCKS = 4  # The counters and the ports see a start and an end this far apart, at most.
_STALLS = [name for name in COUNTERS if name.startswith("stall_")]


@dataclass(frozen=True, eq=False)
class Case:
    """`model` is the simulator's outcome of the program as it should be, which gives that many `results`.

    A run that is reset, or must end in `error`, may leave anything in the bytes of the arena that are `written`.
    If there is a `bound`, the clocks must be within it, and near the model's.
    """

    suite: str
    what: str
    run: Run
    model: Outcome
    written: NDArray[np.bool_]
    results: int = 0
    bound: int | None = None
    error: Error = Error.NONE

    @property
    def completes(self) -> bool:
        return not self.error and not self.run.reset

    def untimed(self) -> Case:
        return replace(self, bound=None)

    def finding(self, seen: Observed, npu: Npu) -> str | None:
        """What is wrong with `seen`, if anything."""
        if seen.error != self.error:
            return f"the error code was {seen.error.name}, and not {self.error.name}"
        arena, before, wanted = (np.frombuffer(a, np.uint8) for a in (seen.arena, self.run.arena, self.model.arena))
        if len(strays := np.flatnonzero((arena != before) & ~self.written)):
            return f"byte {strays[0]} of the arena changed, though no store covers it"
        if not self.completes:
            return None
        if len(wrong := np.flatnonzero(arena != wanted)):
            first = wrong[0]
            return f"{len(wrong):,} bytes of the arena differ: byte {first} is {arena[first]}, and not {wanted[first]}"
        return self._miscount(seen, npu) or (self._mistiming(seen) if self.bound else None)

    def _miscount(self, seen: Observed, npu: Npu) -> str | None:
        counters, model = seen.counters, self.model.counters
        exact = [("bytes_read", seen.beats_read * npu.bus_bytes, "the bus carried")]
        exact += [("bytes_written", seen.bytes_written, "the bus carried")]
        exact += [(name, model[name], "the simulator has") for name in ("bytes_written", "array_clocks")]
        for name, wanted, source in exact:
            if counters[name] != wanted:
                return f"the counter `{name}` is {counters[name]:,}, but {source} {wanted:,}"
        if sum(counters[name] for name in ("array_clocks", *_STALLS)) > counters["clocks"]:
            return f"the counters of work and of stalls come to more than all the clocks: {counters}"
        return None

    def _mistiming(self, seen: Observed) -> str | None:
        counters, model, clocks = seen.counters, self.model.counters, seen.counters["clocks"]
        if abs(clocks - seen.clocks) > _EDGE_CLOCKS:
            return f"the counter `clocks` is {clocks:,}, but the run took {seen.clocks:,}"
        if self.bound and clocks > self.bound:
            return f"it took {clocks:,} clocks, over the bound of {self.bound:,}"
        for name in ("clocks", *_STALLS):
            if abs(counters[name] - model[name]) > max(TOLERANCE * model["clocks"], _EDGE_CLOCKS):
                return f"the counter `{name}` is {counters[name]:,}, but the simulator has {model[name]:,}"
        return None
