"""A network's cycles and accuracy on a design, kept in the design's folder for its report."""

from __future__ import annotations

from dexgen.compiler.samples import Inputs
from dexgen.flows.calibration.dataset import read_examples
from dexgen.flows.calibration.scoring import score
from dexgen.flows.network.network import Network
from dexgen.flows.network.plan import as_plan
from dexgen.generated import Generated
from dexgen.npu.shape import Memory
from dexgen.provenance import MadeFrom
from dexgen.support.files import StrPath

SECTION = "network"


def record_workload(
    generated: Generated,
    network: Network,
    data: Inputs,
    plan_file: StrPath | None,
    batch: int,
    workload: str,
    inputs: MadeFrom,
    memory: Memory | None = None,
) -> None:
    """`workload` is what the page calls these files. A plan's trials go along, for the trade-off that they show."""
    plan = as_plan(plan_file)
    scored = score(network, data, generated.design, plan, batch, memory)
    scored["labelled"] = read_examples(network, data)[0].label is not None
    if not scored["labelled"]:
        scored |= {"agreement": scored["accuracy"], "accuracy": None, "exact_accuracy": None}
    generated.save_result(SECTION, {**scored, "workload": workload, "calibration": plan and plan.record}, {}, inputs)
