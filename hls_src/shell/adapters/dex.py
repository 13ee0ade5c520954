"""DEX holds one filter, and takes a window's eight planes one after another."""

from dexgen.design import Design
from dexgen.shell.adapters import Feed


def feed(design: Design) -> Feed:
    return Feed()
