import re
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from dexgen.compiler.scales import round_off
from dexgen.design import Design
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows.generation import generate
from dexgen.generated import open_generated
from dexgen.shell.manual import error_table, register_table
from dexgen.shell.registers import BY_NAME, REGISTERS
from dexgen.shell.shape import Shape
from dexgen.support.tools import once, require
from dexgen.verify.backends import ModelBackend
from dexgen.verify.job import Job
from dexgen.verify.shell import cases, reference
from dexgen.verify.shell.backend import ShellBackend
from dexgen.verify.shell.checking import first_failure, sample
from dexgen.verify.shell.cosim import CocotbShell, shell_inputs
from dexgen.verify.shell.device import REPORTS, BusDevice
from dexgen.verify.shell.front_end import FrontEnd, Mix
from dexgen.verify.shell.picture import Picture
from dexgen.verify.shell.reference import Rescale
from dexgen.verify.shell.verilated import VerilatedShell
from dexgen.verify.sim.cosim import Cosimulation, Episode

ROOT = Path(__file__).parents[3]
SMALL = {"shell": "axi", "bus": 64, "buffer_kib": 2}
# The same as in tests/flows/network/test_shell.py, so that it is compiled once.
STREAM = Design("stream", groups=2, lanes=45, filters=2, tile=4, outputs=2, front_end_kib=9, **SMALL)
DEX = Design("dex", groups=2, lanes=9, outputs=2, front_end_kib=0, **SMALL)
PARALLEL = Design("parallel", groups=2, lanes=9, banks=2, tile=3, front_end_kib=0, **{**SMALL, "bus": 128})


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folders = {}

    def make(design):
        if design not in folders:
            generate(design, folders.setdefault(design, tmp_path_factory.mktemp("a shell")))
        return open_generated(folders[design])

    return make


def simulation(generated, simulator="iverilog", **sources):
    return Cosimulation(simulator, {**generated.sources, **sources}, generated.top, generated.ports)


def test_verify_passes_every_suite_on_both_simulators(dexgen, made):
    report = dexgen("verify", made(STREAM).folder, "--json").json
    assert report["passed"] and {"layers", "pieces", "front end", "errors", "masks"} <= report["suites"].keys()
    assert len(report["runs"]) == 3 and all(run["transactions"] for run in report["runs"].values())


@pytest.mark.parametrize("design", [DEX, PARALLEL], ids=str)
def test_other_engines_are_exact_to_the_clock(made, design):
    backend, rng = ShellBackend(design), np.random.default_rng(1)
    chosen = sample(list(cases.layers(backend, rng)), 3000, rng)
    device = CocotbShell(simulation(made(design)), gentle=True)
    assert len(chosen) >= 6 and first_failure(device, chosen, timed=True) is None


@pytest.mark.parametrize("design", [STREAM, PARALLEL], ids=str)
def test_the_verilog_is_free_of_lint(made, design):
    generated = made(design)
    command = [require("verilator"), "--lint-only", "-Wall", "--top-module", generated.top, *generated.sources]
    with once("lint", [command], generated.sources) as step:
        assert "%" not in step.log


def test_the_control_port_and_cancelling(made):
    generated, rng = made(STREAM), np.random.default_rng(0)
    job = Job(rng.integers(0, 256, (9, 5), np.uint8), rng.integers(-9, 9, (9, 5), np.int8), np.zeros(9, int))
    bench = simulation(generated, "verilator")
    inputs = shell_inputs([Episode(transfer) for transfer in ShellBackend(STREAM).schedule(job).transfers()])
    with bench.run_test(Path(__file__).with_name("axi_bench.py"), inputs, []) as step:
        assert "TESTS=2 PASS=2" in step.log


