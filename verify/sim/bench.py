"""What every cocotb bench shares. It runs inside the simulator, and plays the episodes in `bench.json` in turn.

A bench checks the protocol and records what comes out; the values are compared outside. `cosim.py` writes its
inputs and reads its `played.json`.
"""

from __future__ import annotations

import json
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Breach(Exception):
    """The design broke the protocol."""


def pauses(rng: random.Random, chance: float) -> Iterator[bool]:
    """Mostly single clocks, and now and then a long burst."""
    while True:
        yield from [rng.random() < chance] * (40 if rng.random() < 0.02 else 1)


class HeldBeat:
    """Checks that a beat on offer stays as it is until it is taken. `name` is the stream's, for the message."""

    def __init__(self, name: str) -> None:
        self.name, self.held = name, None

    def see(self, beat: Any, is_held_back: bool) -> None:
        """Take one clock's `beat`, or None if there is none. Raises `Breach` if it is not the one that was waiting."""
        waiting, self.held = self.held, beat if is_held_back else None
        if waiting is not None and beat != waiting:
            raise Breach(f"{self.name} changed a beat that had not been taken")

    def reset(self) -> None:
        self.held = None


class Bench(ABC):
    """`clock` counts rising edges, and `breach` has the first breach of the protocol."""

    def __init__(self, dut: Any) -> None:
        self.dut, self.settings = dut, json.loads(Path("bench.json").read_text())
        self.clock = 0
        self.breach: str | None = None
        if hasattr(dut, "test_enable"):
            dut.test_enable.value = 0

    @abstractmethod
    async def play(self, program: bytes, seed: int, stall: float, hold: float, reset_at: int | None) -> dict[str, Any]:
        """What `program` draws out of the design, as JSON values; nothing if a reset cuts it short."""

    async def finish(self) -> None:  # noqa: B027
        """Any checks after the last episode, which fails with them."""

    def note(self, breach: Breach) -> None:
        self.breach = self.breach or f"{breach}, at clock {self.clock}"

    async def play_all(self) -> None:
        """Play each episode up to the first breach, and write `played.json`."""
        episodes, played = self.settings["episodes"], []
        try:
            for i, episode in enumerate(episodes):
                outputs = await self.play(Path(f"program{i}.bin").read_bytes(), **episode)
                if i == len(episodes) - 1:
                    await self.finish()
                played.append(outputs)
        except Breach as breach:
            self.note(breach)
        Path("played.json").write_text(json.dumps({"played": played, "breach": self.breach, "clocks": self.clock}))
