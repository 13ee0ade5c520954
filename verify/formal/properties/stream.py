"""The promises of the `stream` engine."""

from __future__ import annotations

from collections.abc import Iterator

from dexgen.design import Design
from dexgen.engines.stream import array_of
from dexgen.verify.formal.harness import Property
from dexgen.verify.formal.properties.array import array_properties


def properties(design: Design) -> Iterator[Property]:
    return array_properties(design, array_of(design))
