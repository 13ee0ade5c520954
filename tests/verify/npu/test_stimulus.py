"""The stimulus of `verify` covers what it claims to."""

from dataclasses import replace

import numpy as np
import pytest

from dexgen.compiler.geometry import Geometry
from dexgen.compiler.operators import arithmetic, movement, pooling, resize
from dexgen.compiler.operators.base import Operator
from dexgen.npu.shape import Memory, Npu
from dexgen.verify.npu.hazards import find_hazard
from dexgen.verify.npu.model import ModelDevice
from dexgen.verify.npu.simulator import simulate
from dexgen.verify.npu.stimulus.faults import faults, sound_program
from dexgen.verify.npu.stimulus.networks import random_networks
from dexgen.verify.npu.stimulus.programs import program_of, random_program
from dexgen.verify.npu.stimulus.sums import close_calls

SMALL = Npu(groups=8, lanes=16, tile=4, requantizers=1, sram_kib=16, bus=64)


def test_the_networks_have_every_operator_and_geometry():
    operators = [
        op for seed in (0, 1) for network in random_networks(SMALL, seed) for op in network.static.graph.operators
    ]
    classes = [own for module in (arithmetic, movement, pooling, resize) for own in vars(module).values()]
    leaves = {
        own for own in classes if isinstance(own, type) and issubclass(own, Operator) and not own.__subclasses__()
    }
    assert len(leaves) == 14
    assert leaves <= set(map(type, operators))
    assert {type(op.geometry) for op in operators if op.kind == "Layer"} == set(Geometry.__args__)


def test_a_seed_gives_the_same_networks():
    first, again, other = ([str(network) for network in random_networks(SMALL, seed)] for seed in (3, 3, 4))
    assert first == again != other


@pytest.mark.parametrize("seed", range(5))
def test_random_programs_have_no_race(seed):
    raw = random_program(SMALL, seed, operations=seed, transfers=40)
    assert find_hazard(raw.program, SMALL, len(raw.arena), [range(len(raw.arena))]) is None


@pytest.mark.parametrize("field", ["prune", "skip"])
def test_the_approximate_policies_change_the_results(field):
    raw = program_of(close_calls(SMALL, rng := np.random.default_rng(0)), SMALL, rng)
    exact = raw.program.computes.copy()
    exact[field] = 0
    programs = raw.program, replace(raw.program, computes=exact)
    arenas = [np.frombuffer(simulate(program, SMALL, raw.network, raw.arena).arena, "u1") for program in programs]
    assert np.count_nonzero(arenas[0] != arenas[1]) > 10


@pytest.mark.parametrize("npu", [SMALL, Npu()], ids=["small", "default"])
def test_the_simulator_agrees_on_each_faults_code(npu):
    sound, device = sound_program(npu, np.random.default_rng(0)), ModelDevice(npu, Memory())
    assert not device.run(sound.network, sound.entry, sound.arena).error
    own = [f for f in faults(npu, sound) if not (f.registers or f.misaligned or f.error.name.startswith("BUS"))]
    assert len(own) > 90
    assert [f.what for f in own if device.run(f.network, sound.entry, sound.arena).error != f.error] == []
