"""Programs that must stop with an error: one sound program, spoilt in each of the ways that the manual lists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from dexgen.codes import MAX_WEIGHT
from dexgen.npu.commands import ADDRESS_BITS, COMPUTE, TRANSFER, Combine, Format, Opcode, Program, Region
from dexgen.npu.registers import ALIGNMENT, Error
from dexgen.npu.shape import BIAS_ROWS, SCALE_ROWS, TABLE_BYTES, Npu
from dexgen.verify.npu.stimulus.programs import RawProgram

_LISTS = {"computes": COMPUTE, "loads": TRANSFER, "stores": TRANSFER}
_PIXELS, _FAN_IN = 2, 3


@dataclass(frozen=True, eq=False)
class Fault:
    """`network` and `registers` stand in for the sound program's. Memory fails at the offsets `bad_read` in the
    network, and `bad_write` in the arena."""

    what: str
    error: Error
    network: bytes
    registers: Mapping[str, int] = field(default_factory=dict)
    misaligned: str = ""
    bad_read: int | None = None
    bad_write: int | None = None


def sound_program(npu: Npu, rng: np.random.Generator) -> RawProgram:
    """Two commands in each list, which take a few hundred clocks and use every address field."""
    groups = npu.groups
    rows = rng.integers(0, MAX_WEIGHT + 1, (BIAS_ROWS + _FAN_IN + SCALE_ROWS, groups))
    rows[1:BIAS_ROWS], rows[-SCALE_ROWS + 1 : -1], rows[-1] = 0, 0, 15
    constants = rows.astype(np.uint8).tobytes() + rng.bytes(TABLE_BYTES)
    size, source, output = _PIXELS * groups, len(constants), len(constants) + _PIXELS * groups
    compute = {"opcode": Opcode.CONVOLVE, "after_loads": 2, "pixels": _PIXELS, "columns": _PIXELS, "filters": groups}
    compute |= {"fan_in": _FAN_IN, "run": _FAN_IN, "taps": 1, "digits": 1, "tile": _PIXELS, "begin": 1, "end": 1}
    compute |= {
        "row_bytes": size,
        "height": 1,
        "high": 255,
        "lookup": 1,
        "combine": Combine.ADD,
        "second_multiplier": 999,
    }
    compute |= {"scales": (BIAS_ROWS + _FAN_IN) * groups, "table": rows.size}
    for view, base in (("source", source), ("second", source), ("output", output)):
        compute |= {f"{view}_base": base, f"{view}_ring": size, f"{view}_pixel_step": groups}
    load, store = {"opcode": Opcode.LOAD, "runs": 1}, {"opcode": Opcode.STORE, "region": Region.ARENA, "runs": 1}
    halves = {"run": groups, "runs": _PIXELS, "offset_step": groups, "address_step": groups}
    program = Program(
        COMPUTE.records([compute, compute | {"output_base": output + size, "flip": 1}]),
        TRANSFER.records([load | {"run": source}, load | halves | {"region": Region.ARENA, "address": source}]),
        TRANSFER.records(
            [store | halves | {"after_computes": i, "offset": i * size, "address": source + i * size} for i in (1, 2)]
        ),
    )
    return RawProgram(program, constants, rng.bytes(3 * size))


def _changes(npu: Npu, sound: RawProgram) -> Iterator[tuple[Error, str, dict[str, int]]]:
    """Each error, with a list and the fields of its last command that bring it about."""
    own = {
        "computes": (Opcode.CONVOLVE, Opcode.DEPTHWISE, Opcode.MAXIMUM),
        "loads": (Opcode.LOAD,),
        "stores": (Opcode.STORE,),
    }
    for name, layout in _LISTS.items():
        yield from ((Error.COMMAND, name, {"opcode": code}) for code in range(8) if code not in own[name])
        yield from ((Error.COMMAND, name, change) for change in _too_wide(npu, layout))
        counts = (
            ("run", "runs")
            if layout is TRANSFER
            else ("pixels", "columns", "filters", "fan_in", "run", "taps", "digits", "tile")
        )
        yield from ((Error.COMMAND, name, {count: 0}) for count in counts)
        yield from ((Error.DEADLOCK, name, {f"after_{other}": 3 - (other == name)}) for other in _LISTS)
    for change in (
        *({"filters": npu.groups + 1}, {"tile": npu.tile + 1}, {"digits": 5}, {"mode": 3}, {"combine": 3}),
        *({side: 0, **other} for side in ("begin", "end") for other in ({"opcode": Opcode.MAXIMUM}, {"tile": 1})),
    ):
        yield Error.COMMAND, "computes", change
    yield from ((Error.COMMAND, "computes", {"weights": address}) for address in (1, npu.groups // 2))
    yield Error.DEADLOCK, "computes", {"after_stores": 2}
    yield Error.DEADLOCK, "loads", {"after_computes": 1}

    end, size = npu.sram_bytes + 1, _PIXELS * npu.groups
    for name in ("loads", "stores"):
        yield Error.REGION, name, {"offset": len(sound.arena) - size + 1}
        yield Error.REGION, name, {"offset": 2**32 - 1}
        yield Error.REGION, name, {"offset": npu.groups, "offset_step": 2**32 - 1}
        yield Error.SRAM, name, {"address": end - size}
        yield Error.SRAM, name, {"address_step": 2**npu.address_bits - 1}
    yield Error.REGION, "loads", {"region": Region.NETWORK, "offset": len(sound.network) - size + 1}
    yield Error.REGION, "stores", {"region": Region.NETWORK}
    spans = {"source_base": npu.groups + _FAN_IN, "second_base": size, "output_base": size, "table": TABLE_BYTES}
    spans |= {"weights": (BIAS_ROWS + _FAN_IN - 1) * npu.groups + 1, "scales": SCALE_ROWS * npu.groups}
    yield Error.SRAM, "computes", {"weights": npu.sram_bytes - (BIAS_ROWS + 1) * npu.groups, "fan_in": 2}
    yield from ((Error.SRAM, "computes", {name: end - span}) for name, span in spans.items())


def _too_wide(npu: Npu, layout: Format) -> Iterator[dict[str, int]]:
    """The least value of each field that measures the SRAM which only a larger design has."""
    for own in layout.fields if npu.address_bits < ADDRESS_BITS else ():
        if own.bits - 2 * own.signed in (ADDRESS_BITS, ADDRESS_BITS + 1):
            allowed = own._replace(bits=own.bits - ADDRESS_BITS + npu.address_bits).values
            yield from ({own.name: value} for value in (allowed.stop, allowed.start - 1) if value in own.values)


def faults(npu: Npu, sound: RawProgram) -> Iterator[Fault]:
    """Every fault of `sound`, which is what `sound_program` gave."""
    for error, name, change in _changes(npu, sound):
        commands = getattr(sound.program, name).copy()
        for key, value in change.items():
            commands[key][-1] = value
        network = replace(sound, program=replace(sound.program, **{name: commands})).network
        yield Fault(f"the last of the {name} has {', '.join(f'{k} {v}' for k, v in change.items())}", error, network)

    whole, end = sound.network, sound.entry.program
    for (name, layout), count in zip(_LISTS.items(), sound.program.counts, strict=True):
        end += count * layout.size
        for bit in (layout.used_bits, 8 * layout.size - 1):
            spoilt = bytearray(whole)
            spoilt[end - layout.size + bit // 8] |= 1 << bit % 8
            yield Fault(f"the last of the {name} has bit {bit} set", Error.COMMAND, bytes(spoilt))
        yield Fault(f"memory fails to read the {name}", Error.BUS_READ, whole, bad_read=end - 1)
    yield Fault("the commands end beyond the network", Error.REGION, whole[:-1])
    yield Fault("the commands start beyond the network", Error.REGION, whole, {"program": 2**32 - ALIGNMENT})
    for offset in (0, len(sound.constants) - 1):
        yield Fault("memory fails a load", Error.BUS_READ, whole, bad_read=offset)
    for offset in (len(sound.arena) // 3, len(sound.arena) - 1):
        yield Fault("memory fails a store", Error.BUS_WRITE, whole, bad_write=offset)
    for name in ("network_address", "arena_address", "program"):
        yield Fault(f"`{name}` is not aligned", Error.ALIGNMENT, whole, misaligned=name)
