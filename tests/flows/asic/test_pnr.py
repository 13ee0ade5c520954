"""`pnr` with a real OpenROAD, if there is one; and what it does without, or when OpenROAD fails."""

import os
import re
import subprocess
from pathlib import Path

import klayout.db
import pytest
from tiny_chip import generate_chip

from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows import generate, pnr
from dexgen.flows.asic.description import Files
from dexgen.flows.asic.platforms import Platform
from dexgen.flows.asic.pnr.gds import gds_bytes, write_gds
from dexgen.flows.asic.pnr.picture import wires
from dexgen.flows.asic.pnr.rule_deck import run_rule_deck
from dexgen.flows.asic.synthesis import Netlist
from dexgen.support.tools import find, nangate45, require, run_step

needs_openroad = pytest.mark.skipif(not find("openroad"), reason="no OpenROAD: put it on PATH or set DEXGEN_OPENROAD")
needs_klayout = pytest.mark.skipif(not find("klayout"), reason="no KLayout: put it on PATH or set DEXGEN_KLAYOUT")


@needs_openroad
def test_a_small_design_routes_clean_and_is_still_right(dexgen, tmp_path):
    folder = tmp_path / "a layout"
    report = dexgen("run", "-o", folder, "--groups", 1, "--lanes", 4, "--pnr", "--json").json["pnr"]
    before = report["before_layout"]
    assert (report["drc_violations"], report["antenna_violations"], report["electrical_violations"]) == (0, 0, 0)
    assert report["slack_ns"] >= 0 and report["hold_slack_ns"] >= 0 and report["parasitics"].startswith("estimated")
    assert before["area_um2"] < report["area_um2"] < 1.25 * before["area_um2"] < report["die_area_um2"]
    assert before["energy_j"] < report["energy_j"] < 3 * before["energy_j"]
    assert 0.05 < report["clock_latency_ns"] < 0.5
    assert f"set latency {report['clock_latency_ns']}\n" in (folder / "pnr/design.sdc").read_text()
    assert Path(report["picture"]).read_bytes().startswith(b"\x89PNG")
    segments = [segment for layer in wires(Path(report["def"])).values() for segment in layer]
    drawn_um = sum(abs(x - to_x) + abs(y - to_y) for (x, y), (to_x, to_y) in segments)
    assert drawn_um == pytest.approx(report["wire_length_um"], rel=0.01)

    placed, guided = (pnr(folder, until=step)["wire_length_um"] for step in ("timing_repair", "global_route"))
    assert 1.1 * placed < guided
    assert pnr(folder)["wire_length_um"] == report["wire_length_um"]

    checked = dexgen("verify", folder, "--gates", "--formal", "--json").json
    assert checked["routed"]["passed"] and checked["formal"]["layout"]["pnr/netlist.v"]["status"] == "proved"
    netlist = Path(report["netlist"])
    netlist.write_text(netlist.read_text().replace(" NAND2_X1 ", " NOR2_X1 "))
    assert "pnr/netlist.v" in dexgen("verify", folder, "--gates", status=1).stderr


@pytest.mark.parametrize("command", ["pnr", "run"])
def test_without_openroad_it_says_how_to_get_one(dexgen, small, command):
    paths = [path for path in os.get_exec_path() if not Path(path, "openroad").exists()]
    environment = {**os.environ, "DEXGEN_OPENROAD": "", "PATH": os.pathsep.join(paths)}
    arguments = [small] if command == "pnr" else ["--pnr", "-o", small]
    done = dexgen(command, *arguments, status=3, env=environment)
    assert "DEXGEN_OPENROAD" in done.stderr and not (small / "synth").exists()


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ("touch after.odb; echo '[ERROR GPL-0305] diverged'", "GPL-0305"),
        ("true", "did not write after.odb"),
        ("touch after.odb; exit 139", "status 139"),
        ("touch after.odb", "did not report clock_latency_ns"),
        ("touch after.odb; echo METRIC clock_latency_ns 0.2", "did not report drc_violations"),
    ],
)
def test_a_failing_openroad_leaves_no_result(dexgen, small, tmp_path, behaviour, cause):
    version = f"0-stand-in-{len(behaviour)}"  # Steps are cached by version.
    (stand_in := tmp_path / "openroad").write_text(
        f'#!/bin/sh\n[ "$1" = -version ] && exec echo {version}\n{behaviour}\n'
    )
    stand_in.chmod(0o755)
    done = dexgen("pnr", small, status=3, env={**os.environ, "DEXGEN_OPENROAD": str(stand_in)})
    assert cause in done.stderr and not (small / "pnr").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"utilisation_percent": 99}, "utilisation must be"),
        ({"until": "routing"}, "routing"),
        ({"rcx_rules": "missing.rules"}, "missing.rules are not a file"),
        ({"rcx_rules": __file__, "until": "placement"}, "extraction needs routed wires"),
    ],
)
def test_bad_settings_are_refused(small, options, message):
    with pytest.raises(BadInput, match=message):
        pnr(small, **options)


