"""`project`: a whole system's latency, area and energy for one sample. Every figure is modelled."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.system.model import LARGEST, MIB, Constants, Workload, evaluate, load_constants
from dexgen.flows.system.paper import OUTPUTS, is_papers_unet, paper_workload
from dexgen.support.disk import scratch_dir
from dexgen.support.files import StrPath
from dexgen.support.values import real_number

if TYPE_CHECKING:
    from dexgen.compiler.samples import Inputs
    from dexgen.flows.network.network import Network
    from dexgen.flows.network.plan import Plan

log = logging.getLogger(__name__)


def project(
    model: StrPath | Network | None = None,
    inputs: Inputs | StrPath | None = None,
    design: Design | None = None,
    *,
    plan: Plan | StrPath | None = None,
    sign: Iterable[str] = (),
    constants: StrPath | None = None,
    engine_area_mm2: float | None = None,
    engine_energy_mj: float | None = None,
) -> dict[str, Any]:
    """Project a whole system's latency, area and energy, averaged over `inputs`.

    Args:
        model: An INT8 ONNX or TFLite file, or what `load_network` gave.
        inputs: Samples along the first axis: arrays, or a `.npy` or `.npz` file.
        design: An NPU, or an engine, which is put in the AXI shell.
        plan: Thresholds from `calibrate`, or their file. Without one, every exit is exact.
        sign: The outputs that become 0/1 labels.
        constants: A TOML file of figures that replace the defaults.
        engine_area_mm2: The engine's area, or that of all an NPU's logic.
        engine_energy_mj: Its energy for a sample. Unless both are given, they come from `synth` and `power`.

    Returns:
        The report. `paper` has the DEX paper's rows, if there is no model or it has the shape of the paper's U-Net.

    Raises:
        BadInput: The model, the inputs or the constants cannot be used.
    """
    chosen, sign = load_constants(constants), tuple(sign)
    report: dict[str, Any] = {"basis": "modelled", "constants": vars(chosen)}
    if model is None:
        if inputs is not None or design not in (None, Design()) or plan or sign or engine_area_mm2 or engine_energy_mj:
            raise BadInput("without a model, project gives only the paper's rows: name the model to project")
        return report | _paper_rows(chosen)
    if inputs is None:
        raise BadInput("clocks and energy depend on the data: give the model's input with --input")
    if (engine_area_mm2 is None) != (engine_energy_mj is None):
        raise BadInput("give both the engine's area and its energy, or neither")
    engine = None
    if engine_area_mm2 is not None:
        engine = {"leakage_mw": 0.0, "timing_met": True}
        engine["area_mm2"] = real_number("the engine's area", engine_area_mm2, 0, LARGEST)
        engine["energy_mj"] = real_number("the engine's energy", engine_energy_mj, 0, LARGEST)
    if design and design.is_npu:
        from dexgen.flows.system.npu import project_npu

        projected, is_unet = project_npu(model, inputs, design, plan, sign, chosen, engine)
        return projected | report | (_paper_rows(chosen) if is_unet else {})
    design = (design or Design()).replace(shell="axi")
    return {**_project(model, inputs, design, plan, sign, chosen, engine), **report}


def _paper_rows(constants: Constants) -> dict[str, Any]:
    return {"paper": [evaluate(paper_workload(outputs), constants) for outputs in OUTPUTS]}


def _project(
    model: StrPath | Network,
    inputs: Inputs | StrPath,
    design: Design,
    plan: Plan | StrPath | None,
    sign: tuple[str, ...],
    constants: Constants,
    engine: dict[str, Any] | None,
) -> dict[str, Any]:
    from dexgen.compiler.static import make_static
    from dexgen.flows.network.inference import infer
    from dexgen.flows.network.network import load_network
    from dexgen.flows.network.tensor_files import read_inputs
    from dexgen.flows.system.traffic import Traffic, shell_memory_bytes, tensor_traffic
    from dexgen.verify.shell.backend import ShellBackend

    network, traffic = load_network(model), Traffic()
    inputs = read_inputs(inputs)
    backend = ShellBackend(design, watch=traffic.count)
    log.info("Scheduling the network on %s", design)
    run = infer(network, inputs, backend, plan=plan, sign=sign, sink=lambda outputs: None)
    if not run.layers:
        raise BadInput("no layer of the model runs on the engine")
    engine = engine or _measure(design.core, constants, run.samples, model=network, inputs=inputs, plan=plan, sign=sign)

    static = make_static(network.graph, {name: x.shape for name, x in network.samples(inputs)[0].items()})
    tensors = tensor_traffic(static)
    reads, writes = ({name: n / run.samples for name, n in each.items()} for each in (traffic.reads, traffic.writes))
    parts: dict[str, dict[str, float]] = {
        "sram_mib": {
            "tensors": static.peak_bytes,
            "weights": traffic.largest_weights,
            "shell": shell_memory_bytes(backend.shape),
        },
        "read_mib": {**reads, "between_layers": tensors.between_layers_reads},
        "write_mib": {**writes, "between_layers": tensors.between_layers_writes},
        "external_mib": {"weights": writes["weights"], "inputs_and_outputs": tensors.inputs_and_outputs},
    }
    memory = {name: {purpose: n / MIB for purpose, n in own.items()} for name, own in parts.items()}
    work = Workload(
        design.outputs,
        run.total.clocks / run.samples,
        run.total.transactions / run.samples,
        traffic.divergence,
        engine["area_mm2"],
        engine["energy_mj"],
        engine["leakage_mw"] * design.outputs,
        **{name: sum(own.values()) for name, own in memory.items()},
    )
    about = {"design": design.as_dict(), "samples": run.samples, "timing_met": engine["timing_met"]}
    if is_papers_unet(run.total.macs / run.samples, work.transactions):
        about |= _paper_rows(constants)
    return {**evaluate(work, constants), "memory": memory, **about}


def _measure(core: Design, constants: Constants, samples: int, **work: Any) -> dict[str, Any]:
    """One engine's area, its switching energy for a sample, and its leakage."""
    from dexgen.flows.asic.power.measurement import power
    from dexgen.flows.asic.synthesis import synth
    from dexgen.flows.generation import generate

    with scratch_dir() as folder:
        generate(core, folder)
        synthesised = synth(folder, 1e3 / constants.clock_mhz)
        measured = power(folder, **work).as_dict()
    return {
        "area_mm2": synthesised["area_um2"] / 1e6,
        "energy_mj": 1e3 * measured["dynamic_j"] / samples,
        "leakage_mw": 1e3 * measured["leakage_j"] / measured["seconds"],
        "timing_met": synthesised["timing_met"],
    }
