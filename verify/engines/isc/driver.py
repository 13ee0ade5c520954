"""A stochastic job as beats at the ports, and back. Input i lies on lane i, and filter k on neuron k % groups."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dexgen.engines.isc.shape import Shape
from dexgen.verify.engines.isc.job import Bitstreams, NStanh, StreamJob
from dexgen.verify.engines.isc.reference import margin_of
from dexgen.verify.engines.isc.words import bias_words, stored_words
from dexgen.verify.job import Ints
from dexgen.verify.program import RESULTS, Beats, Program, Trace, bit_planes, pack, to_signed
from dexgen.verify.unsigned import unsigned_x

_AT_REST = NStanh(0, 2)


def spans(count: int, size: int | None) -> list[range]:
    return [range(first, min(first + (size or count), count)) for first in range(0, count, size or count)]


def _widened(rows: Ints, lanes: int) -> Ints:
    return np.pad(rows, ((0, 0), (0, lanes - rows.shape[1])))


def _loading(shape: Shape, job: StreamJob, neurons: Ints, noise: np.random.Generator | None) -> tuple[Beats, Beats]:
    """The weights of each filter, a segment a beat, and its descriptor. Segments past the fan-in are left alone."""
    streams, segments = shape.streams, shape.segments(job.fan_in)
    lanes = _widened(stored_words(streams, job.w), segments * shape.segment_lanes)
    if noise is not None:
        lanes[:, job.fan_in :] = noise.integers(2**streams.weight_bits, size=lanes[:, job.fan_in :].shape)
    planes = lanes.reshape(-1, 1, shape.segment_lanes) >> np.arange(streams.weight_bits, dtype=np.int16)[:, None] & 1
    places = {"neuron": np.repeat(neurons, segments), "segment": np.tile(np.arange(segments), len(neurons))}
    sigmoid = job.sigmoid or _AT_REST
    counter = {"limit": np.full(len(neurons), sigmoid.range), "top": np.full(len(neurons), sigmoid.states // 2 - 1)}
    return (
        Beats("w", {**places, "data": pack(planes.reshape(len(planes), -1))}),
        Beats("neuron", {"index": neurons, "bias": bias_words(streams, job), **counter}),
    )


def _settings(first: StreamJob, last: StreamJob, neurons: int) -> Beats:
    forms = {"takes_bits": first.streams is not None, "gives_bits": last.sigmoid is not None}
    fields = {**forms, "last_neuron": neurons - 1, "margin": margin_of(last)}
    return Beats("cfg", {name: np.array([value], np.int64) for name, value in fields.items()})


def _inputs(shape: Shape, job: StreamJob, noise: np.random.Generator | None) -> Beats:
    if job.streams is None:
        planes = bit_planes(_widened(unsigned_x(job), shape.lanes))
        fields, ignored, width = {"values": pack(planes.reshape(len(planes), -1))}, "bits", shape.lanes
    else:
        steps = job.streams[:, :, : job.fan_in].swapaxes(0, 1).reshape(-1, job.fan_in)
        fields, ignored, width = {"bits": pack(_widened(steps, shape.lanes))}, "values", 8 * shape.lanes
    if noise is not None:
        fields[ignored] = pack(noise.integers(2, size=(len(*fields.values()), width), dtype=np.uint8))
    return Beats("x", fields)


def _empty_program(shape: Shape, results: int) -> Program:
    return Program(results, patience=1000 + 2 * shape.streams.length)


def program(shape: Shape, job: StreamJob, noise: np.random.Generator | None) -> Program:
    """For each batch of windows and each set of filters: weights, descriptors, settings, and then the windows."""
    (windows, filters), segments = job.shape, shape.segments(job.fan_in)
    weights, descriptors = _loading(shape, job, np.arange(filters) % shape.groups, noise)
    inputs, sets = _inputs(shape, job, noise), spans(filters, shape.groups)
    settings = {size: _settings(job, job, size) for size in set(map(len, sets))}
    beats, each = _empty_program(shape, windows * len(sets)), len(inputs) // windows
    for batch in spans(windows, job.batch):
        for held in sets:
            beats.send(weights, held.start * segments, len(held) * segments)
            beats.send(descriptors, held.start, len(held))
            beats.send(settings[len(held)])
            beats.send(inputs, batch.start * each, len(batch) * each)
        beats.send(settings[len(held)])  # It waits for the last result, so a batch takes as long in any job.
    return beats


def resident_program(shape: Shape, layers: Sequence[StreamJob]) -> Program:
    """For hardware that holds a whole network: every layer's weights, once, and then the first layer's windows."""
    beats, first_neuron = _empty_program(shape, len(layers[0].x)), 0
    for job in layers:
        for loading in _loading(shape, job, first_neuron + np.arange(len(job.w)), None):
            beats.send(loading)
        first_neuron += len(job.w)
    settings = _settings(layers[0], layers[-1], shape.groups)
    for run in (settings, _inputs(shape, layers[0], None), settings):
        beats.send(run)
    return beats


def loading_clocks(shape: Shape, filters: int, fan_in: int) -> int:
    """Of one batch. Each set of filters waits for the pipeline to empty."""
    return filters * (shape.segments(fan_in) + 1) + -(-filters // shape.groups) * shape.latency + 1


def issued_steps(shape: Shape, counted: Ints) -> NDArray[np.int64]:
    """Of streams that are made from binary inputs: each runs on until its early result is out."""
    return np.minimum(counted.astype(np.int64) + shape.latency, shape.streams.length)


def clocks(shape: Shape, job: StreamJob, cycles: Ints) -> int:
    """What `program` takes with no stalls. A stream whose bits are given is always read to its end."""
    counted = cycles[:, :: shape.groups]
    steps = int(issued_steps(shape, counted).sum()) if job.streams is None else counted.size * shape.streams.length
    return -(-len(job.x) // (job.batch or len(job.x))) * loading_clocks(shape, len(job.w), job.fan_in) + steps


def _bits(raw: NDArray[np.generic], width: int) -> NDArray[np.uint8]:
    """A field of a trace as rows of `width` bits."""
    rows = np.ascontiguousarray(raw).view(np.uint8).reshape(len(raw), -1)
    return np.unpackbits(rows, axis=1, count=width, bitorder="little")


def _by_window(shape: Shape, job: StreamJob, by_beat: Ints) -> Ints:
    """(beats of `out`, groups, ...) as (windows, filters, ...)."""
    sets, rest = len(by_beat) // len(job.x), by_beat.shape[2:]
    batches = (by_beat[sets * batch.start : sets * batch.stop] for batch in spans(len(job.x), job.batch))
    rows = [part.reshape(sets, -1, shape.groups, *rest).swapaxes(0, 1) for part in batches]
    return np.concatenate(rows).reshape(len(job.x), -1, *rest)[:, : len(job.w)]


def results(shape: Shape, job: StreamJob, trace: Trace) -> tuple[Ints, Ints, Ints]:
    """(windows, filters) each: the totals, the steps counted, and whether those were cut short."""
    out, width = trace.channels[RESULTS], shape.total_bits
    raw = _bits(out["totals"], shape.groups * width).reshape(-1, shape.groups, width) @ (1 << np.arange(width))
    last_step, early = (np.repeat(out[name][:, None], shape.groups, axis=1) for name in ("last_step", "early"))
    totals, cycles, cut = (_by_window(shape, job, field) for field in (to_signed(raw, width), last_step + 1, early))
    return totals, cycles.astype(np.int16), cut


def output_streams(shape: Shape, job: StreamJob, trace: Trace) -> Bitstreams | None:
    """What left on `y`. If that is not a beat for each step, every bit reads 2."""
    beats, length = trace.channels["y"]["bits"], shape.streams.length
    if len(beats) != (len(trace.channels[RESULTS]["clock"]) * length if job.sigmoid else 0):
        return np.full((length, *job.shape), 2, np.uint8)
    if not job.sigmoid:
        return None
    by_beat = _bits(beats, shape.groups).reshape(-1, length, shape.groups).swapaxes(1, 2)
    return np.ascontiguousarray(np.moveaxis(_by_window(shape, job, by_beat), 2, 0), np.uint8)
