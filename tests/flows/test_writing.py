"""The rules for outputs, over every command and every option that writes. Click says which those are."""

import ast
import copy
import json
import re
import shutil
from pathlib import Path

import click
import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from PIL import Image

from dexgen import flows
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows.cli import cli
from dexgen.flows.cli.guard import OUTPUT_FOLDER, OutputFile, guarded
from dexgen.flows.cli.options import PATH
from dexgen.support.files import MARK
from dexgen.support.outputs import overwriting, write_file
from dexgen.support.seal import State, blank_seal, state_of

ROOT = Path(__file__).parents[2]
COMMANDS = {name: cli.get_command(click.Context(cli), name) for name in cli.list_commands(click.Context(cli))}
TINY = ["--groups", "1", "--lanes", "8"]
RUNS = {
    "calibrate": ["model.onnx", "data.npz", "--uniform", "--budget", "50", *TINY],
    "compile": ["model.onnx", "--groups", "8", "--lanes", "16"],
    "fpga": ["pe"],
    "generate": TINY,
    "infer": ["model.onnx", "x.npy", *TINY],
    "pnr": ["pe"],
    "power": ["pe", "v.npz"],
    "quantize": ["float.onnx", "real.npy"],
    "report": ["pe"],
    "run": TINY,
    "simulate": ["pe", "v.npz", "--on", "model"],
    "sweep": ["spec.toml"],
    "synth": ["pe"],
    "verify": ["pe"],
}
"""Arguments with which each command that writes does its work, in the folder of the fixture `home`."""


def params(name, test):
    return [param for param in COMMANDS[name].params if isinstance(param.type, click.Path) and test(param.type)]


def outputs(name):
    return params(name, lambda kind: isinstance(kind, OutputFile))


def inputs(name):
    return params(name, lambda kind: not isinstance(kind, OutputFile) and kind is not OUTPUT_FOLDER)


FILES = [pytest.param(name, p, id=f"{name} {p.opts[-1]}") for name in COMMANDS for p in outputs(name)]
FOLDERS = [name for name in COMMANDS if params(name, lambda kind: kind is OUTPUT_FOLDER)]


def usual(param):
    return f"{param.name}{Path(param.metavar).suffix}"


def invoke(name, *more, **paths):
    """The command's usual run, with `paths` in the place of the parameters that they name."""
    words, command = list(RUNS[name]), COMMANDS[name]
    paths = {**{param.name: usual(param) for param in outputs(name) if param.required}, **paths}
    for place, param in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        words[place : place + 1] = [paths[param.name]] if param.name in paths else words[place : place + 1]
    words += [
        w for p in command.params if isinstance(p, click.Option) and p.name in paths for w in (p.opts[0], paths[p.name])
    ]
    return CliRunner().invoke(cli, [name, *map(str, words), *more], catch_exceptions=False)


def snapshot():
    return {path: path.is_file() and (path.stat().st_ino, path.read_bytes()) for path in Path().rglob("*")}


def refused(cause, name, *more, **paths):
    before = snapshot()
    done = invoke(name, *more, **paths)
    assert (done.exit_code, done.stdout) == (2, ""), done.output
    assert re.fullmatch(f"Error: .*({cause}).*\n", done.stderr), "work began, or the cause is another"
    assert snapshot() == before


