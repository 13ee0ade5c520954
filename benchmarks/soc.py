"""Networks run from firmware on the system of examples/soc, the same processor alone, and the C runtime's size."""

from __future__ import annotations

import re
import sys
from dataclasses import replace
from functools import partial

import numpy as np
from _harness import dexgen, timed
from _sections import DATA, ROOT, Figures, Table, data, section, view

from dexgen.compiler.static import make_static
from dexgen.config import load_design
from dexgen.flows import generate
from dexgen.flows.network.network import load_network
from dexgen.generated import Generated, open_generated
from dexgen.runtime.sources import c_sources
from dexgen.support.tools import require, run_step

SYSTEM = ROOT / "examples" / "soc"
NETWORKS = ("anomaly", "keywords", "resnet8", "wake-words")


def sample(name: str) -> np.ndarray:
    """The first that the TFLite benchmark has."""
    from tflite_files import samples

    return samples(name, load_network(DATA / "suite" / f"{name}.tflite"))[0][:1]


def built(npu: Generated | None):
    """The system with its usual memory, compiled by Verilator."""
    sys.path.append(str(SYSTEM))
    from simulation import Simulation, simulated_system

    return Simulation.build(simulated_system(npu, 1 << 20))


def from_firmware(name: str) -> Figures:
    model = DATA / "suite" / f"{name}.tflite"
    np.save("x.npy", sample(name))
    generate(load_design(SYSTEM / "design.toml"), "npu")
    built(open_generated("npu"))
    booted = timed([sys.executable, str(SYSTEM / "run.py"), str(model), "x.npy", "-o", "firmware.npz", "--design=npu"])
    dexgen("infer", model, "x.npy", "-o", "infer.npz", "--config", SYSTEM / "design.toml")
    np.testing.assert_equal(dict(np.load("firmware.npz")), dict(np.load("infer.npz")))
    clocks = re.findall(r"(\w+) (\d+)", re.search(r"clocks: (.*)", booted.output)[1])
    size, loading = map(int, re.search(r"loaded (\d+) bytes in (\d+)", booted.output).groups())
    return {**{phase: int(count) for phase, count in clocks}, "bytes": size, "load": loading, **booted.cost}


for _name in NETWORKS:
    section(f"soc-{_name}", data("suite", "imagenet"))(partial(from_firmware, _name))


@section("soc-processor", data("suite"))
def processor_alone() -> Figures:
    alone = built(None)
    from _loop_nests import loop_nests
    from images import link

    static, x = make_static(load_network(DATA / "suite" / "keywords.tflite").graph), sample("keywords")
    source, result = loop_nests(static, x)
    clocks, digits = alone.boot(link(alone.system, {"nests.c": source}), 10**9).split()
    expected = replace(static.graph, outputs=(result,)).run({static.graph.ports[0].name: x})[result]
    assert bytes.fromhex(digits) == expected.tobytes()
    macs = dexgen("map", DATA / "suite" / "keywords.tflite", "--json").report["macs"]
    return {"clocks": int(clocks), "clocks_per_mac": int(clocks) / macs}


@section("soc-runtime")
def runtime_size() -> Figures:
    """Code and constants at -Os, by file. The compiler's own routines for floats are apart."""
    gcc, sources = require("riscv-gcc"), c_sources()
    units, found = [name for name in sources if name.endswith(".c")], {}
    for architecture in ("rv32imc", "rv32im"):
        options = [f"-march={architecture}", "-mabi=ilp32", "-Os", "-std=c99", "-ffreestanding"]
        commands = [
            [gcc, *options, "-DDEXGEN_NO_SOFTMAX", "-c", *units],
            [gcc, *options, "-c", "dexgen_softmax.c"],
            [gcc.beside("riscv64-unknown-elf-size"), *(name.replace(".c", ".o") for name in units)],
        ]
        rows = re.findall(r"(\d+)\s+\w+\s+dexgen_(\w+)\.o$", run_step("runtime-size", commands, sources).log, re.M)
        found[architecture] = {name: int(size) for size, name in rows}
    return found


@view("soc-sizes")
def sizes(figures: Figures) -> Table:
    parts = ("load", "run", "convert")
    rows = [
        [name.upper(), *(own[part] for part in parts), sum(own[part] for part in parts), own["softmax"]]
        for name, own in figures["soc-runtime"].items()
    ]
    return Table(["Bytes for", *(f"`dexgen_{part}.c`" for part in parts), "Together", "`dexgen_softmax.c`"], rows)


@view("soc-summary")
def summary(figures: Figures) -> Figures:
    rows = []
    for name in NETWORKS:
        own = figures[f"soc-{name}"]
        share = f"{100 * (own['run'] - own['npu']) / own['run']:.1f}"
        clocks = own["npu"], own["run"] - own["npu"], share, own["write"], own["read"], own["load"]
        rows.append([f"`{name}`", *clocks, f"{own['cpu_seconds']:.0f}"])
    headers = ["Network", "NPU", "Processor", "Its share, %", "`dexgen_write`", "`dexgen_read`", "`dexgen_load`"]
    keywords = figures["soc-keywords"]
    with_npu = keywords["write"] + keywords["run"]
    return {
        "table": Table([*headers, "Simulation, CPU s"], rows),
        "keywords": with_npu,
        "speed_up": figures["soc-processor"]["clocks"] / with_npu,
    }
