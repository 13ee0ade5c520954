"""Networks that do not fit the SRAM, through the compiler, the hazard checker and the simulator."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from npu_networks import DESIGNS, SMALL, convolve, doubled, run

from dexgen.compiler.npu import scheduling
from dexgen.compiler.npu.compiling import compile_graph
from dexgen.compiler.npu.scheduling.cascades import Cascade
from dexgen.compiler.npu.scheduling.tiling import Reload, Tilings
from dexgen.compiler.npu.timing import Timer
from dexgen.compiler.operators.arithmetic import concatenating
from dexgen.compiler.operators.pooling import MaxPool, reducing
from dexgen.compiler.quantization import NO_LIMITS, Quantization
from dexgen.compiler.static import make_static
from dexgen.errors import BadInput
from dexgen.npu.shape import Memory, Npu
from dexgen.verify.npu.stimulus import layers, operators
from dexgen.verify.npu.stimulus.builder import Builder
from dexgen.verify.npu.stimulus.networks import random_networks


def joined(build, a, b):
    name, scale = f"joined{len(build.values)}", build.scales[a]
    parts = [(a, scale), (b, build.scales[b])]
    for operator in concatenating(name, parts, name, build.channel_axis(a), scale, NO_LIMITS):
        operator.run(build.values)
        build.operators.append(operator)
    build.scales[name] = scale
    return name


def branching(build):
    """Layers that shrink and grow an image, with sums and concatenations of earlier ones, and several outputs."""
    made = [build.input(build.image_shape(build.between(1, 20), (4 * build.between(2, 9), 4 * build.between(1, 9))))]
    for _ in range(build.between(3, 8)):
        x = made[-1]
        shape, channels = build.values[x].shape, build.channels_of(x)
        space = [shape[axis] for axis in build.space_axes(x)]
        same = [y for y in made[:-1] if [build.values[y].shape[axis] for axis in build.space_axes(y)] == space]
        choices = [
            partial(convolve, build, x, build.between(2, 40), build.pick(1, 3, 5), build.pick(1, 1, 2)),
            partial(convolve, build, x, channels, 3, 1, channels),
            partial(build.apply, [x], partial(MaxPool, window=build.square_window(3, 2))),
            *[partial(doubled, build, x)] * (build.values[x].size < 8000),
            *(partial(joined, build, x, y) for y in same[:1] if channels < 50),
            *(partial(operators.add, build, x, y) for y in same if build.values[y].shape == shape),
        ]
        made.append(choices[build.between(0, len(choices) - 1)]())
    return make_static(build.graph(made[-1], *(x for x in made[1:-1] if build.chance(0.15))))


def long_windows(build):
    """A fully connected layer whose input is larger than the SRAM."""
    x = build.input((2, 21_000))
    return make_static(build.graph(layers.fully_connected(build, x)))


def wide_filters(build):
    """A small image that is enlarged for filters of which only one set fits the SRAM."""
    x = doubled(build, build.input(build.image_shape(40, (24, 5))))
    return make_static(build.graph(convolve(build, x, 64)))


def test_every_way_to_schedule_gives_the_reference(monkeypatch):
    ways, search = Counter(), scheduling.search

    def recording(*arguments, **options):
        steps = search(*arguments, **options)
        for group in (step.group for step in steps):
            is_cascade = isinstance(group, Cascade)
            ways[("repeated" if group.repeated else "cascade") if is_cascade else group.reload.name] += 1
        return steps

    monkeypatch.setattr(scheduling, "search", recording)
    for seed, recipe in enumerate([long_windows, *[branching] * 7, wide_filters]):
        build = Builder(npu := DESIGNS[seed % len(DESIGNS)], np.random.default_rng(seed))
        run(recipe(build), build.feed, npu)
    assert set(ways) >= {"cascade", "repeated", "ONCE", "EACH_PIXEL"}


@pytest.mark.parametrize("reload", list(Reload))
def test_every_tiling_gives_the_reference(monkeypatch, reload):
    options, chosen = Tilings.options, []

    def only(self, resident, _):
        found = [each for level in range(3) for each in options(self, resident, level) if each[0].reload == reload]
        chosen.extend(found)
        return found

    monkeypatch.setattr(Tilings, "options", only)
    build = Builder(SMALL, np.random.default_rng(1))
    build.channels_last = True
    x = build.input(build.image_shape(24, (12, 9)))
    run(make_static(build.graph(convolve(build, x, 32))), build.feed, SMALL, cascading=False)
    assert chosen


@pytest.mark.parametrize("npu", [*DESIGNS[1:3], Npu(), Npu(128, 64, sram_kib=4096)], ids=lambda npu: str(npu.groups))
def test_every_operator_runs_on_the_npu_at_any_size(npu):
    exact = [network for network in random_networks(npu, npu.groups) if not network.approximations]
    assert len(exact) > 25
    for network in exact:
        assert run(network.static, network.feed, npu).host == (), str(network)


def test_a_chain_of_large_images_moves_only_its_ends():
    build = Builder(SMALL, np.random.default_rng(0))
    build.channels_last = True
    x = y = build.input((1, 200, 20, 16))
    for _ in range(3):
        y = convolve(build, y, 16, 3, 1, 16)
    (program,) = run(make_static(build.graph(y)), build.feed, SMALL).programs
    loads, stores = (own[own["region"] == 1] for own in (program.loads, program.stores))
    assert (loads["run"] @ loads["runs"], stores["run"] @ stores["runs"]) == (build.values[x].size,) * 2


def test_too_little_sram_names_a_size_that_is_enough():
    build = Builder(SMALL, np.random.default_rng(0))
    build.channels_last = True
    x = build.input((1, 60, 60, 8))
    static = make_static(build.graph(build.apply([x], *reducing((1, 60, 60, 8), (1, 2), True, None))))
    with pytest.raises(BadInput, match=r"needs \d+ KiB of SRAM, and the design has 16") as refusal:
        compile_graph(static, SMALL)
    needed = int(re.search(r"needs (\d+)", str(refusal.value))[1])
    run(static, build.feed, replace(SMALL, sram_kib=needed))
    with pytest.raises(BadInput, match=f"needs {needed} KiB"):
        compile_graph(static, replace(SMALL, sram_kib=needed - 1))


def estimated(compiled, npu, planes):
    segments = compiled.lowered.segments
    counted = {stage.name: planes for stages in segments for stage in stages}
    return scheduling.estimate(segments, compiled.lowered.shared, npu, Memory(), counted)


def test_the_estimate_takes_the_counted_planes_of_signed_inputs():
    npu = Npu(8, 16, tile=16, requantizers=2, sram_kib=64, bus=64)
    build = Builder(npu, np.random.default_rng(0))
    build.channels_last, build.scales["signed"] = True, Quantization(0.01, 0, np.dtype(np.int8))
    x = build.input((1, 16, 16, 16), like="signed")
    compiled = run(make_static(build.graph(convolve(build, x, 16, 3))), build.feed, npu)
    assert compiled.lowered.segments[0][0].sweeps[0].settings["is_signed"]
    assert estimated(compiled, npu, planes=4).clocks < 0.7 * estimated(compiled, npu, planes=7).clocks


def test_the_estimate_has_the_programs_traffic():
    build = Builder(SMALL, np.random.default_rng(4))
    compiled = run(branching(build), build.feed, SMALL)
    estimate = scheduling.estimate(compiled.lowered.segments, compiled.lowered.shared, SMALL, Memory())
    total = compiled.bounds[0].total
    assert estimate.bytes_written == total.bytes_written
    assert estimate.bytes_read == pytest.approx(total.bytes_read, rel=0.15)


@pytest.mark.parametrize("npu", [Npu(8, 16, tile=16, requantizers=2, sram_kib=16, bus=64), SMALL])
@pytest.mark.parametrize("network", ["expansion", "mean"])
def test_the_estimate_has_the_clocks_of_transfers_in_short_runs(npu, network):
    """Results that are stored a few channels at a time, and windows that are loaded a tap at a time."""
    build = Builder(npu, np.random.default_rng(0))
    build.channels_last = True
    if network == "expansion":
        last = convolve(build, convolve(build, build.input((1, 40, 40, 8)), 96, 1), 96, 3, 2, 96)
    else:
        x = build.input(shape := (1, 7, 7, 640))
        scale = build.scales[x]
        last = build.apply([x], *reducing(shape, (1, 2), True, (scale, scale, NO_LIMITS)), to=scale)
    compiled = run(make_static(build.graph(last)), build.feed, npu)
    estimate = estimated(compiled, npu, planes=8)
    assert estimate.clocks == pytest.approx(Timer(compiled.programs[0], npu, Memory()).run().clocks, rel=0.2)
