"""A design's ports as channels, and programs and traces as the bytes that the simulators read and write.

A beat is a row of bytes: each field in port order, in whole bytes, little-endian. Trailing zero bytes of an
input row may be left out. An output row starts with the 8-byte clock on which it moved.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dexgen.errors import CheckFailed
from dexgen.ports import Port, channel_fields
from dexgen.verify.program import Beats, Program, Trace

Rows = NDArray[np.uint8]
CLOCK_BYTES = 8


class Misbehaved(CheckFailed):
    """The hardware broke the protocol, so there is no result to compare."""


@dataclass(frozen=True)
class Channel:
    name: str
    is_output: bool
    has_ready: bool
    widths: Mapping[str, int]

    @property
    def sizes(self) -> dict[str, int]:
        """Bytes for each field."""
        return {field: -(-width // 8) for field, width in self.widths.items()}

    def rows(self, beats: Beats) -> Rows:
        parts: list[NDArray[Any]] = []
        for field, size in self.sizes.items():
            values = beats.fields.get(field, np.zeros(len(beats), np.int64))
            if values.ndim == 1:
                mask = (1 << min(self.widths[field], 64)) - 1
                values = (values.astype("<u8") & np.uint64(mask))[:, None].view(np.uint8)[:, :size]
            is_last = len(parts) == len(self.widths) - 1
            parts.append(values if is_last else _widened(values, size))
        return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.hstack(parts), np.uint8)

    def fields(self, data: bytes) -> dict[str, NDArray[Any]]:
        sizes = {"clock": CLOCK_BYTES, **self.sizes}
        rows = np.frombuffer(data, np.uint8).reshape(-1, sum(sizes.values()))
        parts = np.split(rows, np.cumsum(list(sizes.values()))[:-1], axis=1)
        return {
            field: part if size > 8 else _widened(part, 8).view("<u8")[:, 0]
            for (field, size), part in zip(sizes.items(), parts, strict=True)
        }


def _widened(rows: NDArray[Any], size: int) -> Rows:
    """With zeros up to `size` bytes. `np.pad` takes far longer over a few beats."""
    wide = np.zeros((len(rows), size), np.uint8)
    wide[:, : rows.shape[1]] = rows
    return wide


def channels_of(ports: Sequence[Port]) -> list[Channel]:
    is_output = {port.name: port.is_output for port in ports}
    return [
        Channel(name, is_output[f"{name}_valid"], f"{name}_ready" in is_output, widths)
        for name, widths in channel_fields(ports).items()
    ]


def encode(program: Program, channels: Sequence[Channel]) -> bytes:
    """64-bit words: runs, results, patience; each run's channel, offset, beats and row size; then all rows."""
    index = {channel.name: i for i, channel in enumerate(channels)}
    tables: list[Rows] = []
    placed: dict[Beats, tuple[int, int]] = {}
    header, end = [len(program.runs), program.results, program.patience], 0
    for beats, first, count in program.runs:
        if beats not in placed:
            tables.append(channels[index[beats.channel]].rows(beats))
            placed[beats], end = (end, tables[-1].shape[1]), end + tables[-1].size
        start, size = placed[beats]
        header += [index[beats.channel], start + first * size, count, size]
    return b"".join([np.array(header, "<u8").data, *(table.data for table in tables)])


def decode(outputs: Mapping[str, bytes], clocks: int, channels: Sequence[Channel]) -> Trace:
    return Trace({c.name: c.fields(outputs[c.name]) for c in channels if c.name in outputs}, clocks)
