"""Every client of the SRAM asks at random, and each answer is held against an array of bytes."""

import json
import random
from collections import Counter
from pathlib import Path

import cocotb
from cocotb.triggers import Timer


async def edge(dut):
    await Timer(1, "ns")
    dut.clk.value = 1
    await Timer(1, "ns")
    dut.clk.value = 0
    await Timer(1, "ns")


def request(rng, word, size):
    """Near either end of the SRAM, and now and then past it."""
    address = rng.choice([rng.randrange(3 * word), size + 2 - rng.randrange(3 * word)])
    return {"address": address, "count": rng.choice([word, rng.randint(1, word)]), "offset": rng.randrange(word)}


@cocotb.test()
async def accesses(dut):
    settings, rng = json.loads(Path("bench.json").read_text()), random.Random(0)
    word, size, writers, readers = (settings[name] for name in ("word", "size", "writers", "readers"))
    ports = {**{name: f"{name}_write" for name in writers}, **{name: f"{name}_read" for name in readers}}
    content, offered, due, seen = {}, {}, {}, Counter()
    dut.clk.value, dut.rst.value = 0, 1
    for port in ports.values():
        dut[f"{port}_valid"].value = 0
    await edge(dut)
    dut.rst.value = 0

    for clock in range(settings["clocks"]):
        for name, port in ports.items():
            if name not in offered and rng.random() < 0.2 and clock < settings["clocks"] - 16:
                offered[name] = request(rng, word, size) | (
                    {"data": rng.getrandbits(8 * word)} if name in writers else {}
                )
                if name == "weight":
                    offered[name] |= {
                        "address": offered[name]["address"] & -word,
                        "offset": 0,
                        "both": rng.randrange(2),
                    }
                for field, value in offered[name].items():
                    dut[f"{port}_{field}"].value = value
            dut[f"{port}_valid"].value = name in offered
        await Timer(1, "ns")

        answers = due.pop(clock, {})
        seen["wrong"] += {name for name in readers if dut[f"{name}_data_valid"].value} != answers.keys()
        for owner, expected in {"weight": dict.fromkeys(range(2 * word), 0), **answers}.items():
            found = str(dut[f"{owner}_data_data"].value)[::-1]
            seen["wrong"] += sum(
                found[8 * lane : 8 * lane + 8][::-1] != f"{byte:08b}" for lane, byte in expected.items()
            )
        seen["bytes"] += sum(map(len, answers.values()))
        taken = [name for name in ports if name in offered and dut[f"{ports[name]}_ready"].value]
        seen["wrong"] += taken != [name for name in ports if name in offered][:1]
        for name in taken:
            asked = offered.pop(name)
            further = word * asked.get("both", 0)
            beyond = asked["address"] + further + asked["count"] > size
            places = {
                (asked["offset"] + i) % word: asked["address"] + i for i in range(0 if beyond else asked["count"])
            }
            places |= {further + lane: further + address for lane, address in places.items()}
            if name in writers:
                content |= {address: asked["data"] >> 8 * lane & 255 for lane, address in places.items()}
            else:
                known = {lane: content[address] for lane, address in places.items() if address in content}
                unasked = dict.fromkeys(set(range(word << (name == "weight"))) - places.keys(), 0)
                due.setdefault(clock + settings["latency"][name], {})[name] = {} if beyond else known | unasked
            seen[name] += 1
            seen["beyond"] += beyond
        seen["flagged"] += bool(dut.beyond.value)
        await edge(dut)
    Path("seen.json").write_text(json.dumps(seen))
