"""Profiles of programs, added up by the stages that their commands serve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dexgen.compiler.npu.stages import Stage
from dexgen.compiler.npu.timing.profile import Counts, Ints, Profile
from dexgen.npu.shape import Npu

Owners = Sequence[Sequence[Ints]]
"""For each program and each of its lists, the index in its segment of the stage that each command serves."""


@dataclass(frozen=True)
class StageProfile:
    name: str
    kind: str
    macs: int
    counts: Counts
    utilisation: float
    """`macs` over what the array could do in its clocks with all eight planes. Empty planes can take it over 1."""

    def as_dict(self) -> dict[str, Any]:
        named = {"name": self.name, "kind": self.kind, "macs": self.macs, "utilisation": self.utilisation}
        return named | self.counts._asdict() | {"external_bytes": self.counts.external_bytes}


def utilisation(macs: int, clocks: int, npu: Npu) -> float:
    return macs / (npu.peak_macs_per_clock * clocks) if clocks else 0.0


def total_of(stages: Sequence[StageProfile]) -> Counts:
    return Counts(*map(sum, zip(*(stage.counts for stage in stages), strict=True)))


class StageTotals:
    """Takes one run of a network after another."""

    def __init__(self, segments: Sequence[Sequence[Stage]], owners: Owners, npu: Npu) -> None:
        self._stages, self._npu = [stage for stages in segments for stage in stages], npu
        firsts = np.cumsum([0, *map(len, segments)])
        self._owners = [np.concatenate(own) + first for own, first in zip(owners, firsts, strict=False)]
        self._shares = [np.zeros((len(own), len(Counts._fields)), np.int64) for own in self._owners]
        self._runs = 0

    def add(self, profiles: Sequence[Profile]) -> None:
        """A profile for each program."""
        for shares, profile in zip(self._shares, profiles, strict=True):
            shares += np.concatenate(profile.shares)
        self._runs += 1

    @property
    def stages(self) -> tuple[StageProfile, ...]:
        rows = np.zeros((len(self._stages), len(Counts._fields)), np.int64)
        for owners, shares in zip(self._owners, self._shares, strict=True):
            np.add.at(rows, owners, shares)
        return tuple(
            StageProfile(
                s.name, s.kind, macs := s.macs * self._runs, counts, utilisation(macs, counts.clocks, self._npu)
            )
            for s, counts in zip(self._stages, map(Counts.of, rows), strict=True)
        )


def by_stage(
    profiles: Sequence[Profile], segments: Sequence[Sequence[Stage]], owners: Owners, npu: Npu
) -> tuple[StageProfile, ...]:
    """Of one run, with a profile for each segment's program. The stages' clocks add up to the programs'."""
    totals = StageTotals(segments, owners, npu)
    totals.add(profiles)
    return totals.stages
