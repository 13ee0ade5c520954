"""One inference over time, in a size that suits a chart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dexgen.compiler.npu.compiling import Compiled
from dexgen.compiler.npu.timing.profile import Ints, Profile

_RESOLUTION = 2000
"""Commands of one stage are joined across gaps under this part of the whole."""


class Span(NamedTuple):
    """Clocks from the first start. `layer` counts through the stages of all programs."""

    start: int
    end: int
    layer: int


class Timeline(NamedTuple):
    """The programs follow each other, with no time for the host between them."""

    clocks: int
    computes: list[Span]
    loads: list[Span]
    stores: list[Span]
    sram_in_use: list[tuple[int, int]]
    """Each is a clock, and the most bytes that are in use from then to the next."""


def timeline_of(compiled: Compiled, profiles: Sequence[Profile]) -> Timeline:
    """From a profile for each of `compiled`'s programs."""
    clocks, schedule = sum(profile.clocks for profile in profiles), compiled.schedule
    grain = max(1, clocks // _RESOLUTION)
    timeline, before, first = Timeline(clocks, [], [], [], []), 0, 0
    for profile, owners, in_use, stages in zip(
        profiles, schedule.owners, schedule.sram_in_use, compiled.lowered.segments, strict=True
    ):
        lists = (timeline.computes, timeline.loads, timeline.stores)
        for spans, starts, ends, own in zip(lists, profile.starts, profile.ends, owners, strict=True):
            spans += _joined(starts + before, ends + before, own + first, grain)
        moments, firsts = np.unique(profile.starts.computes // grain * grain + before, return_index=True)
        timeline.sram_in_use.extend(zip(moments.tolist(), np.maximum.reduceat(in_use, firsts).tolist(), strict=True))
        before, first = before + profile.clocks, first + len(stages)
    return timeline


def _joined(starts: Ints, ends: Ints, layers: Ints, grain: int) -> list[Span]:
    """Commands of a list overlap, so each is shown from where the one before ends."""
    spans: list[Span] = []
    for start, end, layer in zip(starts.tolist(), ends.tolist(), layers.tolist(), strict=True):
        if spans and spans[-1].layer == layer and start - spans[-1].end < grain:
            spans[-1] = spans[-1]._replace(end=end)
        else:
            spans.append(Span(max(start, spans[-1].end) if spans else start, end, layer))
    return spans
