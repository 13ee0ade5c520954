from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dexgen.design import Design
from dexgen.engines.dex.shape import Shape
from dexgen.verify import stimulus
from dexgen.verify.backends import ModelBackend
from dexgen.verify.checking import compare
from dexgen.verify.engines import model_of
from dexgen.verify.engines.dex.layout import lay_out
from dexgen.verify.engines.dex.stimulus import late_digits
from dexgen.verify.job import MODES, Exit, Job, Thresholds

LEVELS = st.none() | st.integers(0, 20)


def one(value, mode="relu", **thresholds):
    """The transaction whose sum is `value`, on one group of 64 lanes."""
    job = Job(np.ones((1, 1), np.int8), np.zeros((1, 1), np.int8), np.array([value]), mode, Thresholds(**thresholds))
    result = model_of(Design(groups=1)).run(job)
    return int(result.value[0, 0]), Exit(result.exit[0, 0]), int(result.cycles[0, 0])


@given(st.integers(1, 128), st.integers(2, 256), st.sampled_from(MODES), LEVELS, LEVELS, st.integers(0, 2**32))
def test_results_keep_their_promises(groups, lanes, mode, skip, prune, seed):
    rng, model = np.random.default_rng(seed), model_of(Design(groups=groups, lanes=lanes))
    x, w = stimulus.spread(rng, 12, 6, stimulus.random_fan_in(rng, model.capacity), stimulus.KINDS[seed % 2])
    job = Job(x, w, rng.integers(-(2**31), 2**31, 6) >> rng.integers(0, 32, 6), mode, Thresholds(skip, prune))
    result = model.run(job, digits=True)
    assert not model.broken_promises(job, result).any()
    assert model.run(job) == result
    rerun = model.rerunner()
    for thresholds in (Thresholds(prune, skip), Thresholds(), job.thresholds):
        other = replace(job, thresholds=thresholds)
        assert rerun(other) == model.run(other, digits=True)


@pytest.mark.parametrize("exit_", list(Exit))
def test_a_wrong_value_breaks_a_promise(exit_):
    model = model_of(Design(groups=1))
    job = Job(np.full((1, 1), 100, np.int8), np.full((1, 1), 100, np.int8), np.zeros(1, int), "relu", Thresholds(4, 5))
    wrong = replace(model.run(job), value=np.array([[10_016]]), exit=np.array([[exit_]], np.uint8))
    assert model.broken_promises(job, wrong).all()


@pytest.mark.parametrize("lanes", [2, 3, 4, 8, 16, 17, 32, 33, 64, 256])
@pytest.mark.parametrize("kind", stimulus.KINDS)
def test_the_worst_case_of_the_ogf_is_exact(lanes, kind):
    for groups in (1, 2, 7, 128):
        job = late_digits(Shape(groups, lanes), groups, kind)
        result = model_of(Design(groups=groups, lanes=lanes)).run(job, digits=True)
        assert (result.value == job.accumulators()).all()
        assert (result.digits @ 2 ** np.arange(result.digits.shape[2])[::-1] == result.value).all()


def test_seven_residual_bits_would_be_wrong_on_few_lanes(monkeypatch):
    monkeypatch.setattr(Shape, "residual_bits", 7)
    job = late_digits(Shape(4, 8), 4, np.uint8)
    assert (model_of(Design(groups=4, lanes=8)).run(job, digits=True).value != job.accumulators()).any()


def test_digits_follow_the_two_stage_recurrence():
    """The recurrence of docs/dex.md, one plane at a time, on the paper's 64 lanes."""
    x, w = stimulus.uniform(np.random.default_rng(1), 40, 1, 8 * 64, np.int8)
    x[::2], w[0, :400] = np.abs(x[::2]), np.abs(w[0, :400])
    first, second, state, digits = 0, 0, 0, []
    for plane in range(25):
        chosen = (x >> (7 - plane) & 1) * w.astype(int) * (-1 if plane == 0 else 1) if plane < 8 else 0 * x.astype(int)
        high, first = np.divmod((128 + chosen).reshape(40, 8, 64).sum(axis=2) + 2 * first, 128)
        high, second = np.divmod(high.sum(axis=1) - 512 + 2 * second, 64)
        state = 2 * state + high
        digits.append((state >= 8).astype(int) - (state < -8))
        state -= 16 * digits[-1]
    result = model_of(Design(groups=8)).run(Job(x, w, np.zeros(1, int)), digits=True)
    assert (result.digits[:, 0] == np.transpose(digits)).all()


