"""The hazard checker passes a right program, and names each fault that is planted in it."""

import numpy as np
import pytest

from dexgen.compiler.npu.stages import Access, Image, Stage, Storage, Sweep, Taps
from dexgen.errors import CheckFailed
from dexgen.npu.commands import COMPUTE, TRANSFER, Opcode, Program
from dexgen.npu.shape import Npu
from dexgen.verify.npu.hazards import Fault, check_hazards, find_hazard, footprints
from dexgen.verify.npu.random_computes import random_computes
from dexgen.verify.npu.simulator import simulate_computes

NPU = Npu(groups=8, lanes=16, tile=4, requantizers=2, sram_kib=16, bus=64)
ONES = dict.fromkeys(("fan_in", "run", "taps", "digits", "tile", "begin", "end", "height"), 1)
PIXELS = {**ONES, "pixels": 2, "columns": 2, "filters": 4, "row_bytes": 8}
STEPS = {"source_pixel_step": 4, "second_pixel_step": 4, "output_pixel_step": 4}


def program(**changes):
    """y = depthwise(x) at 200, and z = depthwise(y) + x at 300, which is stored, and loaded again over x."""
    layer = {"opcode": Opcode.DEPTHWISE, **PIXELS, **STEPS, "weights": 104, "scales": 144}
    load, store = {"opcode": Opcode.LOAD, "runs": 1, "run": 8}, {"opcode": Opcode.STORE, "runs": 1, "run": 8}
    commands = {
        "load0": load | {"region": 1},
        "load1": load | {"address": 104, "run": 76},
        "load2": load | {"region": 1, "offset": 8, "after_stores": 1},
        "compute0": layer | {"after_loads": 2, "output_base": 200},
        "compute1": layer | {"after_computes": 1, "source_base": 200, "combine": 1, "output_base": 300},
        "store0": store | {"region": 1, "offset": 8, "address": 300, "after_computes": 2},
    }
    computes, loads, stores = (
        [fields | changes.get(name, {}) for name, fields in commands.items() if name.startswith(kind)]
        for kind in ("compute", "load", "store")
    )
    return Program(COMPUTE.records(computes), TRANSFER.records(loads), TRANSFER.records(stores))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"compute1": {"output_base": 200}, "store0": {"address": 200}},
        {"compute1": {"output_base": 0}, "store0": {"address": 0}},
        {"compute0": {"x": -3, "row_bytes": 5, "source_base": 3}},
    ],
    ids=["plain", "in place", "over what the one before read", "padded"],
)
def test_a_right_program_passes(changes):
    assert find_hazard(program(**changes), NPU, 16, [range(8)]) is None


