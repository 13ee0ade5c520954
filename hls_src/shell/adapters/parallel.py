"""`parallel` takes whole bytes: the part of each window of a tile that meets one bank of weights, then the next."""

from dexgen.design import Design
from dexgen.engines.parallel import array_of
from dexgen.shell.adapters import Feed


def feed(design: Design) -> Feed:
    array = array_of(design)
    return Feed("bits", array.tile, parallel=True, slots=array.filters)
