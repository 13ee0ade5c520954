"""Backends by the name that `--on` gives them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.generated import Generated, open_generated
from dexgen.options import Choice
from dexgen.support.disk import scratch_dir
from dexgen.verify.backends import Backend, ModelBackend, PlayerBackend
from dexgen.verify.shell.device import Device

BACKENDS = ("model", "rtl", "gates")
BACKEND = Choice("backend", "rtl", BACKENDS, "")


@contextmanager
def generated_for(subject: Design | Generated) -> Iterator[Generated]:
    """A folder that is small enough to simulate. A design is generated into one that lasts as long as the block."""
    if isinstance(subject, Generated):
        subject.check_size()
        yield subject
        return
    from dexgen.flows.generation import generate

    with scratch_dir() as folder:
        generate(subject, folder)
        yield open_generated(folder)


def _shell(design: Design, device: Device | None = None) -> Backend:
    from dexgen.verify.shell.backend import ShellBackend

    return ShellBackend(design, device)


def open_backend(on: str, subject: Design | Generated) -> Backend:
    """The backend `on` for a generated folder, or for a design, whose Verilog is then generated afresh."""
    on = BACKEND.read(on)
    design = subject if isinstance(subject, Design) else subject.design
    if design.is_npu:
        raise BadInput("an NPU runs whole networks, not single layers: use `dexgen infer`, or leave out `--shell npu`")
    if on == "model":
        return _shell(design) if design.has_axi_shell else ModelBackend(design)
    with generated_for(subject) as generated:
        return _hardware(on, generated)


def _hardware(on: str, subject: Generated) -> Backend:
    design = subject.design
    if on == "gates":
        from dexgen.flows.asic.gates import gates_player

        return PlayerBackend(subject.design, gates_player(subject))
    if design.has_axi_shell:
        from dexgen.verify.shell.verilated import VerilatedShell

        return _shell(design, VerilatedShell(subject))
    from dexgen.verify.sim.player import VerilatorPlayer

    return PlayerBackend(subject.design, VerilatorPlayer(subject.sources, subject.top, subject.ports))
