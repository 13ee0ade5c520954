"""The timing model against the RTL's counters, and the bound against a search for slow inputs."""

from dataclasses import replace

import numpy as np
import pytest

from dexgen.compiler.npu.timing import Timer, bound
from dexgen.design import Design
from dexgen.errors import CheckFailed
from dexgen.flows.npu.devices import open_device
from dexgen.npu.commands import COMPUTE, TRANSFER, Program
from dexgen.npu.design import npu_of
from dexgen.npu.shape import Memory
from dexgen.verify.npu.firmware import Firmware, Run
from dexgen.verify.npu.model import ModelDevice
from dexgen.verify.npu.simulator import simulate
from dexgen.verify.npu.stimulus.programs import random_program

DESIGN = Design(shell="npu", groups=8, lanes=16, sram_kib=16)
NPU = npu_of(DESIGN)
MEMORIES = (Memory(), Memory(64, 20), Memory(5.5, 40), Memory(2.5, 1))


@pytest.fixture(scope="module")
def on_rtl():
    player = open_device("rtl", DESIGN).player

    def play(raw, memory, **options):
        firmware = Firmware(NPU)
        observe = firmware.add(Run(raw.network, raw.entry, raw.arena, memory, 10**6, **options))
        return observe(player.play([firmware.script])[0]).counters

    return play


@pytest.mark.parametrize("seed", range(8))
def test_every_counter_equals_the_hardwares_and_stays_under_the_bound(on_rtl, seed):
    raw, memory = random_program(NPU, seed, 10, 20 * (seed % 3)), MEMORIES[seed % 4]
    counters = on_rtl(raw, memory)
    assert ModelDevice(NPU, memory).run(raw.network, raw.entry, raw.arena).counters == counters
    assert counters["clocks"] <= bound(raw.program, NPU, memory).clocks


def test_the_regions_addresses_are_followed(on_rtl):
    raw, memory = random_program(NPU, 0, 4, 60), Memory()
    planes = simulate(raw.program, NPU, raw.network, raw.arena).planes
    aligned, moved = (Timer(raw.program, NPU, memory, addresses=(a, a)).run(planes).counters for a in (0, 128))
    assert aligned != moved == on_rtl(raw, memory, network_address=128, arena_address=2**20 + 128)


def test_the_worst_input_takes_all_planes_on_the_hardware_too(on_rtl):
    raw, memory = random_program(NPU, 1, 8, flip=0, is_signed=0, pad=255, raw=1, skip=0), Memory()
    raw = replace(raw, constants=b"\xff" * len(raw.constants))
    assert on_rtl(raw, memory) == Timer(raw.program, NPU, memory).run().counters


def test_fewer_planes_can_take_longer_but_never_pass_the_bound():
    rng, slower = np.random.default_rng(0), 0
    for seed in range(12):
        program, memory = random_program(NPU, seed, 6, 12).program, MEMORIES[seed % 4]
        timer = Timer(program, NPU, memory)
        planes, full = timer.all_planes(), timer.run().clocks
        slowest = full
        for _ in range(40):
            tried, start = planes.copy(), rng.integers(len(planes))
            part = slice(start, start + rng.integers(1, 64))
            tried[part] = np.minimum(timer.all_planes()[part], rng.integers(1, 9))
            if (clocks := timer.run(tried).clocks) >= slowest:
                planes, slowest = tried, clocks
        assert slowest <= bound(program, NPU, memory).clocks
        slower += slowest > full
    assert slower


@pytest.mark.parametrize("seed", range(8))
def test_a_faster_memory_never_passes_the_bound(seed):
    program, memory = random_program(NPU, seed, 6, 24).program, MEMORIES[seed % 4]
    most = bound(program, NPU, memory).clocks
    for width, delay in ((1, 0.9), (1.05, 1), (1.5, 0.5), (4, 1), (1, 0)):
        faster = Memory(memory.bytes_per_clock * width, int(memory.latency * delay))
        assert Timer(program, NPU, faster).run().clocks <= most


def test_a_faster_memory_can_take_longer_by_crowding_the_srams_port():
    ones = dict.fromkeys(("fan_in", "run", "taps", "digits", "tile", "begin", "end", "combine", "height"), 1)
    addition = {"opcode": 2, **ones, "pixels": 2000, "columns": 2000, "filters": 6, "row_bytes": 6}
    load = {"opcode": 4, "address": 8192, "run": 8192, "runs": 8}
    program = Program(COMPUTE.records([addition]), TRANSFER.records([load]), TRANSFER.records([]))
    slow, fast = (Timer(program, NPU, Memory(rate, 40)).run().clocks for rate in (5, 64))
    assert 1.1 * slow < fast <= bound(program, NPU, Memory(5, 40)).clocks


def test_a_profile_accounts_for_each_command():
    program = random_program(NPU, 3, 6, 12).program
    profile = Timer(program, NPU, Memory()).run()
    for commands, starts, ends in zip(vars(program).values(), profile.starts, profile.ends, strict=True):
        assert (starts < ends).all() and (np.diff(ends) > 0).all()
        for name, before in zip(("after_computes", "after_loads", "after_stores"), profile.ends, strict=True):
            assert (starts >= np.append(0, before)[commands[name]]).all()
    computes, loaded, stored = program.computes, *(own["run"] @ own["runs"] for own in (program.loads, program.stores))
    widths = np.where((computes["raw"] == 1) & (computes["opcode"] != 3), 4, 1) * computes["end"]
    total = profile.total
    assert total.sram_bytes_written == loaded + widths * computes["filters"] @ computes["pixels"]
    assert total.sram_bytes_read > total.bytes_written == stored
    assert total.sram_bytes_read / NPU.bank_bytes <= total.bank_reads <= total.sram_bytes_read


def test_without_overlap_no_transfer_runs_beside_a_compute():
    program = random_program(NPU, 3, 8, 30).program

    def shared_clocks(profile):
        busy = np.zeros((3, profile.clocks), bool)
        for row, starts, ends in zip(busy, profile.starts, profile.ends, strict=True):
            for start, end in zip(starts, ends, strict=True):
                row[start:end] = True
        return (busy[0] & busy[1:].any(axis=0)).sum()

    together, apart = (Timer(program, NPU, Memory(), overlap=overlap).run() for overlap in (True, False))
    assert shared_clocks(together) > 0 == shared_clocks(apart)
    assert apart.clocks > together.clocks
    assert apart.total.external_bytes == together.total.external_bytes


def test_a_deadlock_is_reported():
    program = random_program(NPU, 0, 2).program
    loads = program.loads.copy()
    loads["after_stores"] = 1
    with pytest.raises(CheckFailed, match="never end"):
        bound(Program(program.computes, loads, program.stores), NPU, Memory())
