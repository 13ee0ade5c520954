"""`power`: the energy of a design's gates on a user's operands, or on a whole network."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.asic.gates.netlist import FlatNetlist, read_design_netlist
from dexgen.flows.asic.gates.simulator import GateSimulator
from dexgen.flows.asic.power.energy import Meter
from dexgen.flows.asic.power.result import Power
from dexgen.flows.asic.power.saif import saif_text
from dexgen.flows.asic.power.survey import Survey
from dexgen.flows.asic.synthesis import Netlist, netlist_inputs, netlist_of
from dexgen.flows.operands import Operands, load_job
from dexgen.generated import open_generated
from dexgen.npu.options import refuse_memory
from dexgen.npu.shape import Memory
from dexgen.support.files import StrPath
from dexgen.support.outputs import claimed_inputs, claims, output_file
from dexgen.support.values import whole_number
from dexgen.verify.backends import check_thresholds
from dexgen.verify.engines import model_of
from dexgen.verify.job import Job, Result

if TYPE_CHECKING:
    from dexgen.compiler.operators.layer import Layer
    from dexgen.compiler.samples import Inputs
    from dexgen.flows.network.inference import Inference
    from dexgen.flows.network.network import Network
    from dexgen.flows.network.plan import Plan

log = logging.getLogger(__name__)

SECTION = "power"
MAX_SAMPLES = 65_536
WHOLE_OPERAND_CLOCKS = 20_000
WHOLE_LAYER_CLOCKS = 1_000
"""Work that takes no longer than this is played whole."""
Work = Callable[[FlatNetlist, Meter, Netlist, str], Power]
"""Measures on a netlist's gates, under a name for the workload. It is made before synthesis, to refuse bad input."""


@claims("operands", "model", "inputs", "plan", saif="activity")
def power(
    folder: StrPath,
    operands: Operands | None = None,
    *,
    mode: str = "linear",
    skip: int | None = None,
    prune: int | None = None,
    model: StrPath | Network | None = None,
    inputs: Inputs | StrPath | None = None,
    plan: Plan | StrPath | None = None,
    sign: Iterable[str] = (),
    batch: int = 1,
    samples: int = 512,
    whole: bool = False,
    seed: int = 0,
    wire_load: bool = False,
    saif: StrPath | None = None,
    platform: StrPath | None = None,
    memory: Memory | None = None,
) -> Power:
    """The energy that the gates take for `operands`, or for `model` on `inputs` as `infer` runs it.

    Whatever is played is checked against the reference. The report is also kept in `folder/power`.

    Args:
        folder: A design folder, from `generate`.
        operands: A `.npz` file, or a mapping, with `x`, `w` and perhaps `bias`. Not on an NPU.
        mode: "linear", "relu" or "sign".
        skip: The threshold of that policy, as a power of two. None turns it off.
        prune: Likewise.
        model: An INT8 ONNX or TFLite file, or what `load_network` gave.
        inputs: Samples along the first axis: arrays, or a `.npy` or `.npz` file.
        plan: Thresholds from `calibrate`, or their file. Without one, every exit is exact.
        sign: The outputs that become 0/1 labels.
        batch: As for `infer`.
        samples: Long work is sampled. Layers share this many, and each gets at least 64, or on an NPU 16.
        whole: Play all the work instead.
        seed: Of the sampling.
        wire_load: Add the library's estimate of the wires' capacitance.
        saif: A file that gets the switching activity.
        platform: As for `synth`, and by default the folder's last.
        memory: An NPU's external memory.

    Returns:
        The energy. An NPU's also has `logic_j`, `sram_j` and `external_j`, which add up to `energy_j`.

    Raises:
        BadInput: The work does not suit the design.
        CheckFailed: The gates give a wrong result.
    """
    generated, sign = open_generated(folder), tuple(sign)
    if (operands is None) == (model is None) or (model is None) != (inputs is None):
        raise BadInput("power takes either operands, or a model and its input")
    if model is None and (plan, sign, batch) != (None, (), 1):
        raise BadInput("plan, sign and batch go with a model: operands take mode, skip and prune")
    if operands is None and (mode, skip, prune) != ("linear", None, None):
        raise BadInput("mode, skip and prune go with operands: a model takes a plan")
    samples = whole_number("samples", samples, 1, MAX_SAMPLES)
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    generated.check_section(SECTION)
    if generated.design.has_axi_shell:
        raise BadInput("power cannot measure the AXI shell: generate the design without --shell")
    if not generated.design.is_npu:
        refuse_memory(memory)
    elif operands is not None:
        raise BadInput("operands are for a bare engine: an NPU takes a model and its input")
    elif batch != 1:
        raise BadInput("an NPU runs one whole sample at a time: leave out `--batch`")
    work: Work
    if operands is not None:
        job, engine = load_job(operands, mode, skip, prune), model_of(generated.design)
        check_thresholds(engine, job.thresholds)
        run = partial(_run_job, engine.scaled(job)[0])
        work = partial(_survey, generated.design, run, samples, math.inf if whole else WHOLE_OPERAND_CLOCKS, seed)
        levels = [f"{policy} {level}" for policy, level in (("skip", skip), ("prune", prune)) if level is not None]
        workload = ", ".join([_name(operands, "operands"), job.mode, *levels])
    else:
        assert model is not None and inputs is not None
        workload = f"{_name(model, 'a model')}, {'exact exits' if plan is None else _name(plan, 'a plan')}"
        if generated.design.is_npu:
            from dexgen.flows.npu.energy.measurement import measure
            from dexgen.flows.npu.energy.workload import Workload

            simulated = Workload(model, inputs, generated.design, plan, sign, memory, whole)
            work = partial(measure, generated, simulated, None if whole else samples, seed)
        else:
            layers = _network_work(model, inputs, plan, sign, batch)
            work = partial(_survey, generated.design, layers, samples, math.inf if whole else WHOLE_LAYER_CLOCKS, seed)

    files = netlist_of(generated, platform)
    given = {"operands": operands, "model": getattr(model, "graph", model), "input": inputs, "plan": plan}
    used = netlist_inputs(generated, files, **given, weights=claimed_inputs())
    netlist = read_design_netlist(generated, files.verilog, files.liberty, files.macros)
    log.info("Looking up the energy of %s cells", f"{netlist.size:,}")
    result = work(netlist, Meter(netlist, files.period_ns, wire_load=wire_load), files, workload)
    if saif is not None:
        with output_file(saif, "activity") as scratch, scratch.open("w") as file:
            file.writelines(saif_text(netlist, result.activity, files.period_ns))
    generated.save_result(SECTION, result.as_dict(), {}, used)
    return result


