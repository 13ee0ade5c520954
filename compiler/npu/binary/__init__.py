"""`network.bin`: a compiled network in one versioned, relocatable file, tied to its design. It needs only NumPy."""

from dexgen.compiler.npu.binary.reading import Binary, Entry

__all__ = ["Binary", "Entry"]
