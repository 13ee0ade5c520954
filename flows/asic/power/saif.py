"""Activity in the Switching Activity Interchange Format, for other power tools."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from dexgen.flows.asic.gates.activity import Activity
from dexgen.flows.asic.gates.netlist import FlatNetlist, Module, Nets, Scope
from dexgen.support.seal import blank_seal

KIND = "activity"


def saif_text(netlist: FlatNetlist, activity: Activity, period_ns: float) -> Iterator[str]:
    """The text of a backward SAIF 2.0 file, in pieces. Its top instance bears the top module's name.

    Every wire is listed, and every cell pin too, since OpenSTA reads only pins.
    """
    duration = round(activity.clocks * period_ns * 1000)
    high = np.rint(activity.duty * duration).astype(np.int64)
    toggles = np.rint(activity.toggles).astype(np.int64)
    counts = [
        f" (T0 {duration - t1}) (T1 {t1}) (TX 0) (TC {tc}))\n"
        for t1, tc in zip(high.tolist(), toggles.tolist(), strict=True)
    ]
    yield (
        f'(SAIFILE\n(SAIFVERSION "2.0")\n(DIRECTION "backward")\n(DESIGN "{_escaped(netlist.top)}")\n'
        f'(PROGRAM_NAME "{blank_seal(KIND)}")\n(DIVIDER / )\n(TIMESCALE 1 ps)\n(DURATION {duration})\n'
    )

    def entries(scope: Scope, names: list[str], bits: Nets) -> str:
        nets = scope.nets[bits].tolist()
        return "(NET\n" + "".join(f" ({name}{counts[net]}" for name, net in zip(names, nets, strict=True)) + ")"

    wires = cache(_wire_bits)
    depth = 0
    for scope in netlist.scopes:
        yield ")\n" * (depth - len(scope.path))
        depth = len(scope.path) + 1
        yield f"(INSTANCE {_escaped((netlist.top, *scope.path)[-1])}\n{entries(scope, *wires(scope.module))}\n"
        for kind, rows in scope.module.cells.items():
            cell = netlist.library.cells[kind]
            pins = [_escaped(pin) for pin in cell.inputs + cell.outputs]
            for name, row in zip(scope.module.cell_names[kind], rows, strict=True):
                yield f"(INSTANCE {_escaped(name)} {entries(scope, pins, row)})\n"
        for memory in scope.module.memories:
            ports = memory.pins.items()
            pins = [
                _escaped(f"{port}[{i}]" if len(nets) > 1 else port) for port, nets in ports for i in range(len(nets))
            ]
            nets = np.concatenate(list(memory.pins.values()))
            yield f"(INSTANCE {_escaped(memory.instance)} {entries(scope, pins, nets)})\n"
    yield ")\n" * (depth + 1)


def _wire_bits(module: Module) -> tuple[list[str], Nets]:
    names = [
        _escaped(label)
        for name, (_, indices) in module.wires.items()
        for label in ([name] if indices is None else [f"{name}[{index}]" for index in indices])
    ]
    return names, np.concatenate([bits for bits, _ in module.wires.values()])


def _escaped(name: str) -> str:
    return re.sub(r"\W", r"\\\g<0>", name)
