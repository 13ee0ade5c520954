"""What a shell is checked on: operations, each with a check of its outcomes."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from dexgen.codes import MULTIPLIER_BITS
from dexgen.compiler.scales import Scales
from dexgen.shell.registers import Error, Operation
from dexgen.shell.shape import KERNEL, TAPS, VECTOR_BYTES, Shape
from dexgen.verify.job import MODES, Ints, Job, Thresholds
from dexgen.verify.shell import reference
from dexgen.verify.shell.backend import ShellBackend
from dexgen.verify.shell.convolution import Convolution
from dexgen.verify.shell.device import Outcome, Transfer
from dexgen.verify.shell.front_end import Mix
from dexgen.verify.shell.picture import Picture
from dexgen.verify.shell.reference import Rescale
from dexgen.verify.stimulus import KINDS, Kind, spread

_SIZES = ((1, 1), (2, 3), (5, 1), (3, 7), (1, 6), (4, 4), (7, 5), (2, 19))


@dataclass(frozen=True)
class Case:
    """`check` says what is wrong with the outcomes, if anything. It is told whether they ran with no stalls."""

    suite: str
    transfers: Sequence[Transfer]
    check: Callable[[Sequence[Outcome], bool], str | None]
    clocks: int
    counters: Counter[str] = field(default_factory=Counter)


def _difference(what: str, expected: Ints, got: Ints) -> str | None:
    if not len(wrong := np.argwhere(expected != got)):
        return None
    at = tuple(map(int, wrong[0]))
    return f"{what} at {at}: expected {expected[at]}; got {got[at]} ({len(wrong)} of {expected.size} differ)"


def convolution_case(suite: str, convolution: Convolution) -> Case:
    expected, job, picture = convolution.predict(), convolution.job, convolution.pieces[0].picture
    expected.counters["bank_reads"] = convolution.bank_reads()

    def check(outcomes: Sequence[Outcome], timed: bool) -> str | None:
        got = convolution.gather(outcomes)
        assert expected.result is not None
        counted = (
            {**expected.counters, "stalls": 0} if timed else {**expected.counters, "clocks": got.counters["clocks"]}
        )
        if got.result is None:
            assert expected.levels is not None and got.levels is not None
            findings = [_difference("the level", expected.levels, got.levels)]
        else:
            findings = [
                _difference(f"the {n}", vars(expected.result)[n], vars(got.result)[n])
                for n in ("value", "exit", "cycles")
            ]
        findings += [
            f"expected {n} {name}; counted {got.counters[name]}"
            for name, n in counted.items()
            if got.counters[name] != n
        ]
        if convolution.adapter.model.broken_promises(job, expected.result).any():
            findings.append("the reference is further from the exact sum than its exit allows")
        layer = (
            f"{picture.pixels.shape} pixels, kernel {picture.kernel}, strides {picture.strides}, padding {picture.pads}"
        )
        return next(
            (f"{found}, for {len(job.w)} filters in mode {job.mode} on {layer}" for found in findings if found), None
        )

    return Case(suite, convolution.transfers(), check, expected.counters["clocks"], expected.counters)


def _scales(rng: Generator, job: Job, kind: Kind, ties: bool) -> Scales:
    """Scales that bring each filter's sums to about the range of a byte, or a little beyond."""
    bits = np.frexp(np.abs(job.accumulators()).max(axis=0))[1].astype(np.int64)
    multiplier = rng.integers(2 ** (MULTIPLIER_BITS - 1), 2**MULTIPLIER_BITS, len(bits))
    shift = MULTIPLIER_BITS + bits - rng.integers(6, 11, len(bits))
    if ties:
        multiplier, shift = np.full(len(bits), 2**20), 20 + rng.integers(0, 3, len(bits))
    limits = np.iinfo(kind)
    low, zero_point, high = sorted(rng.integers(limits.min, limits.max + 1, 3).tolist())
    low, high = (low, high) if rng.random() < 0.3 else (limits.min, limits.max)
    return Scales(multiplier, shift, zero_point, int(low), int(high), np.dtype(kind))


