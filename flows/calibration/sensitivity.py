"""Thresholds per layer: what each saves, how far it makes the outputs diverge, and the best order to take them in.

Trying every threshold of every layer on the whole network would take thousands of runs. Instead:

1. Each layer's thresholds are tried on that layer alone, on a few of its windows. That gives the effort
   and the squared error in the layer's own output.
2. One probe for each layer and policy is carried through the rest of the network, which gives the layer's
   sensitivity: the divergence of the outputs for each unit of that error.
3. Divergences are taken to add up. Layers then move along the convex hulls of their effort against divergence,
   the step that costs least for what it saves first.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from dexgen.compiler.operators.layer import Layer
from dexgen.flows.calibration.divergence import divergence_terms, divergences, thinned
from dexgen.flows.calibration.layer_samples import OFF, LayerSample, Pair
from dexgen.flows.calibration.metrics import Floats
from dexgen.flows.calibration.search import Candidate
from dexgen.flows.calibration.trials import Evaluator, Experiment, Reference, Settings, fan_out
from dexgen.flows.network.metering.jobs import exactly
from dexgen.flows.network.plan import Setting

Probes = Mapping[str, Mapping[int, Setting]]
"""By layer, and by the policy's place in a pair."""

_LEVELS = 10  # of each policy, at most
# Squared errors, as a share of the variance of the layer's output:
_SLIGHT = 2e-5
_PROBE = 0.02  # well above rounding, and small enough for the rest of the network to respond linearly
_LARGEST = 0.5
_TEMPERATURE = 2.0  # At 1, the few samples that are in doubt would set every sensitivity.
_WORTH_ALIGNING = 0.99  # of the plain layer's effort; the engines' effort does not count wider operands


@dataclass(frozen=True)
class Profile:
    """One layer alone: for each pair its setting, its effort over all the examples, and its error."""

    settings: Mapping[Pair, Setting]
    effort: Mapping[Pair, float]
    error: Mapping[Pair, float]

    def probes(self) -> dict[int, Pair]:
        """For each policy by its place in a pair, the pair that uses it alone with an error nearest `_PROBE`."""
        chosen = {}
        for policy in (0, 1):
            if alone := [pair for pair, error in self.error.items() if pair[1 - policy] is None and error > 0]:
                chosen[policy] = min(alone, key=lambda pair: abs(math.log(self.error[pair] / _PROBE)))
        return chosen

    def divergence(self, pair: Pair, sensitivity: Mapping[int, float]) -> float:
        """Skip's share of a pair's error is what it causes alone; the rest is prune's."""
        by_skip = min(self.error[pair[0], None], self.error[pair])
        spare = max(sensitivity.values(), default=0.0)
        return sensitivity.get(0, spare) * by_skip + sensitivity.get(1, spare) * (self.error[pair] - by_skip)


def _profile(variants: Sequence[LayerSample]) -> Profile:
    """A layer under each pair worth trying: plain, or aligned if that is among `variants` and takes less effort."""
    sample, measure = variants[0], variants[0].measurer()
    for aligned in (variant for variant in variants[1:] if variant.full_cycles() <= variants[0].full_cycles()):
        if (own := aligned.measurer())(OFF)[0] < _WORTH_ALIGNING * measure(OFF)[0]:
            sample, measure = aligned, own
    measured = {OFF: measure(OFF)}

    def useful(policy: str) -> list[int | None]:
        # A head that decides by sign leaves at its first digit already, and any error there turns a label.
        usable = sample.takes_exits and sample.layer.mode != "sign"
        found: list[tuple[int, float]] = []
        for level in sample.experiment.levels(policy, every=True) if usable else ():
            effort, error = measure((level, None) if policy == "skip" else (None, level))
            if error >= _LARGEST:
                break
            if effort < measured[OFF][0] and (not found or error != found[-1][1]):
                found.append((level, error))
        first_felt = next((index for index, (_, error) in enumerate(found) if error > _SLIGHT), len(found))
        start = max(0, min(first_felt - 1, len(found) - _LEVELS))
        return [None, *(level for level, _ in found[start : start + _LEVELS])]

    measured |= {pair: measure(pair) for pair in itertools.product(useful("skip"), useful("prune"))}
    kept = {pair: found for pair, found in measured.items() if pair == OFF or found[1] < _LARGEST}
    return Profile(
        {pair: sample.setting(pair) for pair in kept},
        {pair: effort for pair, (effort, _) in kept.items()},
        {pair: error for pair, (_, error) in kept.items()},
    )


