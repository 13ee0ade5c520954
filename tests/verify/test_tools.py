import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dexgen.errors import ToolError
from dexgen.verify.tools import Tool, find, run_step
from dexgen.verify.tools.cache import KEEP_SECONDS, trim

SHELL = Tool("sh", Path("/bin/sh"), "1")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DEXGEN_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache"


def shell(script, tool=SHELL, text="1", **options):
    return run_step("test", [[tool, "-c", script]], {"in": text}, ["out"], **options)


def alive(pid):
    state = Path(f"/proc/{pid}/stat")
    for _ in range(200):
        if not state.exists() or ") Z " in state.read_text():
            return False
        time.sleep(0.05)
    return True


def test_a_step_is_cached_by_its_inputs_and_tool_version(cache):
    assert not shell("cp in out").cached
    assert shell("cp in out").cached
    assert (shell("cp in out", text="2") / "out").read_text() == "2"
    assert not shell("cp in out", Tool("sh", SHELL.path, "2")).cached


def test_a_step_can_be_replayed_by_hand(cache):
    step = shell("cp in out")
    (step / "out").unlink()
    subprocess.run(["sh", step / "replay.sh"], check=True)
    assert (step / "out").read_text() == "1"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("cp in out; exit 4", "exited with status 4"),
        ("cp in out; echo 'Error: no such cell'", "reported 'Error: no such cell'"),
        ("echo fine", "did not write out"),
    ],
)
def test_a_failure_is_never_a_result(cache, script, cause):
    shell("cp in out")
    for _ in range(2):
        with pytest.raises(ToolError, match=cause) as failure:
            shell(script)
    assert (failure.value.step / "replay.sh").exists()


def test_a_time_limit_ends_the_tools_children_too(cache):
    with pytest.raises(ToolError, match="past its limit") as failure:
        shell("sleep 100 & echo $!; wait", seconds=1)
    assert not alive(int(failure.value.step.log))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_tool_outlives_dexgen(cache, tmp_path, how):
    pid = tmp_path / "pid"
    command = ["/bin/sh", "-c", f"echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 100"]
    program = "import signal; from dexgen.verify.tools import *; signal.signal(2, signal.default_int_handler)\n"
    program += f"together([lambda: run_step('test', [{command!r}], {{}})])"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as process:
        while not pid.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(how)
    assert not alive(int(pid.read_text()))
    assert not [path for path in cache.glob("*/*") if path.is_dir()]


def test_old_steps_are_trimmed(cache):
    old, new = shell("cp in out").folder, shell("cp in out", text="2").folder
    os.utime(old, (0, time.time() - 2 * KEEP_SECONDS))
    (old.parent / ".trimmed").unlink()
    trim(old.parent)
    assert (old.exists(), new.exists()) == (False, True)


@pytest.mark.parametrize(("version", "used"), [("0.23", False), ("0.70", True), ("1.2", True)])
def test_a_tool_on_path_is_used_if_it_is_new_enough(cache, tmp_path, monkeypatch, version, used):
    (tmp_path / "yosys").write_text(f"#!/bin/sh\necho 'Yosys {version} (git sha1 7ce5011)'\n")
    (tmp_path / "yosys").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find("yosys") == (Tool("yosys", tmp_path / "yosys", version) if used else None)


def test_a_named_tool_that_does_not_work_exits_3(dexgen, small):
    done = dexgen("synth", small, status=3, env={**os.environ, "DEXGEN_YOSYS": "/bin/false"})
    assert "DEXGEN_YOSYS is '/bin/false'" in done.stderr
