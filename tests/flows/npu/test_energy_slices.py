"""Slices of commands do what the commands do there, and events are counted as the array meets them."""

import numpy as np
import pytest

from dexgen.compiler.npu.passes import beat_counts
from dexgen.flows.npu.energy import slices
from dexgen.flows.npu.energy.events import compute_events, parallel_steps
from dexgen.npu.commands import COMPUTE, TRANSFER, Opcode, Program, Region
from dexgen.npu.shape import Npu
from dexgen.verify.npu.random_computes import random_computes
from dexgen.verify.npu.simulator import Simulator, simulate_computes

NPU = Npu(groups=8, lanes=16, tile=4, requantizers=1, sram_kib=16, bus=64)


def after(computes, sram):
    changed = sram.copy()
    assert not simulate_computes(computes, NPU, changed).error
    return changed


def test_a_slice_of_a_compute_writes_some_of_its_results():
    cut, writes = 0, []
    for seed in range(60):
        compute, sram, _ = random_computes(NPU, seed, begin=1, end=1)
        whole, count = after(compute, sram), slices.compute_slices(compute, np.array([5]), 1)[0]
        parts = [slices.compute_slice(compute, number, count) for number in range(count)]
        assert sum(part["pixels"][0] for part in parts) == compute["pixels"][0]
        for part in parts:
            own = after(part, sram)
            assert np.array_equal(own[own != sram], whole[own != sram])
            writes.append((own != sram).any())
        cut += count > 1
    assert cut > 20 and np.mean(writes) > 0.95  # A result of one byte may equal what was there.


@pytest.mark.parametrize(("run", "runs"), [(1000, 1), (30, 40), (500, 3)])
def test_a_slice_of_a_load_moves_some_of_its_bytes(run, runs):
    network = np.random.default_rng(0).integers(1, 256, 40_000, np.uint8).tobytes()
    fields = {"offset": 8000, "offset_step": run + 77, "address": 5, "address_step": run + 3}
    load = TRANSFER.records([{"opcode": Opcode.LOAD, "region": Region.NETWORK, "run": run, "runs": runs, **fields}])
    whole, (count,) = np.zeros(NPU.sram_bytes, np.uint8), slices.transfer_slices(load, 128)
    Simulator(slices.alone(load), NPU).run(network, b"", whole)
    for number in range(count):
        (part, arena), own = slices.transfer_slice(load, number, count, (network, b"")), np.zeros_like(whole)
        assert not Simulator(slices.alone(part), NPU).run(b"", arena, own).error
        assert 64 < np.count_nonzero(own) <= 128 and np.array_equal(own[own > 0], whole[own > 0])


def test_the_sram_has_each_load_from_the_compute_that_it_waits_for():
    def copy(output, **waits):
        ones = dict.fromkeys(("pixels", "columns", "filters", "fan_in", "digits", "tile", "begin", "end"), 1)
        window = {"run": 1, "taps": 1, "row_bytes": 1, "height": 1}
        return {"opcode": Opcode.MAXIMUM, **ones, **window, "output_base": output, **waits}

    one = {"run": 1, "runs": 1}
    computes = COMPUTE.records([copy(1, after_loads=1), copy(2, after_loads=2)])
    loads = TRANSFER.records([{"opcode": Opcode.LOAD, **one, "offset": n, "after_stores": n} for n in (0, 1)])
    stores = TRANSFER.records([{"opcode": Opcode.STORE, **one, "region": 1, "address": 1, "after_computes": 1}])
    execution = slices.Execution(0, Program(computes, loads, stores), bytes([7, 9]), bytes(1))
    found = [(sram[:3].tolist(), arena[0]) for sram, arena in slices.states(execution, NPU, [0, 1, 1, 2])]
    assert found == [([7, 0, 0], 0), ([9, 7, 0], 7), ([9, 7, 0], 7), ([9, 7, 9], 7)]


def test_weights_are_read_for_each_tile_unless_they_are_one_slab():
    common = {"opcode": Opcode.CONVOLVE, "pixels": 10, "columns": 10, "filters": 5, "tile": 4, "run": 8, "digits": 1}
    computes = COMPUTE.records([{**common, "begin": 1, "end": 1, "fan_in": fan_in} for fan_in in (16, 40)])
    events = compute_events(computes, 3 * beat_counts(computes, NPU), NPU)
    assert events["weight_bytes"].tolist() == [5 * 20, 3 * 5 * 44]
    assert events["lane_beats"].tolist() == pytest.approx([10 * 5 * 16, 10 * 5 * 40])
    assert events["stored_sums"].tolist() == [0, 10 * 5 * 2]
    assert parallel_steps(computes, Npu(8, 2, 8)).tolist() == [80, 200]
