"""A shell under cocotbext-axi's drivers, with stalls, back-pressure and resets."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from dexgen.verify.shell.device import ACKNOWLEDGE, ENABLE_INTERRUPT, REPORTS, Outcome, Transfer
from dexgen.verify.sim.channels import Misbehaved
from dexgen.verify.sim.cosim import Cosimulation

BENCH = Path(__file__).with_name("bench.py")
# The chances of a stall and of back-pressure, taken in turn by the operations.
_HANDLING = ((0.3, 0.3), (0.0, 0.85), (0.6, 0.0), (0.0, 0.0))
_PATIENCE = 3000


class RoughShell:
    """Plays operations with no reset between them, but every third is first cut short by one.

    If `gentle`, no channel pauses, so the clocks are the model's.
    """

    def __init__(self, simulation: Cosimulation, seed: int = 0, gentle: bool = False) -> None:
        self.simulation, self.seed, self.handling = simulation, seed, _HANDLING[-1:] if gentle else _HANDLING
        self.clocks = self.resets = 0

    def settings(self, transfers: Sequence[Transfer]) -> str:
        """The text of `bench.json`."""
        operations = [
            {
                "writes": transfer.writes(),
                "activations": transfer.activations.hex(),
                "weights": transfer.weights.hex(),
                "seed": 1000 * self.seed + turn,
                "reset_at": 0 if turn % 3 else 5 + (37 * (self.seed + turn)) % 90,
                **dict(zip(("stall", "hold"), self.handling[turn % len(self.handling)], strict=True)),
            }
            for turn, transfer in enumerate(transfers)
        ]
        fixed = {"enable_interrupt": ENABLE_INTERRUPT, "acknowledge": ACKNOWLEDGE, "patience": _PATIENCE}
        return json.dumps({**fixed, "reports": [register.offset for register in REPORTS], "operations": operations})

    def run(self, transfers: Sequence[Transfer]) -> list[Outcome]:
        with self.simulation.run_test(BENCH, {"bench.json": self.settings(transfers)}, ["played.json"]) as step:
            found = json.loads((step / "played.json").read_text())
        self.clocks, self.resets = self.clocks + found["clocks"], self.resets + len(transfers[::3])
        if found["breach"]:
            raise Misbehaved(found["breach"])
        return [Outcome.of(bytes.fromhex(played["results"]), played["words"]) for played in found["played"]]
