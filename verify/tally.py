"""The runs of `verify`: what each simulator has checked, and the report that those add up to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import call
from typing import Any, Generic, TypeVar

from dexgen.support.tools import parallel_map
from dexgen.verify.sim.cosim import Cosimulation


@dataclass
class Tally:
    """What one simulator has found right: transactions by suite and by exit, and the clocks and resets they took.

    It ends at the first `failure`, if there is one.
    """

    suites: Counter[str] = field(default_factory=Counter)
    exits: Counter[str] = field(default_factory=Counter)
    clocks: int = 0
    resets: int = 0
    failure: str | None = None

    @property
    def transactions(self) -> int:
        return self.exits.total()


Fast = TypeVar("Fast")
Found = TypeVar("Found", bound=Tally)


class Checks(ABC, Generic[Fast, Found]):
    """One run of the stimulus that `seed` gives, on hardware with the early exits `policies`.

    With None, the hardware does not say how a result left, and exits are not counted.
    """

    def __init__(self, policies: Sequence[str] | None, seed: int) -> None:
        self.policies, self.seed = policies, seed

    @abstractmethod
    def on_player(self, player: Fast, simulator: str) -> Found:
        """All of the stimulus with no stalls, where the clocks too must be the reference's."""

    @abstractmethod
    def on_cocotb(self, bench: Cosimulation, clocks: int) -> Found:
        """About `clocks` of it again, with stalls, back-pressure and resets."""

    def run(
        self, players: Mapping[str, Fast], benches: Sequence[tuple[Cosimulation, int]]
    ) -> tuple[dict[str, Any], list[Found]]:
        """Check each player, by its simulator's name, and each bench for its clocks: the report, and the tallies."""
        tasks = {name: partial(self.on_player, player, name) for name, player in players.items()}
        tasks |= {bench.name: partial(self.on_cocotb, bench, clocks) for bench, clocks in benches}
        tallies: list[Found] = parallel_map(call, tasks.values())
        return _report(dict(zip(tasks, tallies, strict=True)), self.policies, self.seed), tallies


def _report(tallies: Mapping[str, Tally], policies: Sequence[str] | None, seed: int) -> dict[str, Any]:
    """It passes if no simulator failed, and each of `policies` has fired."""
    failure = next((tally.failure for tally in tallies.values() if tally.failure), None)
    counted = () if policies is None else ("full", *policies)
    exits = {name: sum(tally.exits[name] for tally in tallies.values()) for name in counted}
    if not failure and (silent := [name for name, count in exits.items() if not count]):
        failure = f"the {silent[0]} exit never fired, so it has not been checked"
    return {
        "passed": not failure,
        "transactions": sum(tally.transactions for tally in tallies.values()),
        "seed": seed,
        "suites": dict(sum((tally.suites for tally in tallies.values()), Counter[str]())),
        **({"exits": exits} if exits else {}),
        "runs": {
            name: {"transactions": tally.transactions, "clocks": tally.clocks, "resets": tally.resets}
            for name, tally in tallies.items()
        },
        **({"failure": failure} if failure else {}),
    }


def failed_report(seed: int, cause: Exception) -> dict[str, Any]:
    """The report on hardware that could not be played at all."""
    return {"passed": False, "transactions": 0, "seed": seed, "failure": str(cause)}
