"""Every command and its Python function, on a small input, a usual one, and ten times the usual."""

from __future__ import annotations

import contextlib
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import _inputs as inputs
from _harness import cold_cache, dexgen, pick, timed
from _sections import Figures, Table, openroad, section, view

from dexgen.design import Design
from dexgen.generated import open_generated
from dexgen.readback import parse
from dexgen.support.tools import cache_dir
from dexgen.verify.sim.verilated import compile_runtime

COLUMNS = {
    "cpu_seconds": "CPU s",
    "peak_mib": "Peak MiB",
    "function_cpu_seconds": "Function: CPU s",
    "function_peak_mib": "Function: MiB",
}
_PYTHON = """
import os, numpy as np
from dexgen.design import Design
from dexgen.flows import {function}
began = sum(os.times()[:4])
{call}
print(round(sum(os.times()[:4]) - began, 2))
"""

Work = tuple[str, str]
"""The same work as a command line and as a call of a function in `dexgen.flows`."""


@dataclass(frozen=True)
class Row:
    """`prepare(size)` writes inputs into the working folder. `title` has {} for the sizes."""

    name: str
    title: str
    sizes: tuple[int, ...]
    prepare: Callable[[int], Work]


def described(**options: object) -> tuple[str, str]:
    """A design as flags and as Python."""
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    return flags, f"Design(**{options})"


def from_design(command: str, period_ns: float | None = None, **options: object) -> Work:
    flags, design = described(**options)
    line, call = f"{command} -o design {flags}", f"{command}({design}, 'design'"
    return (f"{line} --period {period_ns}", f"{call}, {period_ns})") if period_ns else (line, f"{call})")


def on_folder(command: str, function: str | None = None, **options: object) -> Work:
    folder = inputs.design_folder(Design(**options))
    return f"{command} {folder}", f"{function or command}({folder!r})"


def simulate(on: str, windows: int, **options: object) -> Work:
    folder, operands = inputs.design_folder(Design(**options)), inputs.operands(windows, 40, 300)
    line = f"simulate {folder} {operands} -o out.npz --mode relu --on {on}"
    return line, f"simulate({folder!r}, {operands!r}, 'out.npz', mode='relu', on={on!r})"


def quantize(layers: int, samples: int) -> Work:
    model, x = inputs.float_cnn(layers), inputs.samples(samples)
    return f"quantize {model} {x} -o int8.onnx", f"quantize({model!r}, np.load({x!r}))"


def map_network(layers: int) -> Work:
    model, (flags, design) = inputs.int8_cnn(layers), described(engine="stream")
    return f"map {model} {flags}", f"map_network({model!r}, {design})"


def on_network(command: str, model: str, x: str, engine: str) -> Work:
    flags, design = described(engine=engine)
    return f"{command} {model} {x} -o out {flags}", f"{command}({model!r}, np.load({x!r}), {design})"


def on_cnn(command: str, layers: int, samples: int, engine: str) -> Work:
    return on_network(command, inputs.int8_cnn(layers), inputs.samples(samples), engine)


def on_npu(command: str, layers: int, samples: int = 1, **options: object) -> Work:
    model, x, (flags, design) = inputs.int8_cnn(layers), inputs.samples(samples), described(shell="npu", **options)
    return {
        "compile": (f"compile {model} -o out {flags}", f"compile_network({model!r}, 'out', {design})"),
        "infer": (f"infer {model} {x} -o out {flags}", f"infer({model!r}, np.load({x!r}), {design})"),
        "map": (f"map {model} {flags}", f"map_network({model!r}, {design})"),
    }[command]


def infer_perceptron(samples: int) -> Work:
    return on_network("infer", inputs.perceptron(), inputs.samples(samples, inputs.WIDTHS[:1]), "isc")


