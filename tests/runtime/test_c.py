"""The C runtime, on the host's processor."""

import ctypes
import enum
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from dexgen.compiler.npu.binary import Binary
from dexgen.compiler.npu.binary.records import HEADER, Kind, Role
from dexgen.compiler.npu.binary.writing import with_checksum
from dexgen.compiler.npu.compiling import compile_graph
from dexgen.compiler.operators.host import Softmax
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows import generate
from dexgen.generated import open_generated
from dexgen.npu.registers import COUNTERS, Error
from dexgen.runtime.sources import c_sources
from dexgen.support.tools import require, run_step
from dexgen.verify.npu.players import link_with_board
from dexgen.verify.npu.stimulus.networks import random_networks
from dexgen.verify.sim.verilated import run_model

HERE = Path(__file__).parent
SOURCES = c_sources()
UNITS = [name for name in SOURCES if name.endswith(".c")]
Result = enum.IntEnum("Result", re.findall(r"^    DEXGEN_([A-Z_]+)\b", SOURCES["dexgen.h"], re.M), start=0)
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t)
DONE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)


def pointer(array):
    return ctypes.c_void_p(array.ctypes.data)


class Firmware:
    """`firmware.run(network, 0, 0)` is `dexgen_run`, and so on. Arrays are passed as pointers."""

    def __init__(self, library, platform):
        self.library, self.platform, self.free = library, platform, 0
        origin = platform.memory.ctypes.data
        functions = [
            lambda offset, _: platform.read(offset),
            platform.write,
            lambda start, size: platform.clean(start - origin, size),
            lambda start, size: platform.invalidate(start - origin, size),
            lambda start, _: start - origin + platform.address,
        ]
        self.context = CALLBACK(lambda function, *arguments: functions[function](*arguments) or 0)
        self.npu = np.zeros(16, np.uint64)
        library.dexgen_init(pointer(self.npu), ctypes.byref(self.context))

    def __getattr__(self, name):
        def call(*arguments):
            given = (pointer(value) if isinstance(value, np.ndarray) else value for value in arguments)
            return Result(getattr(self.library, f"dexgen_{name}")(*given))

        return call

    def place(self, content):
        own = self.platform.memory[self.free :][: len(content)]
        own[:], self.free = np.frombuffer(content, np.uint8), self.free + len(content) + -len(content) % 128
        return own

    def opened(self, binary):
        network, size = np.zeros(8, np.uint64), ctypes.c_size_t
        assert self.load(network, self.npu, self.place(binary.content), size(len(binary.content))) is Result.OK
        assert self.set_arena(network, self.place(bytes(binary.arena_bytes)), size(binary.arena_bytes)) is Result.OK
        return network

    def infer(self, network, case):
        return self.invoked(network, [case.x], case.binary)

    def invoked(self, network, arrays, binary):
        outputs = {port.name: np.zeros(port.tensor.shape, port.tensor.dtype) for port in binary.outputs}
        inputs, targets = (np.array([a.ctypes.data for a in own], np.uintp) for own in (arrays, outputs.values()))
        assert self.invoke(network, inputs, targets, 1000) is Result.OK
        return outputs


@pytest.fixture
def firmware(library, platform):
    return Firmware(library, platform)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("options", [["-O2"], ["-Os", "-DDEXGEN_NO_SOFTMAX"]], ids=" ".join)
def test_it_compiles_freestanding_with_no_warning(build, compiler, options):
    assert len(list(build(compiler, "-ffreestanding", "-c", *options).glob("*.o"))) == len(UNITS)


def test_it_fits_4_kib_of_rv32_and_needs_only_memcpy_and_its_platform():
    gcc = require("riscv-gcc")
    options = ["-march=rv32imc", "-mabi=ilp32", "-Os", "-ffreestanding", "-DDEXGEN_NO_SOFTMAX", "-nostdlib", "-r"]
    commands = [[gcc, *options, *UNITS, "-o", "all.o"]]
    commands += [[gcc.beside(f"riscv64-unknown-elf-{tool}"), "all.o"] for tool in ("size", "nm")]
    log = run_step("runtime-size", commands, SOURCES).log
    code, *variables = map(int, re.search(r"(\d+)\s+(\d+)\s+(\d+)\s.*all.o", log).groups())
    assert (code <= 4096, variables) == (True, [0, 0])
    assert {name for name in re.findall(r" U (\w+)", log) if not name.startswith(("__", "dexgen_platform"))} == {
        "memcpy"
    }


def test_every_conversion_gives_the_graphs_bits(firmware, case):
    edges = case("edges")
    assert {step.kind for port in edges.binary.ports for step in port.conversions} == set(Kind)
    edges.check(firmware.infer(firmware.opened(edges.binary), edges))