@pytest.fixture
def home(tmp_path, monkeypatch, classifier):
    shutil.copytree(classifier, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    flows.generate(Design(groups=1, lanes=8), "pe")
    np.save("x.npy", x := np.load("data.npz")["x"])
    np.savez("v.npz", x=x[:2], w=rng.integers(-127, 128, (2, 8), np.int8))
    np.save("real.npy", rng.normal(size=(64, 8)).astype(np.float32))
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[N, 8] x) => (float[N, 32] y) { y = MatMul(x, w) }'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(rng.normal(size=(8, 32)).astype(np.float32), "w"))
    onnx.save(model, "float.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    Path("spec.toml").write_text('groups = 1\nlanes = 8\nmodel = "model.onnx"\ninputs = "data.npz"\n')
    return tmp_path


def test_no_command_or_option_escapes_these_tests():
    assert {name for name in COMMANDS if outputs(name) or name in FOLDERS} == RUNS.keys()
    assert len(FILES) >= 7
    for name, command in COMMANDS.items():
        assert any(param.name == "force" for param in command.params) == (name in RUNS)
        for param in command.params:
            if re.fullmatch(r"DIR|FILE|.*\.[a-z]+", param.metavar or ""):
                assert isinstance(param.type, click.Path), f"{name} {param.name} names a file"
            if param.name == "output" or re.match("Gets|Also write", getattr(param, "help", None) or ""):
                assert param not in inputs(name), f"{name} {param.name} is written"


def test_an_output_that_is_declared_as_an_input_cannot_be_written(home):
    @click.command()
    @click.option("--log", type=PATH)
    def careless(log, **others):
        write_file(log, blank_seal("log"), "log")

    careless.params.append(copy.copy(outputs("infer")[0]))
    with pytest.raises(BadInput, match="is an input"):
        guarded(careless)(["-o", "a", "--log", "b"], standalone_mode=False)


def test_only_the_plumbing_and_scratch_files_are_written_directly():
    writers = {
        "write_text",
        "write_bytes",
        "savez",
        "savez_compressed",
        "savefig",
        "save",
        "copyfile",
        "copy2",
        "tofile",
    }
    scratch = re.compile(r"scratch|buffer|png|paths\[name\]|played\.json")
    calls = [
        f"{path.relative_to(ROOT)}: {ast.unparse(node)}"
        for folder in ("hls_src", "compiler", "verify", "flows")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in writers
    ]
    assert calls
    assert [call for call in calls if not scratch.search(call.partition(": ")[2])] == []


@pytest.mark.parametrize(("name", "output"), FILES)
def test_an_output_is_never_an_input_or_another_output(home, name, output):
    write_file("ours", blank_seal(output.type.kind), output.type.kind)
    Path("soft").symlink_to("ours")
    Path("hard").hardlink_to("ours")
    Path("here").symlink_to(".")
    for alias in ("ours", home / "pe/../ours", "soft", "hard", "here/ours"):
        for param in inputs(name):
            refused("is an input", name, "--force", **{output.name: alias, param.name: "ours"})
        for other in (param for param in outputs(name) if param is not output):
            refused("name of its own", name, "--force", **{output.name: alias, other.name: "ours"})
            refused("name of its own", name, "--force", **{output.name: "new", other.name: "here/new"})
    if name in FOLDERS:
        for file in (path for path in Path("pe").rglob("*") if path.is_file() and path.name != "lock"):
            refused("is an input", name, "--force", **{output.name: file})


@pytest.mark.parametrize(("name", "output"), FILES)
def test_an_output_replaces_only_an_unedited_one_of_its_kind(home, name, output):
    path, kind = Path(usual(output)), output.type.kind
    given = {output.name: path}
    for _ in range(2):
        assert (done := invoke(name, **given)).exit_code == 0, done.output
        assert state_of(path, kind) is State.UNEDITED
    readers = {".json": lambda p: json.loads(p.read_text()), ".npz": lambda p: dict(np.load(p))}
    readers |= {".png": lambda p: Image.open(p).verify(), ".onnx": onnx.checker.check_model}
    readers.get(path.suffix, Path.read_text)(path)

    path.chmod(0o444)
    refused("read-only", name, **given)
    path.chmod(0o644)
    ours = path.read_bytes()
    earlier = re.sub(rb": [a-z ]+ [0-9a-f]{32}", b"", ours)
    write_file("other", blank_seal("something else"), "something else")
    others = {ours + b"\n": "changed since", earlier: "no checksum", f"Not {MARK}.".encode(): "no checksum"}
    for content, cause in {**others, Path("other").read_bytes(): "another kind", b"mine": "did not write"}.items():
        path.write_bytes(content)
        refused(cause, name, **given)
    path.chmod(0o444)
    assert invoke(name, "--force", **given).exit_code == 0
    assert state_of(path, kind) is State.UNEDITED


@pytest.mark.parametrize(("name", "output"), FILES)
def test_a_place_that_can_hold_no_file_gets_a_message(home, name, output):
    Path("loop").symlink_to("loop")
    for path in ("loop", "loop/a.png", "pe", "x.npy/a.png", "/dev/null", "n" * 300):
        refused("cannot write|back to itself", name, "--force", **{output.name: path})


@pytest.mark.parametrize("name", [name for name in RUNS if inputs(name)])
def test_a_path_that_cannot_be_read_gets_a_message(home, name):
    Path("loop").symlink_to("loop")
    Path("dangling").symlink_to("nowhere")
    beside = {"model": "model.onnx", "inputs": "x.npy"} if name in ("power", "report") else {}
    for param in inputs(name):
        for path in ("loop", "loop/a", "dangling", "pe", "x.npy/a", "n" * 300):
            done = invoke(name, **{**beside, param.name: path})
            assert done.exit_code in (2, 3) and done.stderr.count("Error: ") == 1, (param.name, path)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_strangers_file_in_a_folder_stops_a_command_before_its_work(home, name):
    (folder,) = params(name, lambda kind: kind is OUTPUT_FOLDER)
    Path("loop").symlink_to("loop")
    for path in ("loop", "loop/a", "x.npy"):
        refused("cannot write|back to itself|holds no design.json", name, "--force", **{folder.name: path})
    own = {"generate": "files.f", "run": "synth/result.json", "sweep": "results.csv", "report": "report.html"}
    own["compile"] = "network.h"
    if name != "simulate":
        root = Path("pe" if isinstance(folder, click.Argument) else "new")
        (file := root / own.get(name, f"{name}/result.json")).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
        refused("did not write", name, **{folder.name: root})


def test_files_that_an_input_names_are_inputs(home):
    refused("is an input", "quantize", "--force", output="weights.bin")
    onnx.save(onnx.load("model.onnx"), "split.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    for name in ("infer", "calibrate"):
        refused("is an input", name, "--force", model="split.onnx", output="w.bin")
    Path("out").mkdir()
    Path("data.npz").rename("out/results.csv")
    Path("spec.toml").write_text(Path("spec.toml").read_text().replace("data.npz", "out/results.csv"))
    refused("is an input", "sweep", "--force", output="out")
    Path("out/recommended.toml").write_text("groups = 1\n")
    refused("is an input", "sweep", "--force", spec="out/recommended.toml", output="out")


def test_the_python_functions_follow_the_same_rules(home):
    before = snapshot()
    for write in (
        lambda path: flows.simulate("pe", "v.npz", path, on="model"),
        lambda path: flows.power("pe", "v.npz", saif=path),
        lambda path: flows.write_report("pe", path, model="model.onnx", inputs="v.npz"),
    ):
        for path in ("v.npz", "pe/design.json"):
            with pytest.raises(BadInput, match="is an input"), overwriting():
                write(path)
        with pytest.raises(BadInput, match="another kind"):
            write("plan.json")
    assert snapshot() == before
    with overwriting():
        flows.simulate("pe", "v.npz", "plan.json", on="model")
    assert np.load("plan.json")["value"].shape == (2, 2)


def test_a_folders_page_goes_with_its_design_and_edits_to_it_are_kept(home):
    page = Path(flows.write_report("pe")["report"])
    flows.generate(Design(groups=1, lanes=8), "pe")
    for number, renew in enumerate((flows.write_report, lambda pe: flows.generate(Design(groups=1, lanes=2), pe))):
        page.write_text(mine := f"{page.read_text()}<!-- note {number} -->")
        renew("pe")
        assert mine in [path.read_text() for path in Path("pe").glob("edited/*/report.html")]
    assert not page.exists()