@pytest.mark.parametrize(
    ("module", "right", "wrong", "symptom"),
    [
        ("dexgen_rounder_63_6", r"sticky \|\| odd", "1", "the level at"),
        ("dexgen_shell_packer_8", r"stream_tready \|\|", "1 ||", "changed a beat"),
        ("dexgen_shell_any_ready_1", r" \|\| drop", "", "stopped moving"),
    ],
)
def test_a_planted_fault_is_caught(made, module, right, wrong, symptom):
    generated, backend, rng = made(DEX), ShellBackend(DEX), np.random.default_rng(0)
    broken, count = re.subn(right, wrong, generated.sources[f"{module}.v"])
    x, w = np.arange(12, dtype=np.uint8)[:, None], np.ones((2, 1), np.int8)
    halves = cases.Scales(np.ones(2, int), np.ones(2, int), 0, 0, 255, np.dtype(np.uint8))
    layer = cases.convolution_case("ties", backend.schedule(Job(x, w, np.zeros(2, int)), scales=halves))
    chosen = [layer, layer] if symptom != "stopped moving" else list(cases.faults(backend, rng))[1:2]
    device = CocotbShell(simulation(generated, **{f"{module}.v": broken}))
    assert count == 1 and symptom in first_failure(device, chosen, timed=False)


def test_a_wrong_clock_count_or_counter_is_caught(made):
    backend, device = ShellBackend(STREAM), VerilatedShell(made(STREAM))
    case = next(cases.layers(backend, np.random.default_rng(0)))
    outcomes = device.run(case.transfers)
    for name in ("clocks", "stalls", "cycles", "exits_end", "bank_reads"):
        wrong = [replace(outcomes[0], fields={**outcomes[0].fields, name: outcomes[0].fields[name] + 1}), *outcomes[1:]]
        assert f" {name}; counted" in case.check(wrong, True)


def test_the_front_end_takes_the_papers_cycles_for_a_patch(made):
    front, rng = FrontEnd(Shape.of(STREAM), VerilatedShell(made(STREAM))), np.random.default_rng(0)
    for size, channels, skipped in ((12, 256, 128), (24, 64, 64), (48, 32, 32), (96, 16, 16)):
        a, b = (rng.integers(-128, 128, (size, size, count), np.int8) for count in (channels, skipped))
        operands = a, Rescale(45_001, 16), b, Rescale(5, 2)
        np.testing.assert_array_equal(front.upsample(*operands), reference.merge_and_upsample(*operands))
    assert abs(front.clocks / 357_136 - 1) < 0.001


@pytest.mark.parametrize("size", [(2, 1300, 3), (3, 41, 130)])
def test_the_driver_cuts_rows_that_the_line_buffers_cannot_hold(made, size):
    front, rng = FrontEnd(Shape.of(STREAM), VerilatedShell(made(STREAM))), np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (2, *size), np.int8)
    operands = a, Rescale(3, 1), b, Rescale(1, 1)
    np.testing.assert_array_equal(front.upsample(*operands), reference.merge_and_upsample(*operands))
    np.testing.assert_array_equal(front.add(a, 300, b, 77, 8), reference.add(a, 300, b, 77, 8))