def test_the_flow_scripts_folder_names_a_whole_design_with_real_clock_gates(tmp_path):
    top = generate(Design(groups=2, lanes=4), tmp_path / "design")["top"]
    show = "show: ; @echo $$PLATFORM $$DESIGN_NAME $$SDC_FILE $$VERILOG_FILES"
    command = ["make", "-s", "-f", "design/orfs/config.mk", "--eval", show, "show"]
    platform, name, sdc, *files = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert (platform, name) == ("nangate45", top) and "create_clock" in Path(sdc).read_text()
    script = f"read_liberty -lib cells.lib; read_verilog all.v; hierarchy -check -top {top}; proc; flatten; stat"
    inputs = {"cells.lib": nangate45().liberty, "all.v": "".join(Path(file).read_text() for file in files)}
    assert re.search(r"\b12 +CLKGATE_X1", run_step("test", [[require("yosys"), "-p", script]], inputs).log)


@needs_openroad
def test_macros_are_placed_powered_and_routed(dexgen, data, tmp_path):
    folder = generate_chip(tmp_path / "a chip", 128, 32)
    report = dexgen("pnr", folder, "--platform", data / "platforms/nangate45", "--json").json
    assert (report["macros"], report["abstract_macros"]) == ({"fakeram45_64x32": 2}, ["fakeram45_64x32"])
    assert report["memory_area_um2"] == pytest.approx(report["before_layout"]["memory_area_um2"])
    assert report["parasitics"] == "extracted" and report["timing_met"] and report["drc_violations"] == 0
    assert (folder / "pnr/logs/fill.log").read_text().count("All shapes on net") == 2
    assert Path(report["gds"]).stat().st_size > 100_000


@needs_openroad
def test_the_die_is_not_stretched_so_far_that_its_pins_have_no_room(data, tmp_path):
    folder, platform = generate_chip(tmp_path / "chip", 1024, 256), tmp_path / "narrow-halos.toml"
    platform.write_text(f"format = 1\nbase = '{data / 'platforms/nangate45'}'\n[layout]\nmacro_halo_um = 2\n")
    report = pnr(folder, utilisation_percent=10, platform=platform, until="placement")
    places = re.findall(r"fakeram45_1024x32.* FIXED \( (\d+) ", Path(report["def"]).read_text())
    assert len(places) == 8 and len({round(int(x) / 20_000) for x in places}) == 2
    assert report["die_um"][0] == report["die_um"][1]


@needs_openroad
@pytest.mark.parametrize("until", ["global_route", "detailed_route"])
def test_overloaded_clocks_and_the_test_enable_are_repaired(data, tmp_path, monkeypatch, until):
    base, folder = data / "platforms/nangate45", tmp_path / "design"
    # Weak clock buffers, on wires that load them about ten times as much, whether estimated or extracted.
    row = re.compile(r"^([\d.]+ \S+ )(\S+)(?= \S+ *$)", re.M)
    rules = row.sub(lambda found: f"{found[1]}{14 * float(found[2])}", (base / "rcx_patterns.rules").read_text())
    (tmp_path / "heavy.rules").write_text(rules)
    layout = "clock_buffers = ['BUF_X1']\nwire_ff_per_um = 0.8\nrcx_rules = 'heavy.rules'"
    (tmp_path / "heavy.toml").write_text(f"format = 1\nbase = '{base}'\nperiod_ns = 10\n[layout]\n{layout}\n")
    generate(Design(groups=2, lanes=4, scan=True), folder)
    with monkeypatch.context() as patch:
        patch.setattr("dexgen.flows.asic.pnr.steps.MAX_REPAIRS", 0)
        assert pnr(folder, platform=tmp_path / "heavy.toml", until=until)["electrical_violations"]
    overloaded = re.findall(r"^(clkbuf|test_enable).*VIOLATED", (folder / "pnr/timing.txt").read_text(), re.M)
    assert set(overloaded) == {"clkbuf", "test_enable"}
    report = pnr(folder, until=until)
    assert report["timing_met"] and not report["electrical_violations"] and not report["drc_violations"]


