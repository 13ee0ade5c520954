"""The Verilog of the NPU's core under Icarus, against the command simulator."""

import json
from pathlib import Path

import numpy as np

from dexgen.npu.commands import COMPUTE
from dexgen.npu.core import core
from dexgen.npu.shape import READ_LATENCY, WEIGHT_LATENCY, Npu
from dexgen.verify.npu.random_computes import random_computes
from dexgen.verify.npu.simulator import simulate_computes
from dexgen.verify.sim.cosim import Cosimulation

SMALL = Npu(groups=8, lanes=20, tile=3, requantizers=2, sram_kib=16, bus=32)


def episode(computes, sram, stall=0.0, clocks=200_000, spare=0):
    encoded = (COMPUTE.encode(computes[i : i + 1]) for i in range(len(computes)))
    commands = [f"{int.from_bytes(command, 'little') | spare:x}" for command in encoded]
    return {"commands": commands, "sram": sram.tobytes().hex(), "stall": stall, "clocks": clocks}


def play(npu, episodes, simulator="iverilog"):
    top, bench = core(npu), Path(__file__).with_name("core_bench.py")
    settings = {
        "word": npu.word_bytes,
        "latency": READ_LATENCY,
        "weight_latency": WEIGHT_LATENCY,
        "unknown": simulator == "iverilog",
    }
    inputs = {"bench.json": json.dumps({**settings, "episodes": episodes})}
    cosimulation = Cosimulation(simulator, top.sources(), top.name, list(top.ports.values()))
    with cosimulation.run_test(bench, inputs, ["played.json"]) as step:
        return json.loads((step / "played.json").read_text())


def changed(computes, **fields):
    computes = computes.copy()
    for name, value in fields.items():
        computes[name] = value
    return computes


def test_random_commands_give_the_simulators_bytes_under_stalls_and_after_a_reset_in_mid_command():
    computes, sram, _ = random_computes(SMALL, seed=2, count=24)
    assert all(len(set(computes[name])) == 3 for name in ("opcode", "combine", "mode"))
    assert all(len(set(computes[name])) == 2 for name in ("raw", "lookup", "end", "begin"))
    computes["after_computes"][::3] = np.arange(len(computes))[::3]
    cut_short, whole = play(SMALL, [episode(computes, sram, clocks=150), episode(computes, sram, stall=0.2)])
    simulate_computes(computes, SMALL, sram)
    assert len(cut_short["ends"]) < len(whole["ends"]) == len(computes) and not cut_short["idle"]
    assert bytes.fromhex(whole["sram"]) == sram.tobytes() and whole["idle"]


def test_a_depthwise_window_reads_neither_padding_nor_the_columns_that_it_slides_over():
    window = {"opcode": 2, "begin": 1, "taps": 3, "fan_in": 9, "digits": 1, "pixels": 12, "columns": 6, "raw": 1}
    good, sram, _ = random_computes(SMALL, seed=0, **window)
    good = changed(good, x=0, y=0, tap_step=2, row_bytes=100, height=100)
    commands = [changed(good, source_pixel_step=step) for step in (2, 4, 6)]
    commands += [changed(commands[0], **away) for away in ({"x": -50}, {"x": 100}, {"y": -50}, {"y": 100})]
    played = play(SMALL, [episode(command, sram) for command in commands])
    reads = [each["accesses"].get("gather", 0) for each in played]
    assert reads == [2 * (9 + 5 * new) for new in (3, 6, 9)] + [0] * 4
    for command, each in zip(commands, played, strict=True):
        simulate_computes(command, SMALL, after := sram.copy())
        assert bytes.fromhex(each["sram"]) == after.tobytes()


def test_a_command_without_end_finishes_only_once_its_weights_and_inputs_are_read():
    good, sram, _ = random_computes(SMALL, seed=0, opcode=1, begin=1, digits=1, tile=3, pixels=3, fan_in=20)
    good = changed(good, end=0, x=0, y=0, taps=20, tap_step=1, row_bytes=1000, height=100)
    commands = [changed(good, pixels=1, run=20), changed(good, fan_in=5, run=1, after_stores=1)]
    played = play(SMALL, [episode(command, sram) for command in commands])
    assert [each["accesses"] for each in played] == [{"weight": 12, "gather": 3}, {"weight": 5, "gather": 15}]


def test_a_command_waits_for_what_it_names_and_a_bad_one_is_never_started():
    good, sram, _ = random_computes(SMALL, seed=0, opcode=1, begin=1, raw=0, pixels=4, tile=2)
    faults = [
        {name: 0} for name in ("opcode", "pixels", "columns", "filters", "fan_in", "run", "taps", "digits", "tile")
    ]
    faults += [{"opcode": 4}, {"filters": 9}, {"tile": 4}, {"digits": 5}, {"mode": 3}, {"combine": 3}, {"begin": 0}]
    faults += [{"end": 0}, {"end": 0, "opcode": 3, "pixels": 1}, {"table": 1 << 14}, {"row_bytes": 1 << 15}]
    faults += [{"weights": 4}, {"x": 1 << 15}, {"x": -(1 << 15) - 1}]
    bad = [episode(changed(good, **fault), sram, clocks=20) for fault in faults]
    bad.append(episode(good, sram, clocks=20, spare=1 << COMPUTE.used_bits))
    waits = [changed(good, after_loads=1, after_stores=1), changed(good, after_computes=1)]
    waited, stuck, *refused = play(SMALL, [episode(waits[0], sram), episode(waits[1], sram, clocks=80), *bad])
    assert 10 < min(waited["first"]["weight"], waited["first"]["operand"]) < 60 < waited["first"]["gather"]
    assert stuck["blocked"] and stuck["idle"] and not stuck["bad"] and "gather" not in stuck["first"]
    assert [(each["bad"], list(each["first"])) for each in refused] == [(True, [])] * len(bad)