@pytest.mark.parametrize(
    ("changes", "fault", "words"),
    [
        (
            {"compute0": {"after_loads": 1}},
            Fault.RACE,
            "compute 0 uses byte 104 of the SRAM without waiting for load 1",
        ),
        ({"compute1": {"after_computes": 0}}, Fault.RACE, "without waiting for compute 0"),
        (
            {"store0": {"after_computes": 1}},
            Fault.RACE,
            "store 0 uses byte 300 of the SRAM without waiting for compute 1",
        ),
        ({"load2": {"after_stores": 0, "after_computes": 2}}, Fault.UNWRITTEN, "load 2 reads byte 8 of the arena"),
        ({"load2": {"after_stores": 0, "after_computes": 1, "offset": 0}}, Fault.RACE, "without waiting for load 2"),
        ({"load2": {"after_stores": 0, "after_computes": 2, "offset": 0, "address": 307}}, Fault.RACE, "byte 307"),
        (
            {"load2": {"after_stores": 0, "after_computes": 2, "offset": 0}, "store0": {"offset": 7}},
            Fault.RACE,
            "arena",
        ),
        (
            {"compute1": {"output_base": 204}},
            Fault.RACE,
            "compute 1 uses byte 204 of the SRAM without waiting for compute 1",
        ),
        ({"compute0": {"output_base": 100}, "compute1": {"source_base": 100}}, Fault.RACE, "compute 0 uses byte 104"),
        (
            {"compute1": {"weights": 200, "filters": 1}},
            Fault.RACE,
            "byte 200 of the SRAM without waiting for compute 0",
        ),
        ({"compute1": {"begin": 0, "tile": 2}}, Fault.UNWRITTEN, "compute 1 adds to sums"),
        ({"compute1": {"scales": 200, "filters": 1}}, Fault.RACE, "byte 200 of the SRAM without waiting for compute 0"),
        ({"load0": {"run": 7}}, Fault.UNWRITTEN, "compute 0 reads byte 7 of the SRAM"),
        ({"load1": {"run": 75}}, Fault.UNWRITTEN, "byte 179"),
        ({"compute1": {"second_base": 1}}, Fault.UNWRITTEN, "byte 8"),
        ({"compute1": {"lookup": 1, "table": 104}}, Fault.UNWRITTEN, "byte 180"),
        ({"load1": {"after_computes": 1}}, Fault.DEADLOCK, "compute 0 and load 1 and store 0 would wait for ever"),
        ({"store0": {"after_loads": 4}}, Fault.DEADLOCK, "store 0"),
        ({"store0": {"offset": 9}}, Fault.INVALID, "store 0"),
        ({"compute1": {"output_base": NPU.sram_bytes - 7}}, Fault.INVALID, "compute 1 reaches beyond the SRAM"),
    ],
)
def test_planted_faults_are_named(changes, fault, words):
    hazard = find_hazard(program(**changes), NPU, 16, [range(8)])
    assert hazard.fault == fault
    assert words in hazard.message


def check(**changes):
    x, y, z = (Image(Storage(name, 8), 1) for name in "xyz")

    def stage(source, output, second=None):
        sweep = Sweep(Opcode.DEPTHWISE, 1, 2, 4, Access(source), Taps(), Access(output), second=second)
        return Stage(output.storage.name, "Conv", output, (sweep,))

    stages = [stage(x, y), stage(y, z, Access(x))]
    check_hazards([program(**changes)], NPU, 16, [stages], [np.arange(2)], {x.storage: 0, z.storage: 8})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"load1": {"address": 0}, **{f"compute{n}": {"weights": 0, "scales": 40} for n in "01"}}, "holds a constant"),
        ({"compute1": {"second_base": 104}}, "compute 1 reads byte 104 of the SRAM, which holds a constant"),
        ({"store0": {"offset": 7, "after_loads": 1}, "load2": {"offset": 0}}, "byte 7 of the arena does not hold 'x'"),
        ({"store0": {"run": 7}, "load2": {"offset": 0}}, "byte 15 of the arena does not hold 'z'"),
    ],
)
def test_buffers_that_overlap_are_found_though_every_wait_is_there(changes, words):
    check()
    assert find_hazard(program(**changes), NPU, 16, [range(8)]) is None
    with pytest.raises(CheckFailed, match=words):
        check(**changes)


@pytest.mark.parametrize("seed", range(6))
def test_footprints_hold_all_that_the_simulator_reads_and_writes(seed):
    computes, sram, _ = random_computes(NPU, seed, 12)
    state = footprints.blank(NPU, 0)
    state.writers[:] = footprints.HOST
    order = np.array([[0, index, 0, 0, 0, 0, 0, 0] for index in range(len(computes))])
    zeros = np.zeros(len(computes), np.int64)
    assert footprints.follow(order, computes, TRANSFER.records([]), 0, zeros, zeros, np.ones((1, 1), bool), state) == -1
    read, written = state.users > 0, state.writers != footprints.HOST
    other = np.where(read, sram, ~sram)
    for content in (sram, other):
        simulate_computes(computes, NPU, content)
    assert written.any()
    assert ((sram == other) == (read | written)).all()
