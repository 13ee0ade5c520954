"""Whole networks on the default NPU, with their memory traffic, against Vela's estimates for an Ethos-U85-512."""

from __future__ import annotations

from functools import partial
from statistics import geometric_mean

import numpy as np
from _harness import dexgen, pick
from _sections import DATA, Figures, Table, plot, section, view
from _suite import LARGE, SEVEN, SUITE, path_of, workload
from _vela import estimate, vela
from matplotlib.figure import Figure

from dexgen.compiler.npu.compiling import compile_graph
from dexgen.compiler.npu.timing import Timer
from dexgen.compiler.static import make_static
from dexgen.design import Design
from dexgen.flows import generate, infer, synth
from dexgen.flows.network.network import load_network
from dexgen.flows.npu.devices import open_device
from dexgen.flows.npu.inference import Runner
from dexgen.npu.design import npu_of
from dexgen.npu.registers import COUNTERS
from dexgen.npu.shape import Memory
from dexgen.verify.npu.model import ModelDevice

NPU = Design(shell="npu")
TITLES = {"mobilenetv2": "MobileNetV2", "resnet18": "ResNet-18", "unet": "U-Net"}
PARALLELS = [
    Design("parallel", shell="npu", groups=groups, lanes=512 // groups, requantizers=NPU.integer("requantizers"))
    for groups in (32, 64, 128)
]
FAST = NPU.replace(bus=256), Memory(32, 32)
"""As Vela takes SRAM to be."""


def title(name: str) -> str:
    return TITLES.get(name, f"`{name}`")


@section("npu-vela", SUITE, vela)
def anchor() -> Figures:
    paths = {name: path_of("unet-for-vela" if name == "unet" else name) for name in SEVEN}
    return {name: {**estimate(path), "in_sram": estimate(path, "Sram_Only")["clocks"]} for name, path in paths.items()}


def on_rtl(name: str, sram_kib: int = NPU.integer("sram_kib")) -> Figures:
    """The whole commands, once Verilator's build is cached. Outputs must be the graph's own, from no host node."""
    (model, x), options = workload(name), ("--shell", "npu", "--sram-kib", sram_kib, "--json")
    open_device("rtl", NPU.replace(sram_kib=sram_kib))
    np.save("x.npy", x)
    network = load_network(model)
    expected, runs = network.exact_outputs({network.ports[0].name: x}), {}
    for on in ("rtl", "model"):
        runs[on] = dexgen("infer", model, "x.npy", "-o", f"{on}.npz", *options, "--on", on)
        if runs[on].report["host"] or not all(np.array_equal(y, np.load(f"{on}.npz")[n]) for n, y in expected.items()):
            raise SystemExit(f"{name} on the {on} has a host node, or other outputs than the graph")
    report = runs["rtl"].report
    if abs(report["model_clocks"] / report["clocks"] - 1) > 0.03 or report["clocks"] > report["clocks_bound"]:
        raise SystemExit(f"the clocks of {name} on the RTL are not the model's, or are over the bound")
    shape = () if name != "unet" else ("--shape", "x".join(map(str, x.shape)))
    figures = pick(report, *COUNTERS, "external_bytes", "macs", "utilisation", "model_clocks", "clocks_bound")
    costs = {on: run.cost for on, run in runs.items()}
    return figures | costs | {"compile": dexgen("compile", model, "-o", "compiled", *shape, *options).cost}


for _name in (*SEVEN, "mobilenetv2-qdq"):
    section(f"npu-rtl-{_name}", SUITE)(partial(on_rtl, _name))
section("npu-rtl-small-sram", SUITE)(partial(on_rtl, "resnet18", 64))


@section("npu-synth")
def area() -> Figures:
    described = generate(NPU, "npu")
    result = synth("npu")
    if not result["timing_met"]:
        raise SystemExit("the NPU misses timing")
    figures = pick(result, "area_um2", "total_area_um2", "memory_bits", "critical_path_ns")
    return figures | {
        "mm2": result["area_um2"] / 1e6,
        "kib": result["memory_bits"] / 8192,
        "macs": described["peak_macs_per_clock"],
    }


def without(name: str) -> Figures:
    """On the model: with each source of gain taken away, with `parallel`, and with fast memory."""
    model, x = workload(name)
    graph, npu = load_network(model).graph, npu_of(NPU)
    feed = {graph.ports[0].name: x}
    static = make_static(graph, {"": x.shape})

    def clocks(overlap: bool = True, **switches: bool) -> int:
        runner = Runner(compile_graph(static, npu, **switches), ModelDevice(npu, Memory(), overlap=overlap))
        return runner.result(runner.run(feed)).total.clocks

    (program,) = compile_graph(static, npu).programs
    return {
        "all": clocks(),
        "planes": Timer(program, npu, Memory()).run().clocks,
        "exits": infer(model, x, NPU.replace(policies="none")).total.clocks,
        "depthwise": clocks(depthwise=False),
        "fusion": clocks(fold=False, cascading=False),
        "overlap": clocks(overlap=False),
        "parallel": {f"{d.groups}x{d.lanes}": infer(model, x, d).total.clocks for d in PARALLELS},
        "fast": infer(model, x, FAST[0], memory=FAST[1]).total.clocks,
    }


for _name in SEVEN:
    section(f"npu-gains-{_name}", SUITE)(partial(without, _name))


@section("npu-keywords", SUITE)
def keywords() -> Figures:
    labelled = np.load(DATA / "suite" / "keywords.npz")
    run = infer(path_of("keywords"), labelled["x"], NPU)
    (scores,) = run.outputs.values()
    return {"top1": 100 * np.mean(scores.argmax(axis=1) == labelled["y"]), "most_clocks": run.most_clocks}


def thousands(clocks: float) -> str:
    return f"{clocks / 1e3:,.{int(clocks < 1e5)}f}"


@view("npu-shares")
def shares_of(figures: Figures) -> Figures:
    """Our clocks over Vela's."""
    return {name: figures[f"npu-rtl-{name}"]["clocks"] / figures["npu-vela"][name]["clocks"] for name in SEVEN}


@view("npu")
def against_vela(figures: Figures) -> Figures:
    ours, theirs = {name: figures[f"npu-rtl-{name}"] for name in SEVEN}, figures["npu-vela"]
    shares = shares_of(figures)
    mean = geometric_mean(shares.values())
    rows = [
        [
            title(name),
            f"{ours[name]['macs'] / 1e6:,.1f}",
            *(thousands(each[name]["clocks"]) for each in (theirs, ours)),
            f"**{1 / shares[name]:.2f}**",
            *(f"{each[name]['external_bytes'] / 1e6:.2f}" for each in (theirs, ours)),
        ]
        for name in SEVEN
    ]
    rows.append(["Geometric mean", "", "", "", f"**{1 / mean:.2f}**", "", ""])
    headers = [
        "Network",
        "M MACs",
        "Ethos-U85, k clocks",
        "dexgen, k clocks",
        "Times fewer",
        "Ethos-U85, MB",
        "dexgen, MB",
    ]
    return {"table": Table(headers, rows), "version": theirs["unet"]["version"]}


@plot("docs/npu.png", "npu-shares")
def draw(shares: Figures) -> Figure:
    figure = Figure(figsize=(7, 2.9), layout="constrained")
    axes = figure.subplots()
    labels = [title(name).strip("`") for name in shares]
    axes.barh(labels, 1, color="#dddddd")
    axes.bar_label(axes.barh(labels, list(shares.values()), color="#0072b2"), fmt="{:.2f}", padding=3)
    axes.set(xlim=(0, 1), xticks=[0, 0.5, 1], xticklabels=["0", "half", "Ethos-U85"], ylim=(len(shares) - 0.5, -0.5))
    axes.set_title(
        "Clocks on dexgen's RTL, as a share of Vela's estimate for an Ethos-U85-512", loc="left", fontsize=10
    )
    axes.spines[["top", "right"]].set_visible(False)
    return figure


@view("npu-runs")
def runs(figures: Figures) -> Figures:
    titles = {name: title(name) for name in (*SEVEN, "mobilenetv2-qdq")} | {"small-sram": "ResNet-18, 64 KiB"}
    found = {own: figures[f"npu-rtl-{name}"] for name, own in titles.items()}
    causes = ("array_clocks", "stall_outputs", "stall_inputs", "stall_weights", "stall_transfers")
    clocks = [
        [own, run["clocks"], *(f"{100 * run[cause] / run['clocks']:.0f}" for cause in causes), run["clocks_bound"]]
        for own, run in found.items()
    ]
    times = [
        [
            own,
            *(f"{run[on]['cpu_seconds']:.1f}" for on in ("compile", "model", "rtl")),
            round(run["compile"]["peak_mib"]),
        ]
        for own, run in found.items()
    ]
    waits = [f"Waits for {what}, %" for what in ("requantizers", "inputs", "weights", "transfers")]
    return {
        "clocks": Table(["Network", "Clocks on the RTL", "Multiplying, %", *waits, "The compiler's bound"], clocks),
        "times": Table(["Network", "`compile`", "`infer --on model`", "`infer --on rtl`", "`compile`, MiB"], times),
        "model_error": max(abs(run["model_clocks"] / run["clocks"] - 1) for run in found.values()),
    }


@view("npu-gains")
def gains(figures: Figures) -> Figures:
    found, theirs = {name: figures[f"npu-gains-{name}"] for name in SEVEN}, figures["npu-vela"]
    sources = ("planes", "exits", "depthwise", "fusion", "overlap")
    best = min(found["unet"]["parallel"], key=lambda shape: sum(found[name]["parallel"][shape] for name in LARGE))
    ratios = {
        name: [*(own[s] / own["all"] for s in sources), own["parallel"][best] / own["all"]]
        for name, own in found.items()
    }
    rows = [[title(name), *(f"{ratio:.2f}" for ratio in own)] for name, own in ratios.items()]
    rows.append(["Geometric mean", *(f"{geometric_mean(column):.2f}" for column in zip(*ratios.values(), strict=True))])
    headers = ["Network", "Empty planes", "Exact exits", "Depthwise", "Fusion", "Overlap", f"`parallel` {best}"]
    fast = [
        [
            title(name),
            thousands(theirs[name]["in_sram"]),
            thousands(own["fast"]),
            f"{theirs[name]['in_sram'] / own['fast']:.2f}",
        ]
        for name, own in found.items()
    ]
    return {
        "table": Table(headers, rows),
        "fast": Table(["Network", "Ethos-U85, all in SRAM", "dexgen, fast memory", "Times fewer"], fast),
        "over_parallel": sum(found[n]["parallel"][best] for n in LARGE) / sum(found[n]["all"] for n in LARGE),
        "worst": max(own["all"] / min(own["parallel"].values()) for own in found.values()),
    }