def with_model(command: str, function: str, layers: int, samples: int, **options: object) -> Work:
    folder, model, x = inputs.design_folder(Design(**options)), inputs.int8_cnn(layers), inputs.samples(samples)
    return f"{command} {folder} --model {model} --input {x}", f"{function}({folder!r}, model={model!r}, inputs={x!r})"


def power(groups: int) -> Work:
    folder = inputs.design_folder(Design(engine="stream", groups=groups, lanes=30))
    operands = inputs.operands(2000, 40, 30 * groups)
    return f"power {folder} {operands}", f"power({folder!r}, {operands!r})"


def project(samples: int) -> Work:
    model, x, (flags, design) = inputs.int8_cnn(6), inputs.samples(samples), described(engine="stream")
    line = f"project {model} --input {x} {flags} --engine-area 0.3 --engine-energy 0.01"
    return line, f"project({model!r}, {x!r}, {design}, engine_area_mm2=0.3, engine_energy_mj=0.01)"


def sweep(points: int) -> Work:
    lanes, periods = list(range(3, 3 + max(1, points // 2))), [3, 4][:points]
    Path("spec.toml").write_text(f'engine = "mma"\ngroups = 1\nlanes = {lanes}\nperiod = {periods}\n')
    return "sweep spec.toml -o swept", "run_sweep('spec.toml', 'swept')"


def screen(candidates: int) -> Work:
    Path("spec.toml").write_text(f'models = ["{inputs.int8_cnn(6)}"]\ncandidates = {candidates}\nconfirm = 0\n')
    return "sweep spec.toml -o swept", "run_sweep('spec.toml', 'again')"


def rows() -> Iterator[Row]:
    """Each has a small size, a usual one and ten times that; or a single one."""
    yield Row("doctor", "", (1,), lambda n: ("doctor", "doctor()"))
    designs = (
        ("generate", "stream", 20, (2, 25, 250), from_design),
        ("verify-lanes", "stream", 3, (2, 24, 240), on_folder),
        ("synth-lanes", "isc", 3, (4, 100, 1000), on_folder),
        ("run", "parallel", 2, (2, 12, 120), partial(from_design, period_ns=3)),
        ("fpga", "mma", 2, (2, 6, 60), partial(on_folder, function="build_fpga")),
        ("pnr", "dex", 1, (2,), on_folder),
    )
    for name, engine, groups, lanes, work in designs:
        sized = partial(work, name.partition("-")[0], engine=engine, groups=groups)
        yield Row(name, f"`{engine}`, {groups}×{{}} lanes", lanes, lambda n, sized=sized: sized(lanes=n))

    on_rtl, on_model = partial(simulate, "rtl", groups=5, lanes=60), partial(simulate, "model", engine="stream")
    yield Row("simulate-rtl", "{} windows, RTL of `dex` 5×60", (1, 200, 2000), on_rtl)
    yield Row("simulate-model", "{} windows, model of `stream`", (1, 20_000, 200_000), on_model)
    yield Row("quantize-layers", "{} layers, 20 samples", (2, 30, 300), partial(quantize, samples=20))
    yield Row("quantize-samples", "6 layers, {} samples", (1, 500, 5000), partial(quantize, 6))
    yield Row("map", "{} layers, `stream`", (2, 30, 300), map_network)
    infer, calibrate = partial(on_cnn, "infer"), partial(on_cnn, "calibrate")
    yield Row("infer-layers", "{} layers, 5 samples, `parallel`", (2, 30, 300), lambda n: infer(n, 5, "parallel"))
    yield Row("infer-samples", "6 layers, {} samples, `stream`", (1, 100, 1000), lambda n: infer(6, n, "stream"))
    yield Row("infer-isc", "A perceptron, {} samples, `isc`", (1, 10_000, 100_000), infer_perceptron)
    yield Row("calibrate-layers", "{} layers, 8 samples, `dex`", (2, 5, 50), lambda n: calibrate(n, 8, "dex"))
    yield Row("calibrate-samples", "3 layers, {} samples, `stream`", (4, 20, 200), lambda n: calibrate(3, n, "stream"))
    yield Row("power-groups", "2,000 windows, `stream`, {}×30 lanes", (1, 2, 20), power)
    on_gates = partial(with_model, "power", "power", 3, engine="parallel", groups=2, lanes=30)
    yield Row("power-samples", "3 layers, {} samples, `parallel` 2×30", (1, 20, 200), on_gates)
    yield Row("project", "6 layers, {} samples, `stream`", (1, 20, 200), project)
    yield Row("sweep", "{} points, `mma` of 3 to 12 lanes", (1, 2, 20), sweep)
    yield Row("report", "{} layers, `dex`", (2, 30, 300), partial(with_model, "report", "write_report", samples=1))
    npu, small = partial(from_design, "generate", shell="npu"), {"groups": 8, "lanes": 20, "sram_kib": 16}
    yield Row("generate-npu", "An NPU of {} groups", (8, 16, 128), lambda n: npu(groups=n))
    yield Row("compile-layers", "{} layers, the default NPU", (2, 30, 300), partial(on_npu, "compile"))
    yield Row("compile-small", "{} layers, an 8×20 NPU with 16 KiB", (2, 30, 300), partial(on_npu, "compile", **small))
    yield Row("map-npu", "{} layers, the default NPU", (2, 30, 300), partial(on_npu, "map"))
    yield Row("infer-npu", "6 layers, {} samples, the default NPU", (1, 100, 1000), partial(on_npu, "infer", 6))
    yield Row("sweep-npu", "{} NPU candidates for 6 layers, screened", (5, 400, 4000), screen)
    lfsr, shell = {"engine": "isc", "source": "lfsr"}, {"engine": "stream", "shell": "axi"}
    yield Row("synth-full", "The default `isc`, with LFSRs", (1,), lambda n: on_folder("synth", **lfsr))
    yield Row("verify-full", "The default `stream`, in its shell", (1,), lambda n: on_folder("verify", **shell))


def installed_once() -> list[Path]:
    """What the first design leaves in the cache for all others: Verilator's runtime and Pyverilog's tables."""
    parse(["module empty; endmodule"])
    return [compile_runtime().parent, cache_dir() / "dexgen-parser"]


def measure(row: Row) -> Figures:
    """At each size: the command with no step cached; then its function in a new process, which finds those steps."""
    home, shared, figures = cache_dir(), installed_once(), defaultdict(list)
    for size in row.sizes:
        with cold_cache() as scratch, contextlib.chdir(scratch):
            for folder in shared:
                shutil.copytree(folder, scratch / folder.relative_to(home))
            line, call = row.prepare(size)
            first = dexgen(*line.split())
            again = timed([sys.executable, "-c", _PYTHON.format(function=call.partition("(")[0], call=call)])
            if row.name == "synth-full":
                figures |= pick(open_generated("design").result("synth"), "cells", "area_um2")
        for key, value in zip(COLUMNS, (*first.cost.values(), float(again.output), again.peak_mib), strict=True):
            figures[key].append(value)
    return figures


section("commands-help")(lambda: min((dexgen("--help").cost for _ in range(5)), key=lambda cost: cost["cpu_seconds"]))
for _row in rows():
    section(f"commands-{_row.name}", *[openroad] * (_row.name == "pnr"))(partial(measure, _row))


def _listed(values: Sequence[float]) -> str:
    return " / ".join(f"{value:,.0f}" if value >= 10 else f"{value:.2g}" for value in values)


@view("commands-table")
def table(figures: Figures) -> Table:
    lines = [
        [f"`{row.name.partition('-')[0]}`", row.title.format(_listed(row.sizes))]
        + [_listed(figures[f"commands-{row.name}"][key]) for key in COLUMNS]
        for row in rows()
    ]
    return Table(["Command", "Input", *COLUMNS.values()], sorted(lines, key=lambda line: line[0]))
