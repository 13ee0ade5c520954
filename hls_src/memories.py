"""What a design says of its memories, so that each flow can build them its own way. No MyHDL here."""

from __future__ import annotations

from dataclasses import dataclass

from dexgen.errors import BadInput

SINGLE_PORT, TWO_PORT = "1rw", "1r1w"


@dataclass(frozen=True)
class Memory:
    """A synchronous memory of `words` words of `width` bits. Its output holds from one read to the next.

    `ports` is `SINGLE_PORT`, or `TWO_PORT` for a write port and a read port. With `byte_enables`, a write changes only
    the chosen bytes. Raises `BadInput` for a memory that cannot exist.
    """

    words: int
    width: int
    ports: str = SINGLE_PORT
    byte_enables: bool = False

    def __post_init__(self) -> None:
        sized = all(type(size) is int and size > 0 for size in (self.words, self.width))
        if not sized or self.ports not in (SINGLE_PORT, TWO_PORT) or (self.byte_enables and self.width % 8):
            raise BadInput(f"{self} cannot be built: it needs words of whole bits or bytes, and ports 1rw or 1r1w")

    @property
    def bits(self) -> int:
        return self.words * self.width

    @property
    def address_bits(self) -> int:
        return max(1, (self.words - 1).bit_length())

    @property
    def is_tiny(self) -> bool:
        """Whether flip-flops are smaller than any likely macro."""
        return self.words < 8 or self.bits < 1024