def test_each_exit_and_their_priority():
    assert one(1300) == (1300, Exit.FULL, 24)
    assert one(-1300) == (0, Exit.END, 13)
    assert one(-1300, "linear") == (-1300, Exit.FULL, 24)
    assert one(1300, "sign") == (1, Exit.SIGN, 13)
    assert one(0, "sign") == (0, Exit.FULL, 24)
    assert one(1300, skip=8) == (1280, Exit.SKIP, 16)
    assert one(100, prune=9) == (0, Exit.PRUNE, 15)
    assert one(-1300, prune=11) == (0, Exit.END, 13)
    assert one(1300, "sign", skip=11) == (1, Exit.SIGN, 13)
    assert one(100, skip=9, prune=9) == (0, Exit.PRUNE, 15)


@given(st.integers(-(2**31), 2**31 - 1), st.integers(0, 31), st.integers(1, 4096))
def test_the_bias_is_split_exactly_or_added_late(bias, shift, fan_in):
    job = Job(np.zeros((1, fan_in), np.int8), np.zeros((1, fan_in), np.int8), np.array([bias >> shift]))
    layout = lay_out(Shape(64, 64), job)
    betas = layout.weights[0, fan_in:].astype(int)
    assert betas[:1].sum() * layout.gamma[0] + betas[1:].sum() * 127 + layout.late_bias[0] == job.bias[0]
    assert not betas[layout.used[0] - fan_in :].any()
    if abs(job.bias[0]) <= (4095 - fan_in) * 127**2:
        assert layout.late_bias[0] == 0


def test_no_policy_fires_on_a_late_bias():
    x, w = np.full((1, 4), 100, np.int8), np.full((2, 4), -100, np.int8)
    result = model_of(Design(groups=2, lanes=2)).run(Job(x, w, np.array([0, 40_001]), "relu", Thresholds(3, 9)))
    assert result.value.tolist() == [[0, 1]]
    assert result.exit.tolist() == [[Exit.END, Exit.FULL]]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fan_in", [3, 16, 17, 100])
def test_wide_weights_and_long_sums_are_exact(mode, fan_in):
    rng = np.random.default_rng(fan_in)
    job = Job(rng.integers(0, 256, (9, fan_in), np.uint8), rng.integers(-255, 256, (5, fan_in)), np.arange(5), mode)
    backend = ModelBackend(Design(groups=2, lanes=8))
    assert not backend.model.broken_promises(job, backend.run(job)).any()


def test_the_product_suite_is_exhaustive():
    for job in stimulus.products():
        assert len({(int(x), int(w)) for x in job.x[:, 0] for w in job.w[:, 0]}) == 65_280


def test_a_late_result_is_a_finding_only_where_clocks_count():
    model = model_of(Design(groups=1))
    job = Job(np.ones((1, 1), np.int8), np.ones((1, 1), np.int8), np.zeros(1, int))
    late = replace(model.run(job), clocks=31)
    assert compare(model, job, late) is None
    assert compare(model, job, late, timed=True).what == "expected 30 clocks; took 31"


@pytest.mark.parametrize("fan_in", [1, 518, 519, 4097])
def test_the_ground_truth_is_exact_on_both_sides_of_float32(fan_in):
    x, w = np.full((700, fan_in), 255, np.uint8), np.full((2, fan_in), 127, np.int8)
    x[:, 0], w[1] = np.arange(700) % 256, -127
    bias = np.array([2**31 - 1, -(2**31)])
    assert np.array_equal(Job(x, w, bias).accumulators(), x.astype(np.int64) @ w.T + bias)
