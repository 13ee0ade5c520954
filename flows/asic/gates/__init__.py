"""Zero-delay simulation of a synthesised netlist, on up to 64 stimuli at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dexgen.errors import BadInput
from dexgen.generated import Generated
from dexgen.verify.program import Player

if TYPE_CHECKING:
    from dexgen.flows.asic.gates.netlist import FlatNetlist
    from dexgen.flows.asic.gates.npu import NpuGates


def _flattened(generated: Generated) -> FlatNetlist:
    from dexgen.flows.asic.gates.netlist import read_design_netlist
    from dexgen.flows.asic.synthesis import netlist_of

    files = netlist_of(generated)
    return read_design_netlist(generated, files.verilog, files.liberty, files.macros)


def gates_player(generated: Generated) -> Player:
    """A simulator of the folder's netlist, which is synthesised first if it is missing or stale."""
    from dexgen.flows.asic.gates.simulator import GateSimulator

    if generated.design.has_shell:
        raise BadInput("operands cannot be played on the gates of a shell: generate the design without --shell")
    return GateSimulator(_flattened(generated))


def npu_gates(generated: Generated) -> NpuGates:
    """Likewise for an NPU, with its memories."""
    from dexgen.flows.asic.gates.npu import NpuGates

    return NpuGates(_flattened(generated))
