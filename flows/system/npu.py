"""The system model of an NPU, whose own clocks and logic stand for the paper's flat terms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from dexgen.compiler.samples import Inputs
from dexgen.design import Design
from dexgen.flows.asic.power.measurement import power
from dexgen.flows.asic.synthesis import synth
from dexgen.flows.generation import generate
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import Plan
from dexgen.flows.network.tensor_files import read_inputs
from dexgen.flows.npu.inference import infer_on_npu
from dexgen.flows.system.model import MIB, Constants, Workload, evaluate
from dexgen.flows.system.paper import is_papers_unet
from dexgen.generated import open_generated
from dexgen.npu.options import checked_memory
from dexgen.npu.shape import Memory
from dexgen.support.disk import scratch_dir
from dexgen.support.files import StrPath


def memory_of(constants: Constants) -> Memory:
    """External memory with the constants' bandwidth. Raises `BadInput` if that is out of an NPU's range."""
    return checked_memory(
        Memory(1e3 * constants.external_gb_per_s / constants.clock_mhz, round(constants.external_latency_clocks))
    )


def evaluate_npu(work: Workload, constants: Constants) -> dict[str, Any]:
    """As `evaluate`, without the terms for the host, the control and the time of transfers."""
    flat = {"fixed_latency_ms": 0, "control_mm2": 0, "control_pj_per_transaction": 0, "external_gb_per_s": math.inf}
    report = evaluate(work, replace(constants, **flat))
    report["terms"] = {
        "latency_ms": {"npu": report["latency_ms"]},
        **{
            name: {
                "logic" if part == "engines" else part: n
                for part, n in report["terms"][name].items()
                if part != "control"
            }
            for name in ("area_mm2", "energy_mj")
        },
    }
    return report


def measured_workload(synthesised: Mapping[str, Any], measured: Mapping[str, Any]) -> Workload:
    """One sample's, from the reports of `synth` and `power` on an NPU."""
    samples = measured["inference"]["samples"]
    return Workload(
        outputs=1,
        clocks=measured["clocks"] / samples,
        transactions=0,
        divergence=1,
        engine_area_mm2=synthesised["area_um2"] / 1e6,
        engine_energy_mj=1e3 * measured["dynamic_j"] / samples,
        engine_leakage_mw=1e3 * measured["leakage_j"] / measured["seconds"],
        sram_mib=synthesised["memory_bits"] / 8 / MIB,
        read_mib=measured["sram_word_bytes_read"] / samples / MIB,
        write_mib=measured["sram_word_bytes_written"] / samples / MIB,
        external_mib=measured["external_bytes"] / samples / MIB,
    )


def project_npu(
    model: StrPath | Network,
    inputs: Inputs | StrPath,
    design: Design,
    plan: Plan | StrPath | None,
    sign: Iterable[str],
    constants: Constants,
    logic: Mapping[str, Any] | None,
) -> tuple[dict[str, Any], bool]:
    """The report, and whether the model is the paper's U-Net. `logic` has the user's own area and energy, if any."""
    network, inputs, memory = load_network(model, sign), read_inputs(inputs), memory_of(constants)
    run = infer_on_npu(network, inputs, design, memory=memory, plan=plan, sink=lambda outputs: None)
    with scratch_dir() as folder:
        generate(design, folder)
        if logic:
            generated, counts, met = open_generated(folder), run.total, True
            bits = sum(generated.instance_counts()[name] * own.bits for name, own in generated.memories.items())
            word = run.compiled.binary.npu.bank_bytes
            moved = (
                n / run.samples / MIB
                for n in (counts.bank_reads * word, counts.bank_writes * word, counts.external_bytes)
            )
            work = Workload(
                1, counts.clocks / run.samples, 0, 1, logic["area_mm2"], logic["energy_mj"], 0, bits / 8 / MIB, *moved
            )
        else:
            synthesised = synth(folder, 1e3 / constants.clock_mhz)
            measured = power(folder, model=network, inputs=inputs, plan=plan, memory=memory).as_dict()
            work, met = measured_workload(synthesised, measured), synthesised["timing_met"]
    about = {"design": design.as_dict(), "samples": run.samples, "timing_met": met, "external_memory": asdict(memory)}
    return evaluate_npu(work, constants) | about, is_papers_unet(run.macs / run.samples)
