import json
import os
import subprocess
import sys

import pytest

from dexgen.verify.tools import cache_dir

SMALL = ("--groups", 3, "--lanes", 5)


def test_run_from_another_folder_with_spaces_everywhere(dexgen, tmp_path):
    cache, work = tmp_path / "a cache", tmp_path / "my work's $HOME"
    cache.mkdir()
    work.mkdir()
    (cache / "dexgen-tools").symlink_to(cache_dir() / "dexgen-tools")
    environment = {**os.environ, "DEXGEN_CACHE": str(cache), "TMPDIR": str(work)}
    done = dexgen("run", "--groups", 1, "--lanes", 2, "--json", cwd=work, env=environment)
    assert done.json["generate"]["top"] == "dex_pe"
    assert done.json["verify"]["passed"] and done.json["synth"]["timing_met"]
    assert "Checking" in done.stderr
    assert [path.name for path in work.iterdir()] == ["generated"]


def test_run_prints_area_and_timing(dexgen, small):
    printed = dexgen("run", "-o", small, *SMALL).stdout
    assert all(words in printed for words in ("Verify  passed", "mm²", "against 2 ns: met", "dex_group_5"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["generate", "--groups", "-1"], "groups must be a whole number from 1 to 128"),
        (["generate", "--config", "absent.toml"], "cannot read absent.toml"),
        (["generate", "-o", "file", *SMALL], "not a folder"),
        (["generate", "-o", "file/below", *SMALL], "Not a directory"),
        (["run", "--period", "nan"], "period must be from 0.05 to 1000 ns"),
        (["run", "--liberty", "file"], "not a usable Liberty file"),
        (["verify", "."], "holds no design.json"),
        (["synth", "absent"], "holds no design.json"),
    ],
)
def test_bad_input_exits_2_with_one_message(dexgen, tmp_path, arguments, cause):
    (tmp_path / "file").write_text("precious")
    done = dexgen(*arguments, "--json", status=2, cwd=tmp_path)
    assert cause in done.stderr and len(done.stderr.splitlines()) == 1
    assert cause in done.json["error"]
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "precious")]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 99}, "upgrade dexgen"), ({"ports": 3}, "damaged"), ({"top": "a; exec rm"}, "not a Verilog name")],
)
def test_a_damaged_design_json(dexgen, small, change, cause):
    path = small / "design.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert cause in dexgen("synth", small, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"numpy", "myhdl"}), (["generate", *map(str, SMALL)], set())],
)
def test_help_and_generate_stay_light(tmp_path, arguments, unwanted):
    program = f"from dexgen.flows.cli import cli, sys; cli({arguments}, standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path, check=True)
    assert not set(loaded.stdout.split()) & {*unwanted, "onnx", "onnxruntime", "numba", "matplotlib", "dask", "jinja2"}


def test_doctor_says_what_is_there(dexgen, tmp_path):
    assert dexgen("doctor", "--install", "--json").json["ready"]
    bare = dexgen("doctor", "--json", env={"PATH": str(tmp_path), "DEXGEN_CACHE": str(tmp_path)}).json
    assert not bare["ready"] and bare["tools"]["yosys"]["path"] is None
    assert "doctor --install" in bare["tools"]["yosys"]["how_to_get"]
