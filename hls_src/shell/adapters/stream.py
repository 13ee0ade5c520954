"""`stream` holds several filters, and takes one plane of every window of a tile before the next plane."""

from dexgen.design import Design
from dexgen.engines.stream import array_of
from dexgen.shell.adapters import Feed


def feed(design: Design) -> Feed:
    array = array_of(design)
    return Feed("bits", array.tile, slots=array.filters, skips_empty_planes=True)