def gds_of(tmp_path, platform):
    """Of a DEF file with one inverter and one wire."""
    (tmp_path / "layout.def").write_text(
        "VERSION 5.8 ;\nDESIGN top ;\nUNITS DISTANCE MICRONS 2000 ;\nDIEAREA ( 0 0 ) ( 20000 20000 ) ;\n"
        "COMPONENTS 1 ;\n- u INV_X1 + PLACED ( 2000 4000 ) N ;\nEND COMPONENTS\n"
        "NETS 1 ;\n- n ( u A ) + ROUTED metal2 ( 2000 8000 ) ( 12000 * ) ;\nEND NETS\nEND DESIGN\n"
    )
    lefs = [*platform.need("technology_lef"), *platform.need("lef")]
    content, _ = write_gds(Netlist(tmp_path, tmp_path, "top", platform, 2.0), lefs, tmp_path / "layout.def")
    (tmp_path / "layout.gds").write_bytes(content)
    layout = klayout.db.Layout()
    layout.read(str(tmp_path / "layout.gds"))
    return layout


def test_the_gds_has_each_cells_own_layout_and_the_wires_on_their_layers(tmp_path, capfd):
    layout = gds_of(tmp_path, Platform())
    top, poly, metal2 = layout.top_cell(), layout.layer(9, 0), layout.layer(13, 0)
    assert [cell.name for cell in layout.each_cell() if cell.name != "top"] == ["INV_X1"]
    assert klayout.db.DBox(1, 2, 1.38, 3.4).contains(top.dbbox(poly).center())
    assert top.dbbox(metal2) == klayout.db.DBox(0.965, 3.965, 6.035, 4.035)
    assert capfd.readouterr().out == ""


def test_a_cell_that_has_no_layout_is_refused(tmp_path):
    library = klayout.db.Layout()
    library.read(str(nangate45().gds))
    library.delete_cell(library.cell("INV_X1").cell_index())
    library.write(str(tmp_path / "cells.gds"))
    platform = Platform()
    platform.layout["gds"] = Files((tmp_path / "cells.gds",))
    with pytest.raises(BadInput, match="no layout of INV_X1"):
        gds_of(tmp_path, platform)


@needs_klayout
def test_a_rule_deck_finds_a_narrow_wire(tmp_path):
    gds_of(tmp_path, Platform())
    rules = [f'input(13, 0).width({um}).output("{name}")' for name, um in (("kept", 0.07), ("broken", 0.08))]
    (tmp_path / "rules.drc").write_text("\n".join(["source($in_gds)", 'report("rules", $report_file)', *rules]))
    report, _ = run_rule_deck(tmp_path / "rules.drc", (tmp_path / "layout.gds").read_bytes(), "top")
    assert (report["rules"], report["violations"], report["inside_cells"]) == (2, {"broken": 1}, {})


@needs_klayout
def test_only_what_a_cell_breaks_on_its_own_is_put_down_to_the_platform(tmp_path):
    layout = klayout.db.Layout()
    top, metal = layout.create_cell("top"), layout.layer(13, 0)
    for name, left, width in (("near", 0, 1000), ("too_near", 1050, 1000), ("thin", 5000, 50), ("VIA_thin", 9000, 50)):
        cell = layout.create_cell(name)
        cell.shapes(metal).insert(klayout.db.Box(0, 0, width, 1000))
        top.insert(klayout.db.CellInstArray(cell, klayout.db.Vector(left, 0)))
    rules = [f'input(13, 0).{check}(0.1).output("{check}")' for check in ("width", "space")]
    (tmp_path / "rules.drc").write_text("\n".join(["source($in_gds)", 'report("rules", $report_file)', "deep", *rules]))
    report, _ = run_rule_deck(tmp_path / "rules.drc", gds_bytes(top), "top")
    assert (report["violations"], report["inside_cells"]) == ({"space": 2, "width": 1}, {"width": 1})
