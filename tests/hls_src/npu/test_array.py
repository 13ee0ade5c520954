"""The Verilog of the NPU's array under Icarus, against NumPy: with stalls, unknown bytes and a reset in mid-command."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dexgen.codes import RELU, SIGN
from dexgen.hdl import targeting
from dexgen.npu.array.top import array
from dexgen.npu.shape import WEIGHT_LATENCY, Npu
from dexgen.verify.sim.cosim import Cosimulation

STREAM = Npu(groups=8, lanes=19, tile=3, requantizers=2, sram_kib=16)
PARALLEL = replace(STREAM, lanes=2, planes=8, policies=("skip",))


def number(values, dtype):
    return int.from_bytes(np.asarray(values).astype(dtype).tobytes(), "little")


def top_plane(x, skip):
    return max(skip, int(np.where(x < 0, ~x, x).max()).bit_length() - (x.min() >= 0))


def leaves_as(npu, c, before, x, w):
    """What each output of a last pass leaves as, or -1 if it stays."""
    level = c["prune_level"] if (prunes := c["prune"] and "prune" in npu.policies) else 0
    may_rise = c["mode"] == SIGN and "sign" in npu.policies
    may_fall = may_rise or (c["mode"] == RELU and "end" in npu.policies) or (c["mode"] and prunes)
    left = np.full(len(before), -1)
    for r in range(top_plane(x, c["skip"]), c["skip"], -1) if c["exits"] and may_fall else ():
        s = before + ((x >> r << r) * w).sum(axis=0)
        left[(left < 0) & (s + (w.clip(min=0).sum(axis=0) << r) < 2**level)] = 0
        left[(left < 0) & (s + (w.clip(max=0).sum(axis=0) << r) > 0) & may_rise] = 1
    return left


class Work:
    """Random commands, with the array's inputs, and the sums and steps that they should take."""

    def __init__(self, npu, seed):
        self.npu, self.rng = npu, np.random.default_rng(seed)
        self.commands, self.pieces, self.sram, self.sums, self.steps, self.exits = [], [], b"", [], 0, set()
        self.kept, self.planes = None, (8, 8, 6, 2, 0)

    def pick(self, *options):
        return int(self.rng.choice(options))

    def add(self, **fixed):
        npu, pick = self.npu, self.pick
        depthwise = fixed.get("depthwise", pick(0, 0, 1))
        most, tile = npu.taps if depthwise else npu.beat, pick(1, npu.tile, npu.tile)
        c = {"depthwise": depthwise, "filters": pick(1, 3, npu.groups, npu.groups), "tile": tile, "begin": 1}
        c |= {
            "fan_in": pick(1, most - 1, most, most + 1, 2 * most),
            "digits": pick(1, 1, 1, 2),
            "end": pick(0, 1, 1, 1),
        }
        c |= {"mode": pick(0, 1, 2, 2), "exits": pick(0, 1, 1), "prune": pick(0, 1), "prune_level": pick(0, 9, 13, 31)}
        c |= {"skip": pick(0, 0, 0, 2, 7) * ("skip" in npu.policies), "weights": len(self.sram), **fixed}
        c.setdefault("pixels", pick(1, tile, 2 * tile + 1) if c["end"] else pick(1, tile))
        if self.kept is not None:
            c |= {"begin": 0, "tile": npu.tile, "pixels": self.kept.shape[0], "filters": self.kept.shape[1]}
        self.commands.append(c)
        self.run(c, most, is_signed=pick(0, 1))

    def run(self, c, most, is_signed):
        npu, rng, filters, largest = self.npu, self.rng, c["filters"], self.pick(3, 127, 127)
        w = rng.integers(-2 * largest, 2 * largest + 1, (c["digits"], c["fan_in"], npu.groups)).clip(-largest, largest)
        bias = rng.integers(-(2**30), 2**30, (c["digits"], npu.groups)) >> self.pick(0, 14, 18, 24)
        for own, biases in zip(w, bias, strict=True):
            coded = np.where(own < 0, 128 - own, own) if npu.coding == "sign-magnitude" else own
            self.sram += np.vstack([biases >> 8 * np.arange(4)[:, None], coded]).astype(np.uint8).tobytes()
        x = rng.integers(-128, 384, (c["pixels"], c["fan_in"], filters if c["depthwise"] else 1)).clip(0, 255)
        x = x - 128 * is_signed >> 8 - rng.choice(self.planes, (c["pixels"], 1, 1)) >> c["skip"] << c["skip"]
        sums = np.tile(bias[0, :filters], (c["pixels"], 1)) if c["begin"] else self.kept
        passes = list(itertools.product(range(c["digits"]), range(0, c["fan_in"], most)))
        tile = c["pixels"] if len(passes) == 1 else c["tile"]
        for first, (digit, e) in itertools.product(range(0, c["pixels"], tile), passes):
            pixels, own = range(c["pixels"])[first : first + tile], w[digit, e : e + most, :filters]
            for p in pixels:
                beat = x[p, e : e + most]
                self.send(beat, depthwise=c["depthwise"], is_signed=is_signed, closing=int(p == pixels[-1]))
                self.steps += top_plane(beat, c["skip"]) - c["skip"] + 1 if npu.serial else -(-len(beat) // npu.lanes)
                if digit and not e:
                    sums[p] = (sums[p] * 128 + (bias[digit, :filters] & 127)).astype(np.int32)
                before, sums[p] = sums[p].copy(), sums[p] + (beat * own).sum(axis=0)
                if c["end"] and (digit, e) == passes[-1]:
                    left = leaves_as(npu, c, before, beat, own)
                    left[sums[p] < -(2**30)] = -1
                    self.exits |= set(left.tolist())
                    result = np.where(left < 0, sums[p], left)
                    self.sums += [
                        number(part, "<i4") for part in np.split(result, range(filters)[:: npu.requantizers][1:])
                    ]
        self.kept = None if c["end"] else sums

    def send(self, beat, closing, **marks):
        position, word = 0, self.npu.word_bytes
        while position < len(beat):
            data = np.zeros(word, int)
            if marks["depthwise"]:
                count, following = beat.shape[1], position + 1
                data[:count] = beat[position]
            else:
                count = min(self.pick(1, 3, word, word, word), len(beat) - position)
                following = position + count
                data[np.arange(position, following) % word] = beat[position:following, 0]
            last = int(following == len(beat))
            piece = {"data": number(data, np.uint8), "position": position, "count": count, "last": last}
            self.pieces.append({**piece, "closing": closing * last, "slides": 0, "turn": 0, **marks})
            position = following

    def episode(self, stall, clocks=100_000):
        inputs = {"commands": self.commands, "pieces": self.pieces, "sram": self.sram.hex()}
        return {**inputs, "latency": WEIGHT_LATENCY, "stall": stall, "clocks": clocks}


def play(npu, target, episodes, fault=("", "")):
    with targeting(target):
        top = array(npu)
    bench, inputs = Path(__file__).with_name("array_bench.py"), {"episodes.json": json.dumps(episodes)}
    sources = {name: text.replace(*fault) for name, text in top.sources().items()}
    simulation = Cosimulation("iverilog", sources, top.name, list(top.ports.values()))
    with simulation.run_test(bench, inputs, ["played.json"]) as step:
        return json.loads((step / "played.json").read_text())


def check(npu, target, commands, seed=0):
    works = [Work(npu, seed), Work(npu, seed + 1)]
    for work in works * commands:
        work.add()
    played = play(npu, target, [works[0].episode(0.5), works[1].episode(0.2, clocks=61), works[1].episode(0)])
    for work, found in zip(works, played[::2], strict=True):
        assert found["sums"] == work.sums
        assert (found["multiplying"], found["fetched"]) == (work.steps, commands)
    return works[0].exits | works[1].exits


@pytest.mark.parametrize(
    ("npu", "target", "commands", "exits"),
    [
        (STREAM, "asic", 10, {0, 1}),
        (replace(STREAM, coding="twos-complement"), "fpga", 10, {0, 1}),
        (PARALLEL, "asic", 3, set()),
        (replace(PARALLEL, coding="multipliers"), "fpga", 3, set()),
    ],
    ids=["stream", "stream-twos-complement", "parallel", "parallel-multipliers"],
)
def test_sums_and_steps_are_those_of_numpy(npu, target, commands, exits):
    assert check(npu, target, commands) - {-1} == exits


def busy_work():
    """Six passes, each long enough to load the next one's weights."""
    work = Work(replace(STREAM, groups=32, lanes=16, tile=5, requantizers=8), 0)
    work.planes = (8,)
    for _ in range(3):
        work.add(depthwise=0, fan_in=32, digits=1, end=1, mode=0, skip=0, pixels=5, tile=5, filters=32)
    return work


def test_after_the_first_slab_a_pass_loses_one_clock_even_between_commands():
    work = busy_work()
    (found,) = play(work.npu, "asic", [work.episode(0)])
    first_slab = 1 + (4 + 16) // 2 + WEIGHT_LATENCY
    assert found["sums"] == work.sums
    assert found["awaiting_weights"] == first_slab + 6
    assert found.keys().isdisjoint({"awaiting_inputs", "awaiting_outputs"})


def test_a_planted_fault_changes_the_sums():
    work = Work(STREAM, 0)
    work.add(fan_in=STREAM.beat + 1, depthwise=0, digits=2, end=1, mode=0)
    (found,) = play(STREAM, "asic", [work.episode(0)], fault=("digit != 1", "digit == 0"))
    assert len(found["sums"]) == len(work.sums)
    assert found["sums"] != work.sums
