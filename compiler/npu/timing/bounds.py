"""An upper bound on a program's clocks, for any input and wherever its regions lie."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dexgen.compiler.npu.timing.profile import Counts, Lists, Profile
from dexgen.compiler.npu.timing.timer import Timer
from dexgen.npu.commands import Program
from dexgen.npu.registers import ALIGNMENT
from dexgen.npu.shape import BURST_BEATS, Memory, Npu
from dexgen.support.tools.parallel import parallel_map

MARGIN = 0.02
MARGIN_CLOCKS = 32
_CLOCKS = Counts._fields.index("clocks")


def bound(program: Program, npu: Npu, memory: Memory) -> Profile:
    """The slowest run with all planes in every beat, with a margin added to its commands' clocks.

    Where the regions lie decides where bursts are cut, so the run is made for each place that they can have in a
    burst. Fewer planes or a faster memory can still take longer. A transfer's access to the SRAM may then delay a
    compute, where before it fell in a spare clock, so each adds a clock. And a command that ends early may let another
    take the bus ahead of a more urgent one, which adds `MARGIN` of the clocks, one latency and `MARGIN_CLOCKS`.

    The margin is tested, by a search for such cases, and not proved.
    Raises `CheckFailed` if the program would wait for ever.
    """
    starts = range(0, BURST_BEATS * npu.bus_bytes, ALIGNMENT)
    runs = parallel_map(lambda start: Timer(program, npu, memory, addresses=(start, start)).run(), starts)
    slowest = max(runs, key=lambda profile: profile.clocks)
    shares = np.concatenate(slowest.shares)
    shares[:, _CLOCKS] += np.diff(np.ceil(MARGIN * shares[:, _CLOCKS].cumsum()).astype(np.int64), prepend=0)
    moves = np.concatenate([program.loads, program.stores])
    shares[len(program.computes) :, _CLOCKS] += moves["runs"] * ((moves["run"] - 2) // npu.word_bytes + 2)
    shares[:1, _CLOCKS] += memory.latency + MARGIN_CLOCKS
    return replace(slowest, shares=Lists(*np.split(shares, np.cumsum(program.counts[:2]))))
