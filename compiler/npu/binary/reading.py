"""Opening `network.bin`, and refusing one that is truncated, damaged or of another version."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dexgen.compiler.npu.binary import records
from dexgen.compiler.npu.binary.ports import Conversion, Port, Tensor
from dexgen.compiler.npu.binary.records import MOST_AXES, Kind, Place, Role, Type
from dexgen.errors import BadInput
from dexgen.npu.commands import COMPUTE, TRANSFER, Program
from dexgen.npu.shape import Memory, Npu


class Entry(NamedTuple):
    """What the registers are told of a program, and the upper bound of its clocks."""

    offset: int
    computes: int
    loads: int
    stores: int
    clocks: int

    @property
    def end(self) -> int:
        return self.offset + self.computes * COMPUTE.size + (self.loads + self.stores) * TRANSFER.size


@dataclass(frozen=True, eq=False)
class Binary:
    """The file's `content`, and what it says. `records` has the meaning of each part."""

    content: bytes = field(repr=False)
    identity: int
    design: int
    npu: Npu
    memory: Memory
    origin: Mapping[str, str]
    arena_bytes: int
    shared_bytes: int
    sram_bytes: int
    entries: tuple[Entry, ...]
    gaps: tuple[str, ...]
    ports: tuple[Port, ...]

    @classmethod
    def parse(cls, content: bytes, name: str = "network.bin") -> Binary:
        """Raises `BadInput` if `content` is no network, is truncated or damaged, or is of a later version."""
        if content[:4] != records.MAGIC.to_bytes(4, "little"):
            raise BadInput(f"{name} is not a network that `dexgen compile` wrote")
        if len(content) < records.HEADER.dtype.itemsize:
            raise BadInput(f"{name} is truncated: it has only {len(content)} bytes")
        header = _rows(content, records.HEADER, 0, 1)[0]
        if header["version"] != records.VERSION:
            raise BadInput(f"{name} has format {header['version']}, and this dexgen reads format {records.VERSION}")
        if len(content) < header["bytes"]:
            raise BadInput(f"{name} is truncated: it has {len(content):,} of its {header['bytes']:,} bytes")
        content = content[: header["bytes"]]
        if zlib.crc32(memoryview(content)[records.CHECKED_FROM :]) != header["checksum"]:
            raise BadInput(f"{name} is damaged: its checksum is wrong")
        try:
            return _parse(content, header)
        except (ValueError, LookupError, TypeError) as error:
            raise BadInput(f"{name} is damaged: {error}") from error

    @property
    def clocks(self) -> int:
        """An upper bound for all programs together, with `memory`."""
        return sum(entry.clocks for entry in self.entries)

    @property
    def inputs(self) -> tuple[Port, ...]:
        return tuple(port for port in self.ports if port.role is Role.INPUT)

    @property
    def outputs(self) -> tuple[Port, ...]:
        return tuple(port for port in self.ports if port.role is Role.OUTPUT)

    def program(self, number: int) -> Program:
        entry = self.entries[number]
        return Program.decode(self.content[entry.offset : entry.end], entry.computes, entry.loads, entry.stores)


_Row = dict[str, Any]


def _rows(content: bytes, record: records.Record, offset: int, count: int) -> list[_Row]:
    table = np.frombuffer(content, record.dtype, count, offset)
    return [{member.name: row[member.name].tolist() for member in record.members} for row in table]


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(what)


def _parse(content: bytes, header: _Row) -> Binary:
    def text(offset: int) -> str:
        return content[offset : content.index(0, offset)].decode()

    rows = {name: _rows(content, r, header[name], header[f"{name}_count"]) for name, r in records.TABLES.items()}
    entries = tuple(Entry(**row) for row in rows["entries"])
    _require(all(entry.end <= len(content) for entry in entries), "a program lies outside it")
    _require(len(rows["gaps"]) == len(entries) + 1, "its gaps do not lie between its programs")
    _require(header["shared_bytes"] <= header["arena_bytes"], "the NPU's part of the arena is larger than the arena")
    tensors = [_tensor(row, content, header["arena_bytes"]) for row in rows["tensors"]]
    steps = [_conversion(row, tensors) for row in rows["conversions"]]
    ports = []
    for row in rows["ports"]:
        _require(row["first"] + row["conversions"] <= len(steps), "a port has conversions that are not there")
        own = tuple(steps[row["first"] :][: row["conversions"]])
        ports.append(Port(Role(row["role"]), row["gap"], tensors[row["tensor"]], tensors[row["stored"]], own))
    parameters = json.loads(text(header["parameters"]))
    return Binary(
        content,
        header["identity"],
        header["design"],
        Npu(**{**parameters, "policies": tuple(parameters["policies"])}),
        Memory(header["memory_bytes_per_clock"], header["memory_latency"]),
        json.loads(text(header["origin"])),
        header["arena_bytes"],
        header["shared_bytes"],
        header["sram_bytes"],
        entries,
        tuple(text(row["nodes"]) if row["nodes"] else "" for row in rows["gaps"]),
        tuple(ports),
    )


def _tensor(row: _Row, content: bytes, arena_bytes: int) -> Tensor:
    name, place, offset = content[row["name"] :][: row["name_bytes"]].decode(), Place(row["place"]), row["offset"]
    shape, strides = (tuple(row[key][: row["rank"]]) for key in ("shape", "strides"))
    tensor = Tensor(name, Type(row["type"]).dtype, shape, strides, place, offset, row["scale"], row["zero_point"])
    room = {Place.CALLER: row["bytes"], Place.ARENA: arena_bytes, Place.FILE: len(content)}[place]
    _require(offset + tensor.span <= room, f"tensor {name!r} lies outside its place")
    _require(not (tensor.dtype.hasobject and tensor.elements), f"tensor {name!r} has no type")
    return replace(tensor, offset=0, content=content[offset : offset + tensor.span]) if place is Place.FILE else tensor


def _conversion(row: _Row, tensors: list[Tensor]) -> Conversion:
    kind, source = Kind(row["kind"]), tensors[row["source"]]
    if kind is Kind.TRANSPOSE:
        axes = tuple(row["axes"] >> 4 * index & 15 for index in range(len(source.shape)))
    else:
        axes = tuple(axis for axis in range(MOST_AXES) if row["axes"] >> axis & 1)
    operand = tensors[row["operand"]] if kind in (Kind.LOOKUP, Kind.SCALE) else None
    return Conversion(kind, source, tensors[row["target"]], operand, row["scale"], row["zero_point"], axes)
