"""Backends by the name that `--on` gives them."""

from __future__ import annotations

import tempfile

from dexgen.design import Design
from dexgen.generated import Generated, open_generated
from dexgen.options import Choice
from dexgen.verify.backends import Backend, ModelBackend, PlayerBackend

BACKENDS = ("model", "rtl", "gates")


def open_backend(on: str, subject: Design | Generated) -> Backend:
    """The backend `on` for a generated folder, or for a design, whose Verilog is then generated afresh."""
    on = Choice("backend", "rtl", BACKENDS, "").read(on)
    if on == "model":
        return ModelBackend(subject if isinstance(subject, Design) else subject.design)
    if isinstance(subject, Design):
        from dexgen.flows.generation import generate

        with tempfile.TemporaryDirectory() as folder:
            generate(subject, folder)
            return open_backend(on, open_generated(folder))
    if on == "gates":
        from dexgen.flows.asic.gates import gates_player

        return PlayerBackend(subject.design, gates_player(subject))
    from dexgen.verify.sim.player import VerilatorPlayer

    return PlayerBackend(subject.design, VerilatorPlayer(subject.sources, subject.top, subject.ports))
