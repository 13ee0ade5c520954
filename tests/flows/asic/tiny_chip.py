"""The least design that has a memory, a clock gate and a test enable, in place of a shell, which takes minutes."""

from unittest import mock

from dexgen.blocks.memory import ram
from dexgen.blocks.storage import gated_register
from dexgen.design import Design
from dexgen.flows import generate
from dexgen.hdl import RamPort, bundle_in, instance, module, port_in, port_out, scanning, unused


@module("tiny_chip")
def _chip(words, width):
    clk, port = port_in("clk"), bundle_in("port", RamPort(words, width))
    unused(port_in("rst"))
    instance("memory", ram(words, width), clk=clk, port=port)
    instance("last", gated_register(width), clk=clk, enable=port.write, d=port.d, q=port_out("written", width))
    return []


def generate_chip(folder, words, width):
    with scanning(True):
        top = _chip(words, width)
    with mock.patch("dexgen.emit.top_module", return_value=top):
        generate(Design(groups=1, lanes=8, shell="axi", scan=True), folder)
    return folder
