"""`synth/orfs/` in a real OpenROAD-flow-scripts, if DEXGEN_ORFS names a checkout that can run."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from tiny_chip import generate_chip

from dexgen.flows import synth
from dexgen.support.tools import find

pytestmark = pytest.mark.skipif(
    not find("openroad") or "DEXGEN_ORFS" not in os.environ,
    reason="no OpenROAD, or DEXGEN_ORFS names no OpenROAD-flow-scripts",
)
WIDTH_UM, HEIGHT_UM, NEAR_UM = 784.48, 626.7, 20


def places(script):
    found = re.findall(r"-location \{(\S+) (\S+)\}(?: -orientation (\w+))?", script.read_text())
    return [(float(x), float(y), orientation) for x, y, orientation in found]


def placed(tmp_path, *settings):
    """That flow's die for four of IHP's SRAMs, and the places of those and of the pins, in µm."""
    flow, folder = Path(os.environ["DEXGEN_ORFS"], "flow"), generate_chip(tmp_path / "chip", 4096, 128)
    synth(folder, platform=flow / "platforms/ihp-sg13g2")
    settings += (f"DESIGN_CONFIG={folder}/synth/orfs/config.mk", f"WORK_HOME={tmp_path}", "LEC_CHECK=0")
    command = ["make", "-C", flow, f"OPENROAD_EXE={find('openroad').path}", *settings]
    done = subprocess.run([*command, "floorplan", "do-3_1_place_gp_skip_io", "do-3_2_place_iop"], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:].decode()
    (results,) = tmp_path.glob("results/*/*/base")
    die = re.search(r"Die BBox: .*\( *(\S+) +(\S+) *\) um", done.stdout.decode()).groups()
    macros, pins = (places(results / name) for name in ("2_2_floorplan_macro.tcl", "3_2_place_iop.tcl"))
    return [*map(float, die)], macros, pins


def test_macros_face_the_logic_from_two_edges_and_no_pin_is_behind_one(tmp_path):
    (_, height), macros, pins = placed(tmp_path)
    assert sorted(orientation for *_, orientation in macros) == ["MX", "MX", "R0", "R0"] and len(pins) > 256
    for x, y, orientation in macros:
        assert (y if orientation == "MX" else height - y - HEIGHT_UM) < NEAR_UM
        for pin_x, pin_y, _ in pins:
            gaps = max(x - pin_x, pin_x - x - WIDTH_UM), max(y - pin_y, pin_y - y - HEIGHT_UM)
            assert min(gaps) >= 0 or max(gaps) > NEAR_UM


def test_a_die_of_the_users_own_is_kept(tmp_path):
    die, macros, _ = placed(tmp_path, "CORE_UTILIZATION=", "DIE_AREA=0 0 2400 2200", "CORE_AREA=20 20 2380 2180")
    assert die == [2400, 2200] and len(macros) == 4
