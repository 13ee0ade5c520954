"""Fits the coefficients of the NPU's energy model to the gates. Run as a script, it rewrites their file.

Each block is fitted alone, to the layers of networks that run on a photograph from the calibration set.
"""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from _sections import DATA
from PIL import Image

from dexgen.design import Design
from dexgen.flows import generate, power
from dexgen.flows.network.network import load_network
from dexgen.flows.npu.energy.events import sizes, transfer_events
from dexgen.flows.npu.energy.ledger import block_of
from dexgen.flows.npu.energy.model import COEFFICIENTS_FILE, array_name
from dexgen.flows.npu.energy.workload import Workload
from dexgen.generated import open_generated
from dexgen.npu.shape import Npu

_WIDE = {"groups": 8, "tile": 64, "requantizers": 2, "sram_kib": 32, "bus": 32}
_BOTH = ("resnet8", "wake-words")
CASES = {
    Design(shell="npu", tile=28): ("resnet8",),
    Design(shell="npu", groups=16, lanes=16, tile=28, sram_kib=32): _BOTH,
    Design(shell="npu", groups=8, lanes=16, tile=2, sram_kib=16, bus=32): ("resnet8",),
    Design(shell="npu", lanes=128, policies="none", **_WIDE): ("resnet8",),
    Design("parallel", shell="npu", groups=16, lanes=2, tile=28, sram_kib=32): _BOTH,
    Design("parallel", shell="npu", lanes=16, **_WIDE): ("resnet8",),
}
"""The designs, and the networks that each runs."""
_MOVING = ("moved_bytes", "bus_beats_by_word")
TERMS = {
    # A block's events, the sizes that its idle clock grows with, and those that its leakage does.
    "weights": (("weight_bytes", "weight_bytes_by_beat", "swapped_latches"), ("one",), ("one", "weights")),
    "operands": (("gathered_bytes", "pieces", "steps", "tap_steps"), ("one", "beat"), ("groups", "beat")),
    "lanes": (("lane_steps", "lane_beats", "group_steps"), (), ("weights", "groups")),
    "tile": (("stored_sums", "stored_sums_by_tile", "group_beats"), ("groups",), ("tile_sums", "groups")),
    "accumulators": (("group_steps", "group_beats"), ("groups",), ("groups",)),
    "outputs": (("requantized", "results", "second_operands"), ("one", "groups"), ("requantizers", "groups", "one")),
    "gatherer": (("pieces", "gathered_bytes", "accesses_by_word"), ("one",), ("one", "groups")),
    "sram_port": (("accesses_by_word", "weight_bytes", "gathered_bytes", *_MOVING), ("one",), ("one", "groups")),
    "commands": (("computes",), ("one",), ("one", "bus_bytes")),
    "transfers": (_MOVING, ("one",), ("one", "bus_bytes")),
    "registers": (("steps",), ("one",), ("one",)),
}
OF_THE_ARRAY = ("weights", "operands", "lanes", "accumulators")
"""These differ between `stream` and `parallel`. The other blocks are fitted to both together."""


@dataclass(frozen=True)
class Observation:
    """One network on one design. Counts and dynamic energies have an entry for each layer."""

    npu: Npu
    clocks: np.ndarray
    events: Mapping[str, np.ndarray]
    dynamic_fj: Mapping[str, np.ndarray]
    leakage_nw: Mapping[str, float]


def observe(folder: Path, model: Path, x: np.ndarray) -> Observation:
    work = Workload(network := load_network(model), x, open_generated(folder).design)
    measured = power(folder, model=network, inputs=x, samples=1)
    counts, layers = work.counts.values(), [layer.energy.by(block_of) for layer in measured.layers.values()]
    seconds = measured.activity.clocks * measured.period_ns * 1e-9
    return Observation(
        work.npu,
        np.array([own.clocks for own in counts]),
        work.events | transfer_events(np.array([own.external_bytes for own in counts]), work.npu),
        {block: 1e15 * np.array([layer[block].dynamic_j for layer in layers]) for block in TERMS},
        {block: 1e9 * share.leakage_j / seconds for block, share in measured.total.energy.by(block_of).items()},
    )


def least_squares(columns: Mapping[str, np.ndarray], target: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Coefficients of which none is negative: the column with the lowest is dropped until that holds."""
    columns = {name: column * weights for name, column in columns.items() if column.any()}
    while True:
        unit = np.stack([column / np.linalg.norm(column) for column in columns.values()], axis=1)
        found = dict(zip(columns, np.linalg.lstsq(unit, target * weights, rcond=None)[0], strict=True))
        if min(found.values()) >= 0:
            return {name: value / np.linalg.norm(columns[name]) for name, value in found.items()}
        del columns[min(found, key=found.get)]


def fit_block(block: str, seen: Sequence[Observation]) -> dict[str, dict[str, float]]:
    """Every observation weighs the same, and within it a layer weighs as its share of the energy."""
    events, idle, leaking = TERMS[block]
    columns = {name: np.concatenate([own.events[name] for own in seen]) for name in events}
    columns |= {name: np.concatenate([own.clocks * sizes(own.npu)[name] for own in seen]) for name in idle}
    totals = [sum(own.dynamic_fj.values()) for own in seen]
    weights = np.concatenate([(total * total.sum()) ** -0.5 for total in totals])
    dynamic = least_squares(columns, np.concatenate([own.dynamic_fj[block] for own in seen]), weights)
    columns = {name: np.array([sizes(own.npu)[name] for own in seen]) for name in leaking}
    leakage = np.array([own.leakage_nw[block] for own in seen])
    return {
        "event_fj": {name: value for name, value in dynamic.items() if name in events},
        "clock_fj": {name: value for name, value in dynamic.items() if name in idle},
        "leakage_nw": least_squares(columns, leakage, 1 / leakage),
    }


def coefficients_text(seen: Sequence[Observation]) -> str:
    lines = [
        "# What each block of an NPU's logic spends on Nangate45: fJ for an event, and, for each unit of a size,",
        "# fJ for any clock and nW of leakage. events.py defines both. benchmarks/_energy_fit.py writes this file.",
    ]
    for array in dict.fromkeys(array_name(own.npu) for own in seen):
        alike = [own for own in seen if array_name(own.npu) == array]
        fits = {block: fit_block(block, alike if block in OF_THE_ARRAY else seen) for block in TERMS}
        for table in ("event_fj", "clock_fj", "leakage_nw"):
            lines += ["", f"[{array}.{table}]"]
            for block, fit in fits.items():
                values = ", ".join(f"{name} = {float(f'{value:.3g}')}" for name, value in fit[table].items())
                lines += [f"{block} = {{ {values} }}"] * bool(values)
    return "\n".join([*lines, ""])


def photograph(model: Path) -> np.ndarray:
    """As int8, in the model's own size."""
    size = load_network(model).ports[0].shape[1:3]
    image = Image.open(sorted((DATA / "imagenet-calibration").glob("*.[jJp]*[gG]"))[3]).convert("RGB").resize(size)
    return (np.asarray(image, int)[None] - 128).astype(np.int8)


def main() -> None:
    seen = []
    for design, networks in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            generate(design, folder)
            for model in (DATA / "suite" / f"{name}.tflite" for name in networks):
                seen.append(observe(Path(folder), model, photograph(model)))
    COEFFICIENTS_FILE.write_text(coefficients_text(seen))


if __name__ == "__main__":
    main()