def test_random_networks_give_the_graphs_outputs(firmware, platform):
    exact = [own for own in random_networks(platform.npu, seed=0) if not own.approximations and own.suite != "large"]
    assert len(exact) > 20
    for own in exact:
        binary, firmware.free = compile_graph(own.static, platform.npu).binary, 0
        inputs = [np.ascontiguousarray(own.feed[port.name]) for port in binary.inputs]
        outputs = firmware.invoked(firmware.opened(binary), inputs, binary)
        np.testing.assert_equal(outputs, own.static.graph.run(own.feed), err_msg=str(own))


def test_softmax_gives_the_graphs_bits_over_its_whole_range(library):
    rng = np.random.default_rng(0)
    for spread in np.geomspace(1e-3, 300, 200):
        x, beta = rng.normal(0, spread, 1000).astype(np.float32), float(np.float32(rng.uniform(-1, 2)))
        library.dexgen_softmax(pointer(x), pointer(y := x.copy()), len(x), ctypes.c_size_t(4), ctypes.c_float(beta))
        np.testing.assert_array_equal(y, Softmax("", (), (), 0, beta)(x), strict=True)


def test_a_split_network_runs_program_by_program_and_shares_the_npu(firmware, library, case):
    split, edges = case("split"), case("edges")
    network, other, tensors = firmware.opened(split.binary), firmware.opened(edges.binary), {"x": split.x}
    assert firmware.invoke(network, None, None, 0) is Result.NEEDS_HOST
    library.dexgen_host_nodes.restype = ctypes.c_char_p

    def exchange(role, gap):
        for number, port in enumerate(split.binary.ports):
            if (port.role, port.gap) == (role, gap):
                values = tensors.setdefault(port.name, np.zeros(port.tensor.shape, port.tensor.dtype))
                assert (firmware.read if role % 2 else firmware.write)(network, number, values) is Result.OK
                assert (firmware.write if role % 2 else firmware.read)(network, number, values) is Result.BAD_ARGUMENT

    exchange(Role.INPUT, 0)
    assert library.dexgen_host_nodes(pointer(network), 0) is None
    for program in range(2):
        assert firmware.run(network, program, 0) is Result.OK
        edges.check(firmware.infer(other, edges))
        assert b"LpNormalization" in library.dexgen_host_nodes(pointer(network), program + 1)
        exchange(Role.TO_HOST, program + 1)
        split.compiled.run_host(program + 1, tensors)
        exchange(Role.FROM_HOST, program + 1)
    exchange(Role.OUTPUT, 2)
    split.check({name: tensors[name] for name in split.expected})
    assert firmware.run(network, 2, 0) is Result.BAD_ARGUMENT


def test_an_interrupt_calls_back_once_and_others_wait_meanwhile(firmware, platform, case):
    network, other, endings = firmware.opened(case("edges").binary), firmware.opened(case("split").binary), []
    done = DONE(lambda *ending: endings.append(ending))
    assert firmware.start(network, 0, 0, done) is Result.OK
    refused = (
        firmware.start(other, 0, 0, None),
        firmware.write(network, 0, case("edges").x),
        firmware.poll(firmware.npu),
    )
    assert refused == (Result.BUSY,) * 3
    platform.finish()
    assert platform.irq and not endings
    assert [firmware.poll(firmware.npu) for _ in range(2)] == [Result.OK] * 2
    assert not platform.irq and endings == [(network.ctypes.data, Result.OK)]
    platform.registers |= {name: 7 + index for index, name in enumerate(COUNTERS)}
    firmware.library.dexgen_counters(pointer(firmware.npu), pointer(counters := np.zeros(len(COUNTERS), np.uint32)))
    assert counters.tolist() == list(range(7, 7 + len(COUNTERS)))


@pytest.mark.parametrize(("fault", "result"), [("slow", "TIMEOUT"), ("dead", "TIMEOUT"), ("stuck", "STUCK")])
def test_a_time_out_stops_the_npu(firmware, platform, case, fault, result):
    network, platform.fault = firmware.opened(case("edges").binary), fault
    assert firmware.run(network, 0, 1000) is Result[result]
    assert firmware.run(network, 0, 1000) is Result["BUSY" if fault == "stuck" else result]
    platform.fault, platform.registers["status"] = None, 0
    case("edges").check(firmware.infer(network, case("edges")))


def test_the_npus_error_is_passed_on(firmware, platform, case):
    binary = case("edges").binary
    network = firmware.opened(binary)
    platform.behind[binary.entries[0].offset] = 0
    assert firmware.run(network, 0, 0) is Result.FAILED
    assert firmware.npu.view(np.uint32)[2] == Error.COMMAND and not platform.registers["status"]


