"""One run of a network, scored: its cycles, and its accuracy beside the exact model's."""

from __future__ import annotations

from typing import Any

import numpy as np

from dexgen.compiler.samples import Inputs, Tensors
from dexgen.design import Design
from dexgen.flows.calibration.dataset import Example, read_examples
from dexgen.flows.calibration.metrics import Floats, Metric, choose_metric
from dexgen.flows.calibration.trials import mean_scores
from dexgen.flows.network.inference import infer
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import Plan
from dexgen.flows.npu.inference import infer_on_npu
from dexgen.npu.options import refuse_memory
from dexgen.npu.shape import Memory


def metric_for(network: Network, example: Example) -> Metric:
    """What scores the first output: against labels if `example` has one, or else against the exact model."""
    name, sample = (network.sign or network.outputs)[0], network.exact_outputs(example.feed)
    metric = choose_metric(network, None, name, sample[name], example.label)
    metric.target_of(example.label, sample[name])
    return metric


def score(
    network: Network,
    data: Inputs,
    design: Design,
    plan: Plan | None = None,
    batch: int = 1,
    memory: Memory | None = None,
) -> dict[str, Any]:
    """`infer`'s report, with `accuracy` and `exact_accuracy` in points, and the most that any score lost.

    `memory` is an NPU's external memory.
    """
    network = load_network(network, plan.sign if plan else ())
    examples = read_examples(network, data)
    metric, waiting = metric_for(network, examples[0]), iter(examples)
    ours, exact = list[Floats](), list[Floats]()

    def count(outputs: Tensors) -> None:
        rows = np.atleast_1d(outputs[metric.output])
        while len(rows):  # An engine's own runner may hand over several samples at once.
            example = next(waiting)
            baseline = np.atleast_1d(network.exact_outputs(example.feed)[metric.output])
            target = metric.target_of(example.label, baseline)
            exact.append(metric.counts(baseline, target))
            ours.append(metric.counts(rows[: len(baseline)], target))
            rows = rows[len(baseline) :]

    if design.is_npu:
        run = infer_on_npu(network, data, design, memory=memory, plan=plan, sink=count).as_dict()
    else:
        refuse_memory(memory)
        run = infer(network, data, design, plan=plan, batch=batch, sink=count).as_dict()
    cases = [example.case for example in examples]
    scores, baseline = (mean_scores(metric.case_scores(np.array(counts), cases)) for counts in (ours, exact))
    return {
        **run,
        "metric": metric.name,
        "accuracy": float(scores.mean()),
        "exact_accuracy": float(baseline.mean()),
        "accuracy_loss": float((baseline - scores).max()),
    }
