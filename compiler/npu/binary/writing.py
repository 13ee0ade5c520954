"""Laying out `network.bin`: the header, the constants, the programs, and then the tables and their text."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from dexgen.compiler.npu.binary import records
from dexgen.compiler.npu.binary.ports import Conversion, Port, Tensor
from dexgen.compiler.npu.binary.records import MOST_AXES, MOST_BYTES, Kind, Place, Role, Type
from dexgen.errors import BadInput
from dexgen.npu.commands import Program, Region
from dexgen.npu.registers import ALIGNMENT, IDENTITY
from dexgen.npu.shape import Memory, Npu


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


CONSTANTS_OFFSET = aligned(records.HEADER.dtype.itemsize)


def relocated(program: Program) -> Program:
    """`program`, whose loads count from the start of the constants, for where those lie in the file."""
    loads = program.loads.copy()
    loads["offset"][loads["region"] == Region.NETWORK] += CONSTANTS_OFFSET
    return replace(program, loads=loads)


class _File:
    def __init__(self, constants: bytes) -> None:
        self.content = bytearray(CONSTANTS_OFFSET) + constants
        self.tables: dict[str, list[bytes]] = {name: [] for name in records.TABLES}
        self._numbers: dict[Tensor, int] = {}

    def add(self, content: bytes, alignment: int = 8) -> int:
        self.content += bytes(-len(self.content) % alignment) + content
        return len(self.content) - len(content)

    def text(self, text: str) -> int:
        return self.add(text.encode() + b"\0", 1)

    def record(self, table: str, **values: object) -> int:
        self.tables[table].append(records.TABLES[table].pack(**values))
        return len(self.tables[table]) - 1

    def tensor(self, tensor: Tensor) -> int:
        if tensor not in self._numbers:
            spare = MOST_AXES - len(tensor.shape)
            self._numbers[tensor] = self.record(
                "tensors",
                name=self.text(tensor.name),
                name_bytes=len(tensor.name.encode()),
                type=Type.of(tensor.dtype),
                place=tensor.place,
                offset=self.add(tensor.content) if tensor.place is Place.FILE else tensor.offset,
                bytes=tensor.span,
                elements=tensor.elements,
                dense=tensor.dense or not tensor.elements,
                scale=tensor.scale,
                zero_point=tensor.zero_point,
                rank=len(tensor.shape),
                shape=(*tensor.shape, *[1] * spare),
                strides=(*tensor.strides, *[0] * spare),
            )
        return self._numbers[tensor]

    def conversion(self, step: Conversion) -> None:
        turns = step.kind is Kind.TRANSPOSE
        self.record(
            "conversions",
            kind=step.kind,
            source=self.tensor(step.source),
            target=self.tensor(step.target),
            operand=self.tensor(step.operand or step.source),
            scale=step.scale,
            zero_point=step.zero_point,
            axes=sum(axis << 4 * index if turns else 1 << axis for index, axis in enumerate(step.axes)),
        )

    def port(self, port: Port) -> None:
        own, stored, first = self.tensor(port.tensor), self.tensor(port.stored), len(self.tables["conversions"])
        count = len(port.conversions)
        self.record("ports", role=port.role, gap=port.gap, tensor=own, stored=stored, first=first, conversions=count)
        for step in port.conversions:
            self.conversion(step)


def pack(
    npu: Npu,
    memory: Memory,
    *,
    constants: bytes,
    programs: Sequence[tuple[Program, int]],
    gaps: Sequence[str],
    ports: Sequence[Port],
    shared_bytes: int,
    arena_bytes: int,
    sram_bytes: int,
    origin: Mapping[str, str],
) -> bytes:
    """The file. Each of `programs` is `relocated`, and comes with its bound in clocks.

    Raises `BadInput` if the file or the arena is beyond the NPU's 32-bit addresses.
    """
    _check_size("arena", arena_bytes)
    file = _File(constants)
    for program, clocks in programs:
        counts = dict(zip(("computes", "loads", "stores"), program.counts, strict=True))
        offset = file.add(program.encode(), ALIGNMENT)
        _check_size("file", len(file.content))
        file.record("entries", clocks=clocks, offset=offset, **counts)
    for nodes in gaps:
        file.record("gaps", nodes=file.text(nodes) if nodes else 0)
    for port in ports:
        file.port(port)
    tables = {name: file.add(b"".join(table)) for name, table in file.tables.items()}
    texts = {"parameters": file.text(json.dumps(asdict(npu))), "origin": file.text(json.dumps(dict(origin)))}
    file.add(b"", ALIGNMENT)
    _check_size("file", len(file.content))
    header = records.HEADER.pack(
        magic=records.MAGIC,
        version=records.VERSION,
        bytes=len(file.content),
        checksum=0,
        identity=IDENTITY,
        design=npu.digest,
        arena_bytes=aligned(arena_bytes),
        shared_bytes=shared_bytes,
        sram_bytes=sram_bytes,
        memory_latency=memory.latency,
        memory_bytes_per_clock=memory.bytes_per_clock,
        inputs=sum(port.role is Role.INPUT for port in ports),
        outputs=sum(port.role is Role.OUTPUT for port in ports),
        **texts,
        **tables,
        **{f"{name}_count": len(table) for name, table in file.tables.items()},
    )
    file.content[: len(header)] = header
    return with_checksum(file.content)


def with_checksum(content: bytes | bytearray) -> bytes:
    checked = memoryview(content)[records.CHECKED_FROM :]
    return b"".join([content[: records.CHECKED_FROM - 4], zlib.crc32(checked).to_bytes(4, "little"), checked])


def _check_size(what: str, size: int) -> None:
    if size > MOST_BYTES:
        raise BadInput(f"the network's {what} takes {size:,} bytes, and the NPU addresses at most {MOST_BYTES:,}")
