"""cocotb: the NPU's core, with an SRAM that stalls at random, and gives unknown bytes beside those asked for."""

import json
import random
from collections import Counter
from pathlib import Path

import cocotb
from cocotb.triggers import Timer
from cocotb.types import LogicArray

READERS = ("operand", "gather", "weight")
FETCH_CLOCKS = 8
LOADS_AT, STORES_AT = 10, 60


class Sram:
    def __init__(self, dut, settings, content, stall, rng):
        self.dut, self.content, self.stall, self.rng = dut, content, stall, rng
        self.word, self.unknown = settings["word"], settings["unknown"]
        self.answers = [None] * settings["latency"]
        self.rows = [None] * settings["weight_latency"]
        self.ports = {name: self.port(f"{name}_read") for name in READERS}
        self.ports = {"result": self.port("result_write"), **self.ports}
        self.data = {name: (dut[f"{name}_data_valid"], dut[f"{name}_data_data"]) for name in READERS}
        self.held = {}

    def port(self, name):
        return [self.dut[f"{name}_{member}"] for member in ("valid", "ready", "address", "count", "offset")]

    def clock(self):
        """Answers, and grants at most one request. Returns whose it was."""
        owner, word = self.answers.pop(0) or (None, None)
        for name, (valid, data) in self.data.items():
            valid.value = name == owner
            if name == owner:
                data.value = word
        rows, (valid, data) = self.rows.pop(0), self.data["weight"]
        valid.value, data.value = rows is not None, rows or 0
        granted, answer, busy = None, None, self.rng.random() < self.stall
        for name, (valid, ready, *fields) in self.ports.items():
            ready.value = not busy
            span = [int(field.value) for field in fields] if valid.value else None
            assert self.held.pop(name, span) == span, f"{name} withdrew a request"
            if span and busy:
                self.held[name] = span
            elif span:
                granted, answer, busy = name, self.access(name, *span), True
        self.answers.append(None if granted == "weight" else answer)
        self.rows.append(answer if granted == "weight" else None)
        return granted

    def access(self, name, address, count, offset):
        assert 0 < count <= self.word and address + count <= len(self.content)
        if name == "weight":
            rows = [
                self.content[address + i * self.word :][:count] for i in range(1 + int(self.dut.weight_read_both.value))
            ]
            return sum(int.from_bytes(bytes(row), "little") << 8 * self.word * i for i, row in enumerate(rows))
        places = [(offset + i) % self.word for i in range(count)]
        if name == "result":
            text = str(self.dut.result_write_data.value)[::-1]
            self.content[address : address + count] = [int(text[8 * i : 8 * i + 8][::-1], 2) for i in places]
            return None
        word = ["X" * 8 if self.unknown else f"{byte:08b}" for byte in self.rng.randbytes(self.word)]
        for place, byte in zip(places, self.content[address : address + count], strict=True):
            word[place] = f"{byte:08b}"
        return name, LogicArray("".join(reversed(word)))


async def play(dut, settings, episode):
    """From one clock of reset until all commands have finished, one is bad, or the episode's clocks are over."""
    commands, content = [int(text, 16) for text in episode["commands"]], bytearray.fromhex(episode["sram"])
    sram = Sram(dut, settings, content, episode["stall"], random.Random(0))
    taken, due, ends, first, accesses = 0, 0, [], {}, Counter()
    for valid, _ in sram.data.values():
        valid.value = 0
    dut.command_valid.value = 0
    for clock in range(-1, episode["clocks"]):
        dut.clk.value, dut.rst.value = 0, clock < 0
        dut.loads.value, dut.stores.value = clock >= LOADS_AT, clock >= STORES_AT
        if clock >= 0:
            ends += [clock] * (int(dut.computes.value) - len(ends))
            if len(ends) == len(commands) or dut.bad.value:
                break
            if granted := sram.clock():
                first.setdefault(granted, clock)
                accesses[granted] += 1
            offered = taken < len(commands) and clock >= due
            dut.command_valid.value, dut.command_data.value = offered, commands[taken] if offered else 0
            if offered and dut.command_ready.value:
                taken, due = taken + 1, clock + FETCH_CLOCKS
        await Timer(1, "ns")
        dut.clk.value = 1
        await Timer(1, "ns")
    status = {name: bool(dut[name].value) for name in ("bad", "idle", "blocked")}
    return {"sram": content.hex(), "ends": ends, "first": first, "accesses": accesses, **status}


@cocotb.test()
async def episodes(dut):
    settings = json.loads(Path("bench.json").read_text())
    played = [await play(dut, settings, episode) for episode in settings["episodes"]]
    Path("played.json").write_text(json.dumps(played))