def test_the_wrong_npu_or_place_is_refused(firmware, platform, case):
    binary, network = case("edges").binary, np.zeros(8, np.uint64)
    file, size = firmware.place(binary.content), ctypes.c_size_t(len(binary.content))
    assert firmware.load(network, firmware.npu, file[64:], size) is Result.MISALIGNED
    for register, result in (("identity", Result.WRONG_NPU), ("design", Result.WRONG_DESIGN)):
        platform.registers[register] ^= 1
        assert firmware.load(network, firmware.npu, file, size) is result
        assert firmware.run(network, 0, 0) is Result.BAD_ARGUMENT
        platform.registers[register] ^= 1
    assert firmware.load(network, firmware.npu, file, size) is Result.OK
    arena, size = platform.memory[firmware.free :], binary.arena_bytes
    assert firmware.set_arena(network, arena, ctypes.c_size_t(size - 1)) is Result.NO_ARENA
    assert firmware.set_arena(network, arena[4:], ctypes.c_size_t(size)) is Result.MISALIGNED
    assert firmware.run(network, 0, 0) is Result.NO_ARENA


def damaged(content, rng):
    """Files with what the loader must say of each; or with None, if their checksums are right and their tables not."""
    yield content, Result.OK
    yield b"PK" + content[2:], Result.NOT_A_NETWORK
    yield content[:4] + b"\2" + content[5:], Result.WRONG_VERSION
    for size in (*range(0, 200, 7), *rng.integers(200, len(content), 30), len(content) - 1):
        yield content[:size], Result.TRUNCATED
    for bit in rng.integers(12 * 8, 8 * len(content), 200):
        changed = bytearray(content)
        changed[bit // 8] ^= 1 << bit % 8
        yield bytes(changed), Result.DAMAGED
    words = np.frombuffer(content, "<u4")
    tables = np.frombuffer(content, HEADER.dtype, 1)["entries"][0]
    places = np.r_[6 : HEADER.dtype.itemsize // 4, tables // 4 : len(words)]
    for place in (*places, *rng.choice(places, 1500)):
        changed = words.copy()
        for at in (place, *rng.choice(places, rng.integers(2))):
            old = int(words[at])
            values = 0, 1, 2, old + 1, old - 1, old * 2, 2**31, 2**32 - 1, len(content), rng.choice(words[places])
            changed[at] = int(rng.choice(values)) % 2**32
        yield with_checksum(changed.tobytes()), None


@pytest.mark.parametrize(("compiler", "name"), [("gcc", "edges"), ("clang", "split")])
def test_no_damaged_file_gets_past_the_sanitizers(build, case, compiler, name):
    sanitizers = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    loader = build(compiler, "-O1", *sanitizers, HERE / "loader.c", "-o", "loader") / "loader"
    binary = case(name).binary
    files, expected = zip(*damaged(binary.content, np.random.default_rng(0)), strict=True)
    stream = struct.pack("<II", binary.identity, binary.design) + b"".join(struct.pack("<I", len(f)) + f for f in files)
    done = subprocess.run([loader], input=stream, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    results = [Result(int(word)) for word in done.stdout.split()]
    pairs = list(zip(results, expected, strict=True))
    assert [pair for pair in pairs if pair[1] not in (None, pair[0])] == []
    assert min(pairs.count((result, None)) for result in (Result.OK, Result.DAMAGED)) > 200
    for file, wanted in list(zip(files, expected, strict=True))[1:500]:
        try:
            Binary.parse(file)
        except BadInput:
            continue
        assert wanted is None


def test_it_runs_the_verilated_npu(case, tmp_path):
    edges, npu = case("edges"), case("edges").binary.npu
    generate(Design(shell="npu", groups=npu.groups, lanes=npu.lanes, sram_kib=npu.sram_kib), tmp_path)
    units = [word for unit in UNITS for word in ("-x", "c", unit)]
    command = [require("cxx"), "-std=c99", "-O1", "-nostdlib", "-r", *units, "-o", "runtime.o"]
    runtime = run_step("runtime", [command], SOURCES, ["runtime.o"]) / "runtime.o"
    files = {**SOURCES, "firmware.cpp": HERE / "verilated.cpp"}
    firmware = link_with_board(open_generated(tmp_path), "firmware", files, ["firmware.cpp"], str(runtime))
    inputs = {"network.bin": edges.binary.content, "input.bin": edges.x.tobytes()}
    outputs, _ = run_model(firmware, inputs, ["outputs.bin"])
    assert outputs["outputs.bin"] == b"".join(array.tobytes() for array in edges.expected.values())
