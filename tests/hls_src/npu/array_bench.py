"""The cocotb bench of the NPU's array. It plays `episodes.json`, and records the sums and what each clock was for."""

import json
import random
from collections import Counter, deque
from pathlib import Path

import cocotb
from cocotb.triggers import Timer

ACTIVITIES = ("multiplying", "awaiting_weights", "awaiting_inputs", "awaiting_outputs")
QUIET_CLOCKS = 150


def known(port):
    return int(str(port.value), 2)


class Source:
    def __init__(self, dut, name, items):
        self.dut, self.name, self.items, self.is_offered = dut, name, deque(items), False

    def drive(self, is_willing):
        if self.items and is_willing and not self.is_offered:
            self.is_offered = True
            for field, value in self.items[0].items():
                self.dut[f"{self.name}_{field}"].value = value
        self.dut[f"{self.name}_valid"].value = int(self.is_offered)

    def sample(self):
        if known(self.dut[f"{self.name}_ready"]) and self.is_offered:
            self.items.popleft()
            self.is_offered = False


async def settle(dut):
    await Timer(5, "ns")
    dut.clk.value = 0
    await Timer(10, "ns")


async def rise(dut):
    dut.clk.value = 1
    await Timer(5, "ns")


async def play(dut, commands, pieces, sram, latency, stall, clocks):
    """From a reset of one clock, until `clocks` have passed or nothing moves. Bytes not asked for are unknown."""
    rng, sram, width = random.Random(0), bytes.fromhex(sram), len(dut.data_data)
    sources, answers = [Source(dut, "command", commands), Source(dut, "pieces", pieces)], deque([None] * latency)
    sums, counts, quiet = [], Counter(), 0
    dut.rst.value, dut.command_valid.value, dut.pieces_valid.value, dut.data_valid.value = 1, 0, 0, 0
    await settle(dut)
    await rise(dut)
    dut.rst.value = 0
    for _ in range(clocks):
        for source in sources:
            source.drive(rng.random() >= stall)
        may_read, may_take, answer = rng.random() >= stall, rng.random() >= stall, answers.popleft()
        dut.read_ready.value, dut.sums_ready.value = int(may_read), int(may_take)
        dut.data_valid.value = int(answer is not None)
        dut.data_data.value = "".join(f"{byte:08b}" for byte in reversed(answer or b"")).rjust(width, "0")
        await settle(dut)
        for source in sources:
            source.sample()
        answers.append(None)
        if known(dut.read_valid) and may_read:
            starts = [known(dut.read_address) + i * width // 16 for i in range(1 + known(dut.read_both))]
            answers[-1] = b"".join(sram[at:][: known(dut.read_count)].ljust(width // 16, b"\0") for at in starts)
        if known(dut.sums_valid) and may_take:
            sums.append(known(dut.sums_values))
        high = [name for name in (*ACTIVITIES, "fetched") if known(dut[name])]
        assert len(set(high) - {"fetched"}) <= 1
        counts.update(high)
        quiet = 0 if answers[-1] or "multiplying" in high else quiet + 1
        await rise(dut)
        if quiet > QUIET_CLOCKS:
            break
    return {"sums": sums, **counts}


@cocotb.test()
async def episodes(dut):
    played = [await play(dut, **episode) for episode in json.loads(Path("episodes.json").read_text())]
    Path("played.json").write_text(json.dumps(played))