def test_the_reference_is_the_definition():
    for shift in (0, 1, 2, 31, 62, 63):
        near = [k * 2**shift // 2 + offset for k in range(-5, 6) for offset in (-1, 0, 1)]
        values = [value for value in (*near, 2**62 - 1, 1 - 2**62) if abs(value) < 2**62]
        assert round_off(np.array(values), shift).tolist() == [round(Fraction(value, 2**shift)) for value in values]
    x = np.array([[0, 2], [8, 127]], np.int8)[..., None]
    expected = [[0, 0, 2, 2], [2, 10, 25, 33], [6, 28, 73, 96], [8, 38, 97, 127]]
    assert reference.upsample(x)[..., 0].tolist() == expected
    assert reference.rescale(x, Rescale(3, 1)).ravel().tolist() == [0, 3, 12, 127]
    assert reference.add(x, 1, -x, 3, 0).ravel().tolist() == [0, -4, -16, -128]


def test_the_front_end_refuses_what_it_cannot_do():
    x = np.zeros((2, 2, 8), np.int8)
    with pytest.raises(BadInput, match="no front end"):
        FrontEnd(Shape.of(DEX), None)
    with pytest.raises(BadInput, match=r"shapes \(2, 2, 8\) and \(1, 2, 8\)"):
        FrontEnd(Shape.of(STREAM), None).upsample(x, Rescale(), x[:1], Rescale())
    with pytest.raises(BadInput, match="multiplier_a must be from 0 to 65535, not 65536"):
        Mix(1, x, Rescale(65536, 0), x, Rescale()).transfer(Shape.of(STREAM)).writes()


@pytest.mark.parametrize("cells", [1, 2, 7, 30, 1000])
@pytest.mark.parametrize(("kernel", "strides", "pads"), [(3, (1, 2), ((2, 1), (1, 2))), (3, (3, 1), ((0, 0), (1, 1)))])
def test_pieces_fit_the_buffer_and_hold_each_window_once(cells, kernel, strides, pads):
    picture = Picture(np.arange(17 * 23).reshape(17, 23, 1), kernel, strides, pads, -1)
    found = np.zeros((*picture.shape, 9), int)
    for rows, columns in picture.pieces(cells, 4, 10):
        piece = picture.crop(rows, columns)
        assert np.prod([-(-(n + pad[0]) // 3) for n, pad in zip(piece.pixels.shape, piece.pads, strict=False)]) <= cells
        found[np.ix_(rows, columns)] += piece.windows().reshape(len(rows), len(columns), 9)
    np.testing.assert_array_equal(found.reshape(-1, 9), picture.windows())


def test_simulate_gives_the_bare_engines_results_in_more_clocks(dexgen, made, tmp_path):
    rng = np.random.default_rng(0)
    job = Job(
        rng.integers(-128, 128, (70, 100), np.int8), rng.integers(-128, 128, (5, 100), np.int8), np.arange(5), "relu"
    )
    np.savez(tmp_path / "v.npz", x=job.x, w=job.w, bias=job.bias.astype(np.int32))
    command = ["simulate", made(STREAM).folder, "v.npz", "-o", "out.npz", "--mode", "relu", "--json", "--on"]
    model, rtl = (dexgen(*command, on, cwd=tmp_path).json for on in ("model", "rtl"))
    bare = ModelBackend(STREAM.bare).run(job)
    assert model == rtl and rtl["clocks"] > bare.clocks
    with np.load(tmp_path / "out.npz") as out:
        assert np.array_equal(out["value"], np.maximum(job.accumulators(), 0))
        assert np.array_equal(out["cycles"], bare.cycles)


def test_the_driver_runs_over_any_bus(made):
    shell, shape = VerilatedShell(made(STREAM)), Shape.of(STREAM)

    class Link:
        def __init__(self):
            self.words = {BY_NAME["IDENTITY"].offset: shape.identity}
            self.write, self.read = self.words.__setitem__, self.words.__getitem__

        def exchange(self, activations, weights):
            fields = {name: n for r in REGISTERS for name, n in r.unpack(self.words.get(r.offset, 0)).items()}
            assert fields["start"]
            (outcome,) = shell.run([cases.Transfer(fields, activations, weights)])
            self.words |= {register.offset: register.pack(outcome.fields) for register in REPORTS}
            return outcome.results

    job = Job(np.array([[3, 200]], np.uint8), np.array([[5, -2]], np.int8), np.array([7]))
    assert ShellBackend(STREAM, BusDevice(Link(), shape.identity)).run(job).value.tolist() == [[-378]]
    with pytest.raises(CheckFailed, match="has identity"):
        BusDevice(Link(), Shape.of(DEX).identity)


def test_the_c_example_runs_against_the_verilog(made):
    done = subprocess.run(
        [sys.executable, ROOT / "examples/c/run.py", made(STREAM).folder], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.match(r"462 results, [1-9]\d\d above zero, 0 wrong", done.stdout)


def test_the_manual_has_the_register_map():
    page = (ROOT / "docs" / "integration.md").read_text()
    assert register_table() in page and error_table() in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--bus", "64"], "bus is a setting of the shell"),
        (["--engine", "mma", "--shell", "axi"], "the mma engine has no option 'shell'"),
        (["--shell", "axi", "--buffer-kib", "4"], "buffer_kib must be at least 5"),
        (["--outputs", "0"], "outputs must be a whole number from 1 to 32"),
    ],
)
def test_bad_options_get_one_message(dexgen, tmp_path, options, message):
    assert message in dexgen("generate", "-o", tmp_path, *options, status=2).stderr
