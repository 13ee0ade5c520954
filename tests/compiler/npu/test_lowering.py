"""What lowering folds, widens and refuses. Each network also goes through the simulator, against its reference."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from npu_networks import DESIGNS, SMALL, convolve, doubled, run

from dexgen.compiler.geometry import Convolution, Product, Window
from dexgen.compiler.npu.costs import sweep_clocks
from dexgen.compiler.npu.lowering import Approximation, lower
from dexgen.compiler.operators.movement import Pad, slicing
from dexgen.compiler.operators.resize import resizing
from dexgen.compiler.passes.alignment import align
from dexgen.compiler.quantization import NO_LIMITS
from dexgen.compiler.static import make_static
from dexgen.errors import BadInput
from dexgen.npu.shape import Npu
from dexgen.verify.npu.stimulus import layers, operators
from dexgen.verify.npu.stimulus.builder import Builder

RELU = (0, np.inf)


def builder(npu=SMALL, seed=0):
    build = Builder(npu, np.random.default_rng(seed))
    build.channels_last = True
    return build


def stages(build, *outputs):
    compiled = run(make_static(build.graph(*outputs)), build.feed, build.npu)
    assert compiled.host == ()
    return compiled.lowered.segments[0]


def resized(build, x, sizes):
    shape, scale = build.values[x].shape, build.scales[x]
    positions = {axis: (np.arange(size) + 0.5) * shape[axis] / size - 0.5 for axis, size in sizes.items()}
    return build.apply([x], resizing(shape, positions, scale, scale, NO_LIMITS))


def with_operands(build, **changes):
    """Changes the operands of the last layer."""
    layer = build.operators[-1]
    build.operators[-1] = replace(layer, operands=replace(layer.operands, **changes))
    return layer.operands


@pytest.mark.parametrize("seed", range(24))
def test_interpolation_along_any_axes(seed):
    build = Builder(DESIGNS[seed % len(DESIGNS)], np.random.default_rng(seed))
    shape = (build.between(1, 2), *(build.between(1, 5) for _ in range(2 + seed % 3)))
    axes = build.rng.permutation(len(shape))[: 1 + seed % 4].tolist()
    sizes = {axis: build.pick(2, 4) * shape[axis] if len(axes) > 2 else build.between(1, 12) for axis in axes}
    stages(build, resized(build, build.input(shape), sizes))


@pytest.mark.parametrize("channels", [16, 32, 64])
def test_doubling_keeps_the_requantizers_busy(channels):
    build = builder(Npu())
    y = doubled(build, build.input((1, 32, 1024 // channels, channels)))
    (stage,) = stages(build, y)
    assert sum(sweep_clocks(build.npu, sweep) for sweep in stage.sweeps) < 1.6 * build.values[y].size / 8


@pytest.mark.parametrize("seed", range(16))
def test_a_sum_reads_its_sliced_and_padded_shortcut_in_place(seed):
    build = builder(Npu(32, 20, sram_kib=24), seed)
    channels, added = build.between(1, 9), (build.between(0, 3), build.between(1, 5))
    x = build.input((build.between(1, 2), 2 * build.between(1, 4), build.between(2, 16), channels))
    x = build.apply([x], slicing(build.values[x].shape, dict.fromkeys((1, 2), slice(None, None, 2))))
    x = operators.table(build, x) if seed % 2 else x
    x = build.apply([x], partial(Pad, padding=((0, 0),) * 3 + (added,), fill=build.between(0, 127)))
    y = build.pick(operators.add, operators.multiply)(build, x, build.input(build.values[x].shape))
    assert len(stages(build, y)) == 1 + seed % 2


def test_padding_and_tables_fold_into_a_layer_unless_told_not_to():
    build = builder()
    x = build.input((1, 6, 6, 4))
    x = build.apply([x], partial(Pad, padding=((0, 0), (1, 2), (2, 1), (0, 0)), fill=build.scales[x].zero_point))
    y = operators.table(build, operators.table(build, convolve(build, x, 5)))
    assert len(stages(build, y)) == 1
    assert len(lower(make_static(build.graph(y)), SMALL, fold=False).segments[0]) == 4


def test_a_short_sequence_with_few_filters_fills_the_array():
    build = builder(Npu())
    geometry = Convolution(2, 8, 1, Window((5,), (1,), (1,), (2, 2), channels_last=True))
    (stage,) = stages(build, layers.layer(build, build.input((2, 512, 2)), geometry))
    assert max(sweep.count for sweep in stage.sweeps) > 32


@pytest.mark.parametrize("ending", ["rounded", "sign"])
@pytest.mark.parametrize("limits", [NO_LIMITS, RELU])
def test_filters_that_their_bias_settles_stay_on_the_npu_with_exits(ending, limits):
    build = builder()
    y = layers.layer(build, build.input((5, 40)), Product((40, 6)), ending, limits)
    bias = build.operators[-1].operands.bias
    with_operands(build, bias=np.array([3 << 30, -3 << 30, 1 << 30, -1 << 30, *bias[4:]]))
    (stage,) = stages(build, y)
    assert all(sweep.settings.get("exits", 0) == (ending == "sign" or limits == RELU) for sweep in stage.sweeps)


def test_an_aligned_layer_is_the_same_layer():
    build = builder()
    x = build.input((5, 40))
    build.scales[x] = replace(build.scales[x], zero_point=0, dtype=np.dtype(np.int8))
    build.feed[x] = build.values[x] = (build.values[x] & 127).view(np.int8)
    y = layers.layer(build, x, Product((40, 6)))
    build.operators[-1] = align(replace(build.operators[-1], spare_input_bit=True))
    assert build.operators[-1].operands.input_shift
    assert not stages(build, y)[0].sweeps[0].settings["is_signed"]


def overflowing(build, x):
    y = layers.layer(build, x, Convolution(3, 3, 1, build.square_window(1)))
    output = replace(build.operators[-1].operands.output, multiplier=np.ones(3, int), shift=np.full(3, 32))
    output = replace(output, zero_point=0, low=0, high=100)
    with_operands(build, bias=np.full(3, 1 << 31), output=output)
    return y


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (overflowing, "its sums may pass the NPU's 32 bits"),
        (lambda build, x: resized(build, x, {1: 5, 2: 5, 3: 7}), "it interpolates so finely along three axes"),
        (lambda build, x: resized(build, x, {1: 1009, 2: 211}), "over 20,000 sweeps"),
    ],
)
def test_what_the_npu_cannot_run_splits_the_network_with_a_reason(make, reason):
    build = builder(replace(SMALL, sram_kib=256))
    y = operators.max_pool(build, make(build, convolve(build, build.input((1, 4, 4, 2)), 3)))
    compiled = run(make_static(build.graph(y)), build.feed, build.npu)
    assert len(compiled.programs) == 2
    assert [reason in node.reason for node in compiled.host] == [True]


@pytest.mark.parametrize(
    ("approximation", "message"),
    [
        (Approximation(skip=8), "may skip 0 to 7 planes, not 8"),
        (Approximation(prune_level=3), "needs the prune policy, which the design lacks"),
        (Approximation(correction=np.zeros(2, int)), r"needs a correction for each of 6 filters, not \(2,\)"),
    ],
)
def test_an_approximation_that_does_not_suit_is_refused(approximation, message):
    build = builder()
    y = layers.layer(build, build.input((5, 40)), Product((40, 6)))
    static, npu = make_static(build.graph(y)), replace(SMALL, policies=("skip",))
    with pytest.raises(BadInput, match=message):
        lower(static, npu, {y: approximation})
    with pytest.raises(BadInput, match="the model has no layer other"):
        lower(static, npu, {"other": approximation})


def test_a_float_layer_is_refused():
    build = builder()
    y = layers.layer(build, build.input((5, 40)), Product((40, 6)))
    build.operators[-1] = replace(build.operators[-1], operands=None)
    with pytest.raises(BadInput, match="is in floating point"):
        lower(make_static(build.graph(y)), SMALL)
