"""`power`: the energy of a design's gates on a user's operands, or on a whole network."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dexgen.errors import BadInput
from dexgen.files import StrPath, check_writable, output_file
from dexgen.flows.asic.gates.kernel import COPIES
from dexgen.flows.asic.gates.netlist import read_netlist
from dexgen.flows.asic.gates.simulator import GateSimulator
from dexgen.flows.asic.power.energy import Meter
from dexgen.flows.asic.power.saif import saif_text
from dexgen.flows.asic.power.survey import Measured, Survey
from dexgen.flows.asic.synthesis import netlist_of
from dexgen.flows.operands import Operands, load_job
from dexgen.generated import open_generated
from dexgen.options import whole_number
from dexgen.verify.backends import check_thresholds
from dexgen.verify.engines import model_of

if TYPE_CHECKING:
    from dexgen.flows.network.network import Network
    from dexgen.flows.network.plan import Plan
    from dexgen.flows.network.samples import Inputs

log = logging.getLogger(__name__)

SECTION = "power"
MAX_SAMPLES = 65_536
WHOLE_OPERAND_CLOCKS = 20_000
WHOLE_LAYER_CLOCKS = 1_000
"""Work that takes no longer than this is played whole."""


@dataclass(frozen=True)
class Power:
    """What `power` measured, in all and for each layer."""

    total: Measured
    layers: Mapping[str, Measured]
    top: str
    period_ns: float
    wire_load: bool

    @property
    def energy_j(self) -> float:
        return self.total.energy.energy_j

    def as_dict(self) -> dict[str, Any]:
        total, energy = self.total, self.total.energy
        seconds = total.clocks * self.period_ns * 1e-9
        modules = [
            {"name": name, **share.as_dict(), "cells": {kind: e.energy_j for kind, e in share.by("kind").items()}}
            for name, share in energy.by("module").items()
        ]
        layers = [
            {"name": name, **layer.as_dict(), "modules": {m: e.energy_j for m, e in layer.energy.by("module").items()}}
            for name, layer in self.layers.items()
        ]
        return {
            **total.as_dict(),
            "top": self.top,
            "period_ns": self.period_ns,
            "seconds": seconds,
            "power_w": energy.energy_j / seconds,
            "fj_per_mac": 1e15 * energy.energy_j / total.macs,
            "tops_per_w": 2e-12 * total.macs / energy.energy_j,
            "coverage": 1.0,  # The simulator counts the very nets that the tables are applied to.
            "wire_load": self.wire_load,
            "modules": modules,
            "layers": layers,
        }


def power(
    folder: StrPath,
    operands: Operands | None = None,
    *,
    mode: str = "linear",
    skip: int | None = None,
    prune: int | None = None,
    model: StrPath | Network | None = None,
    inputs: Inputs | None = None,
    plan: Plan | StrPath | None = None,
    sign: Iterable[str] = (),
    samples: int = COPIES,
    whole: bool = False,
    seed: int = 0,
    wire_load: bool = False,
    saif: StrPath | None = None,
) -> Power:
    """Measure `operands` under `mode`, `skip` and `prune`; or `model` on `inputs` under `plan` and `sign`.

    Long work is sampled, `samples` times a layer, unless `whole`. Whatever is played is checked against
    the reference. `saif` gets the activity. The report is also kept in `folder/power`.
    """
    generated, sign = open_generated(folder), tuple(sign)
    if (operands is None) == (model is None) or (model is None) != (inputs is None):
        raise BadInput("power takes either operands, or a model and its input")
    if model is None and (plan is not None or sign):
        raise BadInput("plan and sign go with a model: operands take mode, skip and prune")
    if operands is None and (mode, skip, prune) != ("linear", None, None):
        raise BadInput("mode, skip and prune go with operands: a model takes a plan")
    samples = COPIES * math.ceil(whole_number("samples", samples, 1, MAX_SAMPLES) / COPIES)
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    if saif is not None:
        check_writable(saif)
    job = None if operands is None else load_job(operands, mode, skip, prune)
    if job:
        check_thresholds(model_of(generated.design), job.thresholds)

    whole_clocks = math.inf if whole else WHOLE_OPERAND_CLOCKS if job else WHOLE_LAYER_CLOCKS
    files = netlist_of(generated)
    netlist = read_netlist(files.json, files.top, files.liberty)
    log.info("Looking up the energy of %s cells", f"{netlist.size:,}")
    meter = Meter(netlist, files.period_ns, wire_load=wire_load)
    survey = Survey(generated.design, GateSimulator(netlist, seed), meter, samples, whole_clocks, seed)
    if job:
        survey.run(job)
        survey.assign("the operands", job)
    elif model is not None and inputs is not None:
        from dexgen.flows.network.inference import infer

        infer(
            model,
            inputs,
            survey,
            plan=plan,
            sign=sign,
            sink=lambda _: None,
            visit=lambda layer, job, _: survey.assign(layer.name, job),
        )
    layers, activity = survey.finish()
    if not layers:
        raise BadInput("no layer of the model runs on the engine")

    total = survey.nothing()
    for layer in layers.values():
        total.add(layer)
    result = Power(total, {} if job else layers, files.top, files.period_ns, wire_load)
    if saif is not None:
        with output_file(saif) as scratch, scratch.open("w") as file:
            file.writelines(saif_text(netlist, activity, files.period_ns))
    generated.save_result(SECTION, result.as_dict(), {})
    return result
