"""What each simulator has checked, and the report of `verify` that those add up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Tally:
    """What one simulator has found right: transactions by suite and by exit, and the clocks and resets they took."""

    suites: Counter[str] = field(default_factory=Counter)
    exits: Counter[str] = field(default_factory=Counter)
    clocks: int = 0
    resets: int = 0

    @property
    def transactions(self) -> int:
        return self.exits.total()


def report_of(tallies: Mapping[str, Tally], policies: Sequence[str], seed: int, failure: str | None) -> dict[str, Any]:
    """`tallies` are by simulator. Without a `failure` it passes, provided that each of `policies` has fired."""
    exits = {name: sum(tally.exits[name] for tally in tallies.values()) for name in ("full", *policies)}
    if not failure and (silent := [name for name, count in exits.items() if not count]):
        failure = f"the {silent[0]} exit never fired, so it has not been checked"
    return {
        "passed": not failure,
        "transactions": sum(tally.transactions for tally in tallies.values()),
        "seed": seed,
        "suites": dict(sum((tally.suites for tally in tallies.values()), Counter[str]())),
        "exits": exits,
        "runs": {
            name: {"transactions": tally.transactions, "clocks": tally.clocks, "resets": tally.resets}
            for name, tally in tallies.items()
        },
        **({"failure": failure} if failure else {}),
    }


def failed_report(seed: int, cause: Exception) -> dict[str, Any]:
    """The report on hardware that could not be played at all."""
    return {"passed": False, "transactions": 0, "seed": seed, "failure": str(cause)}
