"""The types of connections: which signals one has, how wide they are and which way each runs.

A connection has two ends. Its *source* begins each transfer (AXI's manager, or whoever addresses a memory) and drives
the forward signals. Its *sink* drives the backward ones.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Member(NamedTuple):
    """One signal of a connection. It runs from the source to the sink, or if `is_backward` the other way."""

    name: str
    width: int
    is_backward: bool = False


def forward(**widths: int) -> list[Member]:
    """Signals that the source drives."""
    return [Member(name, width) for name, width in widths.items()]


def backward(**widths: int) -> list[Member]:
    """Signals that the sink drives."""
    return [Member(name, width, is_backward=True) for name, width in widths.items()]


@dataclass(frozen=True, init=False)
class Signature:
    """A `kind` of connection, as errors call it, and its `members` in the order of their ports.

    `Signature("request", forward(start=1) + backward(done=1))`. Raises ValueError for an empty or repeated member.
    """

    kind: str
    members: tuple[Member, ...]

    def __init__(self, kind: str, members: Iterable[Member]) -> None:
        object.__setattr__(self, "kind", kind)
        object.__setattr__(self, "members", tuple(members))
        names = [member.name for member in self.members]
        for name, width, _ in self.members:
            if width < 1:
                raise ValueError(f"{name} of a {kind} must have at least 1 bit, not {width}")
            if names.count(name) > 1:
                raise ValueError(f"a {kind} must name each signal once, but has {names.count(name)} named {name}")

    @property
    def widths(self) -> Mapping[str, int]:
        return {member.name: member.width for member in self.members}

    @property
    def fields(self) -> Mapping[str, int]:
        """The widths of what is carried: all but `valid` and `ready`."""
        return {name: width for name, width in self.widths.items() if name not in ("valid", "ready")}


class Signals(Signature):
    """Signals that belong together and all run forward, with no handshake: `Signals(height=16, width=16)`."""

    def __init__(self, **widths: int) -> None:
        super().__init__("set of signals", forward(**widths))


class Flow(Signature):
    """Beats that cannot be held back: the fields count on each rising edge with `valid` high."""

    def __init__(self, **fields: int) -> None:
        super().__init__("flow", forward(valid=1) + forward(**fields))


class Stream(Signature):
    """Beats with a handshake: `Stream(data=64, last=1)`.

    1. A beat moves on a rising edge with `valid` and `ready` both high.
    2. `valid` never waits for `ready`. `ready` may wait for `valid`.
    3. Once `valid` is high, it and the fields hold still until the beat has moved, or until a reset.

        clk    _/‾\\_/‾\\_/‾\\_/‾\\_/‾\\_
        valid  __/‾‾‾‾‾‾‾‾‾‾‾\\______
        ready  ______/‾‾‾‾‾‾‾‾‾‾‾\\__
        data   --<   a   >< b >-----
    """

    def __init__(self, **fields: int) -> None:
        super().__init__("stream", forward(valid=1) + backward(ready=1) + forward(**fields))


def _address_bits(depth: int) -> int:
    if depth < 1:
        raise ValueError(f"a memory must have at least 1 word, not {depth}")
    return max(1, (depth - 1).bit_length())


class MemoryPort(Signature):
    """On a rising edge with `enable` high, writes `d` at `address` if `write` is high, or else reads it to `q`."""

    def __init__(self, depth: int, width: int) -> None:
        request = forward(enable=1, write=1, address=_address_bits(depth), d=width)
        super().__init__("memory port", request + backward(q=width))


class RamPort(Signature):
    """A `MemoryPort` whose writes change only the bytes that have their bit of `byte_enable` high."""

    def __init__(self, depth: int, width: int) -> None:
        if width % 8:
            raise ValueError(f"a RAM's words must be whole bytes, not {width} bits")
        request = forward(enable=1, write=1, address=_address_bits(depth), d=width, byte_enable=width // 8)
        super().__init__("RAM port", request + backward(q=width))


class WritePort(Signature):
    """On a rising edge with `write` high, writes `d` at `write_address`."""

    def __init__(self, depth: int, width: int) -> None:
        super().__init__("write port", forward(write=1, write_address=_address_bits(depth), d=width))


class ReadPort(Signature):
    """On a rising edge with `read` high, reads `read_address` to `q`."""

    def __init__(self, depth: int, width: int) -> None:
        super().__init__("read port", forward(read=1, read_address=_address_bits(depth)) + backward(q=width))
