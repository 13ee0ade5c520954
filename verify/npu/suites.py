"""All the cases of `verify` for an NPU. The simulator runs each first, and must itself give the graph's reference."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dexgen.compiler.npu.compiling import Compiled, compile_graph
from dexgen.compiler.npu.timing import bound
from dexgen.errors import BadInput, CheckFailed
from dexgen.npu.commands import Opcode, Program
from dexgen.npu.registers import ALIGNMENT
from dexgen.npu.shape import AXI_ADDRESS_BITS, Memory, Npu
from dexgen.runtime.inference import run_network
from dexgen.verify.npu.case import Case
from dexgen.verify.npu.device import Entry
from dexgen.verify.npu.firmware import Run
from dexgen.verify.npu.hazards import check_hazards
from dexgen.verify.npu.model import ModelDevice
from dexgen.verify.npu.stimulus.faults import Fault, faults, sound_program
from dexgen.verify.npu.stimulus.networks import SMALL_SRAM_KIB, RandomNetwork, random_networks
from dexgen.verify.npu.stimulus.programs import RawProgram, anywhere, footprint, program_of, random_program
from dexgen.verify.npu.stimulus.sums import close_calls, largest_sums

log = logging.getLogger(__name__)

Episode = tuple[Case, ...]
"""Cases that are played one straight after another."""

NEAR = Memory(latency=6)
_MEMORIES = (NEAR, Memory(64, 20), Memory(5.5, 40), Memory(12, 60), Memory(2.5, 1))
_STALL_PERCENTS = (10, 30, 60)
_PATIENCE = 30  # Times the bound, which stalls do not heed.
_SHORT_CLOCKS = 10_000
_COMPUTES: tuple[dict[str, int], ...] = (
    *[{}] * 8,
    *({"opcode": int(opcode)} for opcode in (Opcode.DEPTHWISE, Opcode.MAXIMUM)),
    {"opcode": Opcode.CONVOLVE, "raw": 1},
    {"opcode": Opcode.CONVOLVE, "begin": 0},
    {"opcode": Opcode.CONVOLVE, "raw": 0, "taps": 1, "run": 1},
)


class Suites:
    """The stimulus that `seed` gives. Its methods raise `CheckFailed` if the compiler or the simulator is wrong."""

    def __init__(self, npu: Npu, seed: int) -> None:
        self.npu, self.seed, self.rng = npu, seed, np.random.default_rng(seed)
        self.sound_program = sound_program(npu, self.rng)
        self.sound = self._raw("errors", "a sound program after it", self.sound_program, NEAR)

    def episodes(self) -> list[Episode]:
        """Each good case as it is and, if it is short, with stalls; then those that end in an error or a reset."""
        good = [
            *self.commands(),
            *(case for each in random_networks(self.npu, self.seed) for case in self.network(each)),
        ]
        short = [case for case in good if case.model.counters["clocks"] < _SHORT_CLOCKS]
        episodes: list[Episode] = [(case,) for case in (*good, *map(self.harassed, short), *self.registers())]
        episodes += [(self._spoilt(fault), self._after("errors")) for fault in faults(self.npu, self.sound_program)]
        return episodes + list(self.resets(short))

    def commands(self) -> Iterator[Case]:
        """Computes of every kind, most of them beside transfers, and transfers alone."""
        seeds = self.rng.integers(2**31, size=len(_COMPUTES) + 10).tolist()
        for fixed in _COMPUTES:
            program = random_program(self.npu, seeds.pop(), 8, 12 * (len(seeds) % 3), **fixed)
            yield self._raw("computes", f"random computes {fixed or ''}".rstrip(), program, self._memory())
        for _ in range(4):
            program = random_program(self.npu, seeds.pop(), 1, 3, spare=100, pixels=3, begin=1)
            yield self._raw("computes", "a short compute", program, NEAR)
        for suite, work in (*[("exits", close_calls)] * 4, ("extremes", largest_sums)):
            program = program_of(work(self.npu, self.rng), self.npu, self.rng)
            yield self._raw(suite, work.__name__.replace("_", " "), program, NEAR)
        for memory in (*_MEMORIES, Memory()):
            yield self._raw("transfers", "random transfers", random_program(self.npu, seeds.pop(), 0, 80), memory)

    def network(self, network: RandomNetwork) -> list[Case]:
        """A case for each of the network's programs; none if the compiler says that the SRAM is too small for it."""
        if not (compiled := self._compiled(network, memory := self._memory())):
            return []
        binary, scheduled, cases = compiled.binary, compiled.schedule, list[Case]()
        arena = np.frombuffer(self.rng.bytes(binary.arena_bytes), np.uint8).copy()

        def execute(index: int) -> None:
            entry = Entry(*binary.entries[index][:4])
            cases.append(self._case(network.suite, str(network), binary.content, entry, arena.tobytes(), memory))
            arena[:] = np.frombuffer(cases[-1].model.arena, np.uint8)

        owners = [computes for computes, _, _ in scheduled.owners]
        check_hazards(compiled.programs, self.npu, len(arena), compiled.lowered.segments, owners, scheduled.offsets)
        outputs = run_network(binary, network.feed, arena, execute, compiled.run_host)
        for name, wanted in ({} if network.approximations else network.static.graph.run(network.feed)).items():
            if not np.array_equal(outputs[name], wanted):
                raise CheckFailed(f"the compiled network does not give the reference's {name!r}: {network}")
        return cases

    def registers(self) -> Iterator[Case]:
        empty = random_program(self.npu, 0, 0)
        yield self._raw("registers", "no commands", replace(empty, constants=bytes(1), arena=bytes(1)), NEAR).untimed()
        long = self._raw("registers", "writes while busy", random_program(self.npu, self.seed, 0, 4), NEAR).untimed()
        yield replace(long, run=replace(long.run, meddled=True))
        yield replace(
            self.sound, suite="registers", what="polling", run=replace(self.sound.run, polled=True), bound=None
        )

    def resets(self, cases: list[Case]) -> Iterator[Episode]:
        """Runs that are cut short at any clock, each followed by a good one."""
        for index in range(48):
            case = self.sound if index % 3 else cases[self.rng.integers(len(cases))]
            run = self.harassed(case).run if index % 4 < 2 else case.run
            at = int(self.rng.integers(case.model.counters["clocks"]))
            run = replace(run, reset="soft" if index % 2 else "hard", reset_at=at, polled=False)
            what = f"a {run.reset} reset at clock {at} of {case.what if case is not self.sound else 'a sound program'}"
            yield replace(case, suite="resets", what=what, run=run, results=0), self._after("resets")

    def harassed(self, case: Case) -> Case:
        """With stalls on every channel, and its regions anywhere: in either order, and at the top of memory too."""
        run, rng, half = case.run, self.rng, 2 ** (AXI_ADDRESS_BITS - 1)
        lasts = [(half - len(region)) // ALIGNMENT for region in (run.network, run.arena)]
        starts = [anywhere(rng, last) * ALIGNMENT for last in lasts]
        network, arena = np.add(starts, rng.permutation([0, half])).tolist()
        run = replace(run, network_address=network, arena_address=arena, seed=int(rng.integers(2**24)))
        run = replace(run, stall_percent=int(rng.choice(_STALL_PERCENTS)))
        return replace(case, run=run, bound=None)

    def _after(self, suite: str) -> Case:
        return replace(self.sound, suite=suite)

    def _spoilt(self, fault: Fault) -> Case:
        sound = self.harassed(self.sound) if self.rng.random() < 0.5 else self.sound
        run = replace(sound.run, network=fault.network, registers=fault.registers, seed=int(self.rng.integers(2**24)))
        if fault.misaligned:
            run = replace(run, registers={fault.misaligned: run.settings[fault.misaligned] | 1 << run.seed % 7})
        if fault.bad_read is not None:
            run = replace(run, bad_read=run.network_address + fault.bad_read)
        if fault.bad_write is not None:
            run = replace(run, bad_write=run.arena_address + fault.bad_write)
        program = Program.decode(fault.network[run.entry.program :] + bytes(1), *run.entry[1:])
        written = _written(program, len(run.arena))
        return replace(sound, what=fault.what, run=run, written=written, results=0, error=fault.error)

    def _memory(self) -> Memory:
        return _MEMORIES[self.rng.integers(len(_MEMORIES))]

    def _compiled(self, network: RandomNetwork, memory: Memory) -> Compiled | None:
        """A large network is given as little of the SRAM as it will take."""
        kib = SMALL_SRAM_KIB if network.suite == "large" else self.npu.sram_kib
        while True:
            try:
                return compile_graph(network.static, replace(self.npu, sram_kib=kib), memory, network.approximations)
            except BadInput as error:
                if kib == self.npu.sram_kib:
                    log.info("Leaving out a network, since %s", error)
                    return None
                kib = min(2 * kib, self.npu.sram_kib)

    def _raw(self, suite: str, what: str, raw: RawProgram, memory: Memory) -> Case:
        return self._case(suite, what, raw.network, raw.entry, raw.arena, memory)

    def _case(self, suite: str, what: str, network: bytes, entry: Entry, arena: bytes, memory: Memory) -> Case:
        program = Program.decode(network[entry.program :], *entry[1:])
        if (model := ModelDevice(self.npu, memory).run(network, entry, arena)).error:
            raise CheckFailed(f"the simulator stops with the error {model.error.name}: {what}")
        most = bound(program, self.npu, memory).clocks
        computes, run = program.computes, Run(network, entry, arena, memory, patience=_PATIENCE * most + 2000)
        results = int((computes["pixels"] * computes["filters"] * computes["end"]).sum())
        return Case(suite, what, run, model, _written(program, len(arena)), results, most)


def _written(program: Program, arena_bytes: int) -> NDArray[np.bool_]:
    """The bytes of the arena that some store covers."""
    written = np.zeros(arena_bytes, np.bool_)
    for store in program.stores:
        fields = dict(zip(program.stores.dtype.names or (), store.tolist(), strict=True))
        places = footprint(fields | {"run": min(fields["run"], arena_bytes)}, "offset")
        written[places[places < arena_bytes]] = True
    return written