def _probe(
    experiment: Experiment, lossless: Settings, probes: Probes, references: Sequence[Reference]
) -> dict[tuple[str, int], list[Floats]]:
    """For each probe, each example's divergence terms. The steps before a probe's layer run once for all."""
    metric, temperature = experiment.metric, _TEMPERATURE * references[0].temperature
    network, terms = experiment.set_up(experiment.on_logits, lossless), {}
    prefix = [dict(reference.example.feed) for reference in references]
    for index, step in enumerate(network.steps):
        name = step.name if isinstance(step, Layer) else ""
        for policy, setting in probes.get(name, {}).items():
            branch, only = [dict(sample) for sample in prefix], {name: setting}
            experiment.set_up(experiment.on_logits, only).advance(branch, experiment.meter(only), index, index + 1)
            network.advance(branch, exactly, index + 1)
            terms[name, policy] = [
                divergence_terms(metric, reference.logits, thinned(metric, sample[metric.output]), temperature)
                for reference, sample in zip(references, branch, strict=True)
            ]
        network.advance(prefix, exactly, index, index + 1)
    return terms


def _hull(profile: Profile, sensitivity: Mapping[int, float]) -> Iterator[tuple[float, float, Pair]]:
    """The layer's worthwhile pairs from mild to bold, each after its slope and the divergence that it adds."""
    divergence = {pair: profile.divergence(pair, sensitivity) for pair in profile.effort}
    here, effort, steepest = OFF, profile.effort, 0.0
    while added := {p: max(divergence[p] - divergence[here], 0.0) for p in effort if effort[p] < effort[here]}:
        slopes = {pair: own / (effort[here] - effort[pair]) for pair, own in added.items()}
        here = min(slopes, key=lambda pair: (slopes[pair], effort[pair]))
        steepest = max(steepest, slopes[here])
        yield steepest, added[here], here


def per_layer_plans(evaluator: Evaluator, samples: Sequence[Mapping[str, LayerSample]]) -> list[Candidate]:
    """Plans from a lossless one to the boldest. Each differs from the one before in one layer.

    `samples` has the plain layers, and then the aligned ones if they may be used. The probes run on all of
    `evaluator`'s examples.
    """
    experiment, executor = evaluator.experiment, evaluator.executor
    variants = [[form[name] for form in samples] for name in samples[0]]
    profiles = dict(zip(samples[0], fan_out(executor, _profile, variants), strict=True))
    lossless: Settings = {name: profile.settings[OFF] for name, profile in profiles.items()}
    pairs = {name: profile.probes() for name, profile in profiles.items()}
    probes = {n: {p: profiles[n].settings[pair] for p, pair in pairs[n].items()} for n in pairs}
    task = partial(_probe, experiment, lossless, probes)
    parts, moves = list(fan_out(executor, task, experiment.batches(evaluator.references))), []
    for name, profile in profiles.items():
        sensitivity = {
            policy: float(divergences(t for part in parts for t in part[name, policy]).mean()) / profile.error[pair]
            for policy, pair in pairs[name].items()
        }
        moves += [(slope, added, name, pair) for slope, added, pair in _hull(profile, sensitivity)]
    plans = [Candidate(lossless, 0.0)]
    for _, added, name, pair in sorted(moves, key=lambda move: move[0]):
        plans.append(
            Candidate({**plans[-1].settings, name: profiles[name].settings[pair]}, plans[-1].divergence + added)
        )
    return plans
