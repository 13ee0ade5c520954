"""Zero-delay simulation of a synthesised netlist, on up to 64 stimuli at once."""

from dexgen.errors import BadInput
from dexgen.generated import Generated
from dexgen.verify.program import Player


def gates_player(generated: Generated) -> Player:
    """A simulator of the folder's netlist, which is synthesised first if it is missing or stale."""
    from dexgen.flows.asic.gates.netlist import read_design_netlist
    from dexgen.flows.asic.gates.simulator import GateSimulator
    from dexgen.flows.asic.synthesis import netlist_of

    if generated.design.has_shell:
        raise BadInput("operands cannot be played on the gates of a shell: generate the design without --shell")
    files = netlist_of(generated)
    return GateSimulator(read_design_netlist(generated, files.verilog, files.liberty))