def _survey(
    design: Design,
    run: Callable[[Survey], Inference | None],
    samples: int,
    whole_clocks: float,
    seed: int,
    netlist: FlatNetlist,
    meter: Meter,
    files: Netlist,
    workload: str,
) -> Power:
    """Of a bare engine."""
    survey = Survey(design, GateSimulator(netlist, seed), meter, samples, whole_clocks, seed)
    inference = run(survey)
    layers, activity = survey.finish()
    if not layers:
        raise BadInput("no layer of the model runs on the engine")
    total = survey.nothing()
    for layer in layers.values():
        total.add(layer)
    named = layers if inference else {}
    return Power(total, named, activity, workload, inference, files.top, files.period_ns, meter.wire_load)


def _name(given: object, otherwise: str) -> str:
    return Path(given).name if isinstance(given, str | os.PathLike) else otherwise


def _run_job(job: Job, survey: Survey) -> None:
    survey.run(job)
    survey.assign("the operands", job)


def _network_work(
    model: StrPath | Network, inputs: Inputs | StrPath, plan: Plan | StrPath | None, sign: Iterable[str], batch: int
) -> Callable[[Survey], Inference]:
    """The files are read now, so that a bad one is refused before synthesis."""
    from dexgen.flows.network.inference import infer
    from dexgen.flows.network.network import load_network
    from dexgen.flows.network.plan import as_plan
    from dexgen.flows.network.tensor_files import read_inputs

    network = load_network(model, sign)
    tensors = read_inputs(inputs)
    network.samples(tensors)
    settings = as_plan(plan)

    def work(survey: Survey) -> Inference:
        def visit(layer: Layer, job: Job, result: Result) -> None:
            survey.assign(layer.name, job)

        return infer(network, tensors, survey, plan=settings, batch=batch, visit=visit, sink=lambda outputs: None)

    return work
