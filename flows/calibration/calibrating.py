"""Choosing thresholds under an accuracy budget."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from dexgen.compiler.operators.layer import Layer
from dexgen.design import Design
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows.calibration.budget import Budget
from dexgen.flows.calibration.dataset import Data, Example, split_examples, spread
from dexgen.flows.calibration.layer_samples import OFF, LayerSample, Pair, sample_layers
from dexgen.flows.calibration.metrics import choose_metric
from dexgen.flows.calibration.search import Candidate, pareto_front, search
from dexgen.flows.calibration.sensitivity import per_layer_plans
from dexgen.flows.calibration.trials import Evaluator, Experiment, Settings, Trial, describe
from dexgen.flows.network.metering.jobs import exactly
from dexgen.flows.network.network import Network, load_network
from dexgen.flows.network.plan import Plan
from dexgen.flows.network.runners import own_runner
from dexgen.npu.shape import Memory
from dexgen.options import Choice
from dexgen.support.files import StrPath
from dexgen.verify.job import Job

log = logging.getLogger(__name__)

# A sample's work is its MACs and this much for each transaction, which is about what they cost to simulate.
_TRANSACTION_WORK = 400
_SEARCH_WORK = 80 * 10**9  # 25 U-Net patches
_SEARCH_SAMPLES = 1000
_SCREENING_SHARE = 4  # The pairs are many, so they are screened on one in so many of the samples to explore on.
_TRIALS, _CHEAP_TRIALS = 3, 8  # Of one search: if all the samples are more work than `_SEARCH_WORK`, and if not.
# Samples go through together until a job has this much work, which hides the cost of the call.
_JOB_WORK = 10**8
_BATCH_WORK = 50 * 10**9
_BATCH_SAMPLES = 250
_TIMED_SAMPLES = 4
OBJECTIVES = ("clocks", "energy")


def calibrate(
    model: StrPath | Network,
    data: Data,
    design: Design,
    *,
    budget: float = 2.0,
    metric: str | None = None,
    judged_output: str | None = None,
    sign: Iterable[str] = (),
    float_model: StrPath | Network | None = None,
    test: Data | None = None,
    holdout: float = 0.25,
    samples: int | None = None,
    uniform: bool = False,
    align: bool = True,
    objective: str | None = None,
    memory: Memory | None = None,
    executor: Executor | None = None,
) -> Plan:
    """The plan of least effort whose estimated loss is at most `budget` points in every score.

    `budget.Budget` has the rule. First comes the paper's search, one skip and one prune for all layers, and then
    thresholds per layer. Both explore by the divergence from the exact outputs, and confirm on all the data.

        plan = calibrate("int8.onnx", "digits.npz", Design("stream"), budget=1)
        low, high = plan.record["held_out"]["plans"]["per_layer"]["interval"]

    Args:
        model: An INT8 ONNX or TFLite file, or what `load_network` gave.
        data: Inputs, and perhaps labels in `y`: arrays, or a `.npy` or `.npz` file.
        design: The hardware that the plan is for.
        budget: The points that any score may lose.
        metric: "dice", "top1", "agreement" or "cosine". By default it follows from the labels and the output.
        judged_output: The output that is scored. By default the first.
        sign: The outputs that become 0/1 labels.
        float_model: The loss is counted from this, or else from the exact INT8 model.
        test: Data that the search never sees, on which the plan is also scored.
        holdout: Without `test`, this last share of `data` takes its place.
        samples: How many of the data the search explores on.
        uniform: Stop at one pair of thresholds for all layers.
        align: Align a layer's operands wherever that saves effort.
        objective: An NPU's effort: "clocks" by default, or "energy".
        memory: An NPU's external memory.
        executor: Spreads the runs over processes.

    Returns:
        The plan. Its `record` has every trial, and the losses with their 95 % intervals.

    Raises:
        BadInput: The data or an option does not suit the model.
        CheckFailed: INT8 alone is over the budget.
    """
    if not 0 <= budget <= 100:
        raise BadInput(f"the budget must be from 0 to 100 points, not {budget}")
    if samples is not None and samples < 1:
        raise BadInput(f"samples must be at least 1, not {samples}")
    if (objective, memory) != (None, None) and not design.is_npu:
        raise BadInput("the objective and the external memory are settings of an NPU: add `--shell npu`")
    objective = Choice("objective", "", OBJECTIVES, "").read(objective or OBJECTIVES[0])
    network = load_network(model, sign)
    if run := own_runner(design, "calibrate"):
        judging = {"metric": metric, "judged_output": judged_output, "float_model": float_model}
        own: Plan = run(network, design, *split_examples(network, data, test, holdout), budget, samples, **judging)
        return own
    network.require_quantized()
    if not network.layers:
        raise BadInput(f"{network.name} has no layer that the engine can run, so there is nothing to calibrate")
    examples, unseen = split_examples(network, data, test, holdout)
    experiment, work = _experiment(network, design, examples[0], metric, judged_output, float_model)
    kind: type[LayerSample] = LayerSample
    if design.is_npu:
        from dexgen.flows.calibration.npu import NpuExperiment, NpuLayerSample
        from dexgen.flows.calibration.npu_costs import costs_of

        timed = [examples[index].feed for index in spread(len(examples), _TIMED_SAMPLES)]
        experiment = NpuExperiment(**vars(experiment), costs=costs_of(network, design, memory, timed, objective))
        kind, align = NpuLayerSample, False
    chosen_few = spread(len(examples), samples or min(-(-_SEARCH_WORK // work), _SEARCH_SAMPLES))
    log.info(
        f"Scoring {experiment.metric.output!r} by {experiment.metric.name}:"
        f" {len(examples)} samples, {len(chosen_few)} of them to explore; {len(unseen)} held out"
    )
    whole = Evaluator.of(experiment, examples, executor)
    held_out = Evaluator.of(experiment, unseen, executor) if unseen else None  # now, so that bad labels fail early
    chosen = {"exact": whole({})}
    if (int8_loss := chosen["exact"].loss.points) > budget:
        raise CheckFailed(f"INT8 alone loses {int8_loss:.2f} points, which is over the budget of {budget}")
    rule, few = Budget.of(budget, whole.baseline, int8_loss), whole.subset(chosen_few)
    trials = _TRIALS if work * len(examples) > _SEARCH_WORK else _CHEAP_TRIALS

    def forms(aligned: bool) -> dict[str, LayerSample]:
        return sample_layers(experiment, [examples[index] for index in chosen_few], aligned, executor, kind)

    plain, screen = forms(False), whole if few is whole and trials > _TRIALS else whole.subset(_screened(chosen_few))
    log.info(f"One pair for all layers, on {len(screen)} samples")
    grid = {pair: screen({name: layer.setting(pair) for name, layer in plain.items()}) for pair in _pairs(experiment)}
    confirmed = (
        grid.values() if screen is whole else _confirm(pareto_front(grid.values()), whole, rule, rule.allowance, trials)
    )
    chosen["uniform"] = _cheapest([chosen["exact"], *confirmed], rule)
    path: list[Trial] = []
    if not uniform:
        log.info(f"Each layer's sensitivity, on {len(few)} samples")
        candidates = per_layer_plans(few, [plain, forms(True)] if align else [plain])
        allowance = max(rule.allowance, 1e-9)
        start = search(candidates, lambda settings: few(settings).loss.divergence / allowance, allowance, trials)
        path = _confirm(candidates, whole, rule, start, trials + 1)
        chosen["per_layer"] = _cheapest([chosen["uniform"], *path], rule)

    record = {
        "design": design.as_dict(),
        **({"objective": objective} if design.is_npu else {}),
        "metric": experiment.metric.name,
        "judged_output": experiment.metric.output,
        "baseline": "float" if float_model else "exact",
        **rule.as_dict(),
        "calibration": _results(whole, chosen, rule),
        "held_out": held_out and _results(held_out, chosen, None),
        "uniform_pair": next((pair for pair, t in grid.items() if t.settings == chosen["uniform"].settings), OFF),
        "pair_samples": len(screen),
        "pairs": [{"skip": skip, "prune": prune, **_point(trial, rule)} for (skip, prune), trial in grid.items()],
        "ladder": [_point(trial, rule) for trial in sorted(path, key=_rank, reverse=True)],
    }
    return replace(Plan.of(network, design, list(chosen.values())[-1].settings), record=record, design=design)


def _experiment(
    network: Network,
    design: Design,
    example: Example,
    metric: str | None,
    output: str | None,
    float_model: StrPath | Network | None,
) -> tuple[Experiment, int]:
    """The experiment that suits one example, and the work of running it."""
    output = output or (network.sign or network.outputs)[0]
    if output not in network.outputs:
        raise BadInput(f"the model has no output {output!r}: its outputs are {', '.join(network.outputs)}")
    sample, works = dict(example.feed), []

    def solve(layer: Layer, group: int, job: Job) -> Any:
        works.append(math.prod(job.shape) * (job.fan_in + _TRANSACTION_WORK))
        return exactly(layer, group, job)

    network.advance([sample], solve)
    scored = choose_metric(network, metric, output, sample[output], example.label)
    reference = load_network(float_model) if float_model else None
    work = max(1, sum(works))
    batch = max(1, min(_JOB_WORK * len(works) // work, _BATCH_WORK // work, _BATCH_SAMPLES))
    return Experiment(network, network.with_sign(()), design, scored, reference, batch), work


def _pairs(experiment: Experiment) -> Iterable[Pair]:
    skips, prunes = ([None, *experiment.levels(policy)] for policy in ("skip", "prune"))
    return itertools.product(skips, prunes)


def _screened(indices: Sequence[int]) -> list[int]:
    return [indices[place] for place in spread(len(indices), -(-len(indices) // _SCREENING_SHARE))]


def _confirm(candidates: Sequence[Candidate], whole: Evaluator, rule: Budget, start: float, most: int) -> list[Trial]:
    """The trials of a search on all the samples."""
    trials = []

    def used(settings: Settings) -> float:
        trials.append(trial := whole(settings))
        loss, effort = trial.loss, 100 * trial.tally.effort / max(whole({}).tally.effort, 1)
        log.info(
            f"On all the samples, {effort:.1f} % of the exact effort: loss {loss.points:.2f} ({loss.low:.2f} to"
            f" {loss.high:.2f}), divergence {loss.divergence:.2f}, {'within' if rule.admits(loss) else 'over'} budget"
        )
        return rule.used(loss)

    search(candidates, used, start, most)
    return trials


def _cheapest(trials: Iterable[Trial], rule: Budget) -> Trial:
    return min((trial for trial in trials if rule.admits(trial.loss)), key=_rank)


def _rank(trial: Trial) -> tuple[float, float]:
    return trial.tally.effort, trial.loss.divergence


def _point(trial: Trial, rule: Budget) -> dict[str, float]:
    loss, tally = trial.loss, trial.tally
    return {
        "loss": loss.points,
        "divergence": loss.divergence,
        "saved_percent": tally.saved_percent(),
        "effort": tally.effort,
        "admitted": bool(rule.admits(loss)),
    }


def _results(evaluator: Evaluator, chosen: Mapping[str, Trial], rule: Budget | None) -> dict[str, Any]:
    """The chosen plans on `evaluator`'s samples; with a `rule`, each with the estimate that it bound."""
    trials, baseline = {name: evaluator(trial.settings) for name, trial in chosen.items()}, evaluator.baseline
    plans = {n: t.as_dict() | ({"estimate": rule.estimate(t.loss)} if rule else {}) for n, t in trials.items()}
    about = {"samples": len(evaluator), "interval_over": baseline.interval_over}
    return {**about, "baseline": describe(baseline.scores), "plans": plans}
