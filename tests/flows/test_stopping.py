"""Commands that are stopped, by a signal or by a full disk."""

import errno
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dexgen.flows import run_sweep
from dexgen.flows.sweep import tasks
from dexgen.support.tools.cache import tools_area

DEXGEN = shlex.quote(str(Path(sys.executable).with_name("dexgen")))
GENERATE = f"{DEXGEN} generate --groups 1 --lanes 2 -o"


@pytest.fixture
def on_a_small_disk(tmp_path):
    """Runs a script in which `disk` is a file system of 1 MiB, and `fill` fills it."""
    (tmp_path / "disk").mkdir()

    def run(script):
        prelude = "mount -t tmpfs -o size=1m none disk || exit; fill() { cat /dev/zero >disk/ballast 2>/dev/null; }\n"
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", prelude + script]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    if run("true").returncode:
        pytest.skip("this user cannot mount a file system in a namespace")
    return run


def test_a_full_output_disk_is_named_and_the_earlier_design_stays(on_a_small_disk):
    again = f"{GENERATE} disk/mine --lanes 3"
    done = on_a_small_disk(
        f"{GENERATE} disk/mine >/dev/null; cp -r disk/mine before; fill\n"
        f"{again}; echo $?; diff -r before disk/mine; rm disk/ballast; {again} >/dev/null; echo $?"
    )
    assert (done.stdout, done.stderr) == ("2\n0\n", "Error: disk/mine/design.json: No space left on device\n")


def test_a_full_disk_leaves_the_earlier_compiled_network(on_a_small_disk, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "9efe2ca.tar.xz", tmp_path, filter="data")
    command = f"{DEXGEN} compile int8.onnx -o disk/mine"
    done = on_a_small_disk(
        f"{command} >/dev/null; cp -r disk/mine before; fill\n{command} --groups 8; echo $?; diff -r before disk/mine"
    )
    assert done.stdout == "2\n"
    assert re.fullmatch(r"Error: disk/mine/\S+: No space left on device\n", done.stderr)


@pytest.mark.parametrize("variable", ["TMPDIR", "DEXGEN_CACHE"])
def test_a_full_cache_or_temporary_disk_is_named_and_left_clean(on_a_small_disk, small, tmp_path, variable):
    tools = shlex.quote(str(tools_area()))
    done = on_a_small_disk(
        f"mkdir cache; ln -s {tools} cache; ln -s {tools} disk; fill; truncate -s -8K disk/ballast\n"
        f"env DEXGEN_CACHE=cache {variable}=$PWD/disk {DEXGEN} synth '{small}'; echo $?\n"
        "find disk cache -mindepth 1 -type d ! -name dexgen-steps"
    )
    assert done.stdout == "2\n"
    assert done.stderr.splitlines()[-1].startswith(f"Error: {tmp_path}/disk: No space left on device ({variable} ")


def test_a_full_disk_stops_a_sweep_and_fails_no_point(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tasks, "generate", full)
    with ThreadPoolExecutor(1) as executor, pytest.raises(OSError, match="No space"):
        run_sweep({"groups": 1, "lanes": 2}, tmp_path, executor=executor)
    assert not (tmp_path / "results.csv").exists()


WORK = """
import os, signal, sys, time
from dexgen.flows import cli, inventory

class Dropped:
    def __del__(self):
        stop()

def stop():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(0.01)

def twice():
    try:
        stop()
    finally:
        stop()

def disguised():
    try:
        stop()
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None

def swallowed():
    Dropped()
    time.sleep(30)
    print("went on")

def work(*arguments, **options):
    try:
        globals()[case]()
    except BaseException as error:
        print("cleaned" if error.__context__ is None or case == "disguised" else "cut short")
        raise

case, sys.argv[1:] = sys.argv[1], ["doctor"]
inventory.doctor = work
cli.main()
"""


@pytest.mark.parametrize("case", ["twice", "disguised", "swallowed"])
def test_a_signal_ends_a_command_once_and_with_one_word(case):
    done = subprocess.run([sys.executable, "-c", WORK, case], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "cleaned\n", "Interrupted.\n")
