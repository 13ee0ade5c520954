"""The NPU under the names by which vendors' tools recognise its buses."""

from __future__ import annotations

from myhdl import always_comb

from dexgen.hdl import (
    Module,
    Processes,
    bundle_in,
    bundle_out,
    constant,
    drive,
    instance,
    module,
    port_in,
    port_out,
    unused,
    wire,
)

_PROT_BITS, _QOS_BITS = 3, 4


@module(lambda top: f"{top.name}_amba")
def amba_wrapper(top: Module) -> Processes:
    """The NPU with the usual AMBA names. aresetn is active low, and is sampled on the rising edge of aclk.

    s_axi  AXI4-Lite subordinate. awprot and arprot are ignored.
    m_axi  AXI4 manager. awqos and arqos are zero.
    irq    A level, active high.
    """
    aclk, aresetn, rst = port_in("aclk"), port_in("aresetn"), wire("rst")
    control = bundle_in("s_axi", top.bundles["s_axil"].signature)
    unused(port_in("s_axi_awprot", _PROT_BITS), port_in("s_axi_arprot", _PROT_BITS))
    memory = bundle_out("m_axi", top.bundles["m_axi"].signature)
    for channel in ("aw", "ar"):
        drive(port_out(f"m_axi_{channel}qos", _QOS_BITS), constant(0, _QOS_BITS))
    instance("npu", top, clk=aclk, rst=rst, s_axil=control, m_axi=memory, irq=port_out("irq"))

    @always_comb
    def invert() -> None:
        rst.next = not aresetn

    return [invert]
