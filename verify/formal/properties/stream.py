"""The promises of the `stream` engine."""

from __future__ import annotations

from collections.abc import Iterator

from dexgen.blocks.array.shape import SIGN_MAGNITUDE
from dexgen.design import Design
from dexgen.emit import top_module
from dexgen.engines.stream import array_of
from dexgen.verify.formal.harness import WHOLE_LANES, Property, body
from dexgen.verify.formal.properties.array import array_properties


def properties(design: Design) -> Iterator[Property]:
    yield from array_properties(design, array_of(design))
    if design.groups == 1 and design.lanes <= WHOLE_LANES:
        yield _whole(design)


def _whole(design: Design) -> Property:
    array, top = array_of(design), top_module(design)
    sizes = {"lanes": array.lanes, "latency": array.latency, "offsets": array.offsets}
    text = body("stream_whole.v", sign_magnitude=int(array.coding == SIGN_MAGNITUDE), **sizes)
    optional = {"cfg_use_prune": "0", "cfg_last_step": "0", "filter_span": "span"}
    text += "".join(f"assign {port} = {value};\n" for port, value in optional.items() if port in top.ports)
    claim = "for all operands and modes, with END and sign on or off, the result is the activation of x * w + bias"
    return Property("multiply-add", claim, top, text, clocks=8 * (array.latency + 1) + 6)