def _layer(
    backend: ShellBackend, rng: Generator, turn: int, size: tuple[int, int], channels: int, kernel: int
) -> Convolution:
    kind, ties, shape = KINDS[turn % 2], turn % 5 == 3, backend.shape
    pads = [(int(rng.integers(kernel)), int(rng.integers(kernel))) for _ in size]
    pads = [own if n + sum(own) >= kernel else (1, 1) for n, own in zip(size, pads, strict=True)]
    # Rows of every magnitude, so that tiles have any number of empty planes.
    pixels = rng.integers(0, 256, (*size, channels), np.uint8).view(kind)
    pixels >>= np.maximum(rng.integers(0, 8, (size[0], 1, 1)) * (turn % 3 != 0), 6 * ties).astype(kind)
    fill = int(rng.integers(0, 256, 1, np.uint8).view(kind)[0]) * (turn % 4 == 1)
    picture = Picture(
        pixels, kernel, tuple(rng.integers(1, kernel + 1, 2).tolist() if turn % 3 == 2 else (1, 1)), tuple(pads), fill
    )
    filters = int(rng.integers(1, 3 + min(2 * shape.feed.slots * shape.design.outputs, 4 + 2000 // channels)))
    w = spread(rng, 1, filters, channels * kernel**2, np.int8)[1]
    job = Job(picture.windows(), w // 64 if ties else w, rng.integers(-40, 40, filters), MODES[turn // 2 % 3])
    if turn % 7 >= 5:
        levels = {name: int(rng.integers(6, 11)) for name in ("skip", "prune") if name in shape.design.policies}
        job = replace(job, thresholds=Thresholds(levels.get("skip"), levels.get("prune")))
    raw = job.mode == "sign" or turn % 11 == 7
    return backend.schedule(job, [picture], None if raw else _scales(rng, job, KINDS[turn // 4 % 2], ties))


def layers(backend: ShellBackend, rng: Generator) -> Iterator[Case]:
    """Awkward sizes and channel counts under each kernel, and an image that needs several pieces if one is in reach."""
    shape, turns = backend.shape, itertools.count()
    for kernel in (KERNEL, 1):
        most, beat = backend.model.capacity // kernel**2, shape.bus_bytes
        counts = [n for n in (1, 3, beat, beat + 1, 2 * beat + 3, most // 2 + 1, most - 1, most) if 0 < n <= most]
        for size, channels in zip(_SIZES * 3, itertools.cycle(counts[::-1] + counts[:1])):
            yield convolution_case("layers", _layer(backend, rng, next(turns), size, channels, kernel))
        cells = shape.places // shape.part_places(min(most, shape.lanes // kernel**2) or 1)
        if most and cells <= 256:
            side = kernel * (int(cells**0.5) + 1)
            yield convolution_case("pieces", _layer(backend, rng, 6 * next(turns), (side, side + 2), most, kernel))


def _mix_case(shape: Shape, mix: Mix) -> Case:
    def check(outcomes: Sequence[Outcome], timed: bool) -> str | None:
        if mix.operation == Operation.ADD:
            expected = reference.add(mix.a, mix.scale_a.multiplier, mix.b, mix.scale_b.multiplier, mix.scale_a.shift)
        else:
            expected = reference.merge_and_upsample(mix.a, mix.scale_a, mix.b, mix.scale_b)
        clocks = outcomes[0].fields["clocks"]
        found = _difference("the level", expected, mix.gather(outcomes[0]))
        found = found or (f"expected {mix.clocks} clocks; took {clocks}" if timed and clocks != mix.clocks else None)
        tensors = f"{mix.a.shape} by {tuple(mix.scale_a)} and {mix.b.shape} by {tuple(mix.scale_b)}"
        return found and f"{found}, to {mix.operation.name.lower()} {tensors}"

    return Case("front end", [mix.transfer(shape)], check, mix.clocks)


def mixes(shape: Shape, rng: Generator) -> Iterator[Case]:
    """Borders, odd sizes and channel counts, ties and saturation; and a row that just fills the line buffers."""
    usual = [
        Rescale(),
        Rescale(1, 1),
        Rescale(3, 2),
        Rescale(65535, 15),
        Rescale(65535, 0),
        Rescale(65535, 31),
        Rescale(0, 0),
    ]
    scales = itertools.cycle([*usual, *(Rescale(int(rng.integers(2**14, 2**16)), 16) for _ in range(4))])
    tensors = [(size, *own) for size in _SIZES for own in ((8, 0), (3, 5), (17, 8))]
    tensors += [((2, 2 * shape.line_depth), VECTOR_BYTES, 0)] * (shape.line_depth <= 2048)
    for turn, (size, channels, channels_b) in enumerate(tensors):
        operation = Operation.ADD if turn % 4 == 2 else Operation.UPSAMPLE
        counts = (channels, channels if operation == Operation.ADD else channels_b)
        if -(-size[1] // 2) * sum(-(-count // VECTOR_BYTES) for count in counts) <= shape.line_depth:
            levels = np.array([-128, -127, -1, 0, 1, 2, 127] if turn % 5 == 0 else range(-128, 128), np.int8)
            a, b = (rng.choice(levels, (*size, count)) for count in counts)
            yield _mix_case(shape, Mix(operation, a, next(scales), b, next(scales)))


def faults(backend: ShellBackend, rng: Generator) -> Iterator[Case]:
    """Each way in which an operation can be wrong. It must end with that error, and take all that is sent."""
    shape, beat = backend.shape, bytes(backend.shape.bus_bytes)
    x, w = spread(rng, 2, 1, 1, np.uint8)
    (good,) = backend.schedule(Job(x, w, np.zeros(1, np.int64))).transfers()

    def changed(**fields: int) -> Transfer:
        return replace(good, descriptor={**good.descriptor, **fields})

    wrong = [
        (Error.OPERATION, changed(operation=3)),
        *((Error.SIZE, changed(**{name: 0})) for name in ("height", "width", "channels")),
        (Error.SIZE, changed(kernel=KERNEL, pad_left=1)),
        *((Error.WINDOW, changed(kernel=kernel)) for kernel in (0, 2, 7)),
        (Error.WINDOW, changed(stride_x=0)),
        (Error.WINDOW, changed(stride_y=2)),
        (Error.WINDOW, changed(kernel=KERNEL, pad_top=2, pad_left=1, pad_right=KERNEL)),
        (Error.FAN_IN, changed(channels=shape.lanes + 1)),
        (Error.FAN_IN, changed(kernel=KERNEL, pad_top=2, pad_left=2, channels=shape.lanes // TAPS + 1)),
        (Error.FRAMING, changed(width=3)),
        (Error.FRAMING, changed(width=1)),
        (Error.FRAMING, replace(good, weights=good.weights[: -len(beat)])),
        (Error.FRAMING, replace(good, weights=good.weights + beat)),
        (Error.RECORD, replace(good, weights=b"\xff" * len(beat) * 64 + good.weights)),
        (Error.RECORD, replace(good, weights=beat * 2 + good.weights)),
    ]
    # A fault in the second round, when results have gone out already.
    x, w = spread(rng, 24, shape.feed.slots * shape.design.outputs + 1, 1, np.uint8)
    long = backend.schedule(Job(x, w, np.zeros(len(w), np.int64))).transfers()[0]
    wrong.insert(0, (Error.FRAMING, replace(long, weights=long.weights[: -len(beat)])))
    if shape.places < 2**16 - 1:
        wrong.append((Error.BUFFER, replace(changed(width=shape.places + 1), activations=beat * (shape.places + 1))))
    if not shape.line_depth:
        wrong.append((Error.OPERATION, changed(operation=Operation.UPSAMPLE)))
    else:
        wrong.append((Error.FRAMING, replace(changed(operation=Operation.ADD, width=64), activations=beat)))
        if (width := 2 * shape.line_depth + 1) < 2**16:
            too_wide = changed(operation=Operation.UPSAMPLE, width=width, height=2)
            wrong.append((Error.BUFFER, replace(too_wide, activations=bytes(2 * width * len(beat)), weights=b"")))

    def case(error: Error, transfer: Transfer) -> Case:
        def check(outcomes: Sequence[Outcome], timed: bool) -> str | None:
            status = {name: outcomes[0].fields[name] for name in ("busy", "done", "error")}
            right = status == {"busy": 0, "done": 0, "error": error}
            return None if right else f"expected the error {error.name}; got {status}, for {dict(transfer.descriptor)}"

        return Case("errors", [transfer], check, 50 + len(transfer.activations) // len(beat) * shape.planes)

    return itertools.starmap(case, wrong)


def all_cases(backend: ShellBackend, rng: Generator) -> Iterator[Case]:
    yield from layers(backend, rng)
    if backend.shape.line_depth:
        yield from mixes(backend.shape, rng)
    yield from faults(backend, rng)
    yield from (convolution_case(suite, backend.schedule(job)) for suite, job in backend.model.stimulus(rng))
