"""What passes between the parts that use the AXI4 port."""

from __future__ import annotations

from dexgen.blocks.decode import index_bits
from dexgen.hdl import Axi4, Flow, Signals, Stream
from dexgen.hdl.axi import RESPONSE_BITS
from dexgen.npu.commands import COUNT_BITS, TRANSFER
from dexgen.npu.shape import AXI_ADDRESS_BITS, BURST_BEATS, LISTS, Npu

ID_BITS = 2
"""Loads and stores have ID 0, and the fetches of the lists have 1 to 3."""
TRANSFER_COMMAND = Stream(data=8 * TRANSFER.size)
COUNTS = Signals(**dict.fromkeys(LISTS, COUNT_BITS))
"""A number of commands for each list."""
REGIONS = Signals(**dict.fromkeys(("network_address", "network_size", "arena_address", "arena_size"), AXI_ADDRESS_BITS))
REQUEST = Stream(address=AXI_ADDRESS_BITS, more=8, id=ID_BITS)
"""A burst of one beat and `more`, on its way to an address channel's register. It may be withdrawn."""
TRANSFER_FAULTS = Signals(command=1, region=1, sram=1)
RESPONSES = Stream(resp=RESPONSE_BITS)


def manager_bus(npu: Npu) -> Axi4:
    return Axi4(AXI_ADDRESS_BITS, npu.bus, ID_BITS)


def read_beats(npu: Npu) -> Flow:
    return Flow(data=npu.bus, last=1)


def bursts(npu: Npu) -> Stream:
    """The SRAM's side of a burst: `length` bytes at `address`. Outside, the first is at byte `lane` of a word."""
    length_bits = (BURST_BEATS * npu.bus_bytes).bit_length()
    return Stream(address=npu.address_bits, lane=index_bits(npu.word_bytes), length=length_bits, ends_command=1)


def parts(npu: Npu) -> Stream:
    """The bytes of a burst that lie in one word of external memory, which take one access to the SRAM."""
    place = {"address": npu.address_bits, "lane": index_bits(npu.word_bytes), "count": npu.word_bytes.bit_length()}
    return Stream(**place, ends_burst=1, ends_command=1)
