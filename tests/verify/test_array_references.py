"""The references of `stream` and `parallel` against plain arithmetic."""

from dataclasses import replace

import numpy as np
import pytest

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.verify.backends import ModelBackend
from dexgen.verify.engines import model_of
from dexgen.verify.engines.array.limits import dropped_planes
from dexgen.verify.job import MODES, Exit, Job, Thresholds, activate
from dexgen.verify.passes import layer_cost
from dexgen.verify.stimulus import KINDS, spread

STREAM, PARALLEL = Design("stream"), Design("parallel")
both = pytest.mark.parametrize("design", [STREAM, PARALLEL], ids=str)


def layer(mode="relu", windows=200, filters=14, fan_in=288):
    """Operands like a trained layer's: small weights, and small activations of which half are zero."""
    rng = np.random.default_rng(0)
    x = np.maximum(rng.laplace(0, 12, (windows, fan_in)), 0).clip(0, 127).astype(np.int8)
    w = rng.laplace(0, 9, (filters, fan_in)).clip(-127, 127).astype(np.int8)
    return Job(x, w, rng.integers(-3000, 3000, filters), mode)


def plane_by_plane(job, t, k, top):
    """One output as docs/stream.md tells it, in Python integers: value, planes taken and exit."""
    x, w, bias = job.x[t].tolist(), job.w[k].tolist(), int(job.bias[k])
    for left in range(top, 0, -1):
        so_far = sum((a >> left) * b for a, b in zip(x, w, strict=True))
        most = bias + (so_far << left) + (2**left - 1) * sum(b for b in w if b > 0)
        if job.mode != "linear" and most <= 0:
            return 0, top - left + 1, Exit.END if job.mode == "relu" else Exit.SIGN
        if job.mode == "sign" and (most - 1) >> left >= sum(map(abs, w)):
            return 1, top - left + 1, Exit.SIGN
    return activate(job.accumulators(), job.mode)[t, k], top + 1, Exit.FULL


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", MODES)
def test_stream_leaves_at_the_first_plane_whose_bound_decides(mode, kind):
    rng, model = np.random.default_rng(1), model_of(STREAM.replace(tile=2))
    job = Job(*spread(rng, 21, 6, 5, kind), rng.integers(-900, 900, 6), mode)
    result, tops = model.run(job), np.repeat(model.tiles(job).tops, 2).tolist()
    for t, k in np.ndindex(job.shape):
        assert (result.value[t, k], result.cycles[t, k], result.exit[t, k]) == plane_by_plane(job, t, k, tops[t])
    assert (result.exit != Exit.FULL).any() == (mode != "linear")


@both
@pytest.mark.parametrize("fan_in", [1, 288, 3456, 3457, 8000])
def test_the_largest_sums_are_exact_at_any_fan_in(design, fan_in):
    for kind in KINDS:
        x = np.repeat(np.array([[255], [128], [127]], np.uint8).view(kind), fan_in, axis=1)
        job = Job(x, np.repeat([[127], [-127], [-128]], fan_in, axis=1), np.array([2**31 - 1, -(2**31), 1]))
        assert np.array_equal(ModelBackend(design).run(job).value, job.accumulators())


@pytest.mark.parametrize(
    ("values", "planes"),
    [([0], 1), ([1], 1), ([2, 3], 2), ([127], 7), ([-1], 1), ([-1, 1], 2), ([-4, 3], 3), ([-128], 8)],
)
def test_a_tile_takes_only_the_planes_that_it_uses(values, planes):
    job = Job(np.array([values], np.int8), np.full((1, len(values)), 3, np.int8), np.zeros(1, np.int32))
    result = model_of(STREAM).run(job)
    assert (result.cycles.item(), result.value.item()) == (planes, 3 * sum(values))


@pytest.mark.parametrize(("fan_in", "held"), [(16, 12), (288, 12), (289, 6), (576, 6), (1152, 3), (2304, 1)])
def test_filters_are_packed(fan_in, held):
    assert model_of(STREAM).tile(layer(windows=1, filters=20, fan_in=fan_in)) == (16, held)


@both
def test_the_cost_of_a_shape_is_that_of_operands_that_fill_it(design):
    job = layer("linear", fan_in=4000)
    job = replace(job, x=job.x.view(np.uint8) | 128)
    result, cost = ModelBackend(design).run(job), layer_cost(model_of(design), *job.shape, job.fan_in, True)
    assert (result.clocks, result.cycles.sum()) == (cost.clocks, cost.full_cycles)


@both
@pytest.mark.parametrize("level", [12, 14, 16])
def test_skip_with_nothing_learned_keeps_its_bound(design, level):
    job = replace(layer("linear"), thresholds=Thresholds(skip=level))
    result = ModelBackend(design).run(job)
    assert (result.exit == Exit.SKIP).all()
    assert 0 < np.abs(result.value - job.accumulators()).max() < 2**level


def test_prune_with_nothing_learned_zeroes_only_what_is_under_its_bound():
    job = replace(layer(), thresholds=Thresholds(prune=12))
    result, exact = ModelBackend(STREAM).run(job), ModelBackend(STREAM).run(layer())
    assert 0 < (exact.value - result.value).max() < 2**12
    assert result.cycles.sum() < exact.cycles.sum()


def test_learned_thresholds_save_more_at_each_level_and_lose_less_than_it_on_average():
    job, model = layer(), model_of(STREAM)
    exact, learned = model.run(job), model.learn(job)
    efforts = [model.effort(job, exact)]
    for level in (2, 5, 8):
        pruned = replace(job, thresholds=Thresholds(prune=level, learned=learned))
        result = model.run(pruned)
        assert (exact.value - result.value).mean() < 2**level
        efforts.append(model.effort(pruned, result))
    assert (np.diff(efforts) < 0).all()


@both
@pytest.mark.parametrize("learning", [False, True])
def test_a_part_of_a_job_runs_as_it_does_within_the_whole(design, learning):
    job, model = layer(), model_of(design)
    job.w[:3] //= 8
    prune = 5 if design == STREAM else None
    job = replace(job, thresholds=Thresholds(10 if learning else 13, prune, model.learn(job) if learning else {}))
    part = model.part(job, np.arange(32, 96), slice(3))
    assert dropped_planes(part) == dropped_planes(job) > 0
    assert np.array_equal(model.run(part).value, model.run(job).value[32:96, :3])


@pytest.mark.parametrize("learned", [{"mean": [[0]] * 7, "scale": [[1]] * 7}, {"mean": "high"}, {"other": 1}])
def test_statistics_of_another_layer_are_refused(learned):
    with pytest.raises(BadInput, match="not those of a layer of 14 filters"):
        ModelBackend(STREAM).run(replace(layer(), thresholds=Thresholds(prune=3, learned=learned)))


@pytest.mark.parametrize("thresholds", [Thresholds(), Thresholds(skip=12), Thresholds(prune=12)], ids=str)
def test_the_promises_catch_a_wrong_value(thresholds):
    job, model = replace(layer(), thresholds=thresholds), model_of(STREAM)
    result = model.run(job)
    assert not model.broken_promises(job, result).any()
    assert model.broken_promises(job, replace(result, value=result.value + 2**13)).all()
