"""Memories from a platform's macros, from cells or from constants, and the descriptions that say which there are."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from tiny_chip import PINS, generate_chip, write_platform

from dexgen.blocks.memory import ram, single_port, two_port
from dexgen.design import Design
from dexgen.errors import BadInput
from dexgen.flows import generate, pnr, signoff, synth
from dexgen.flows.asic.macros import LIBERTY
from dexgen.flows.asic.memories import Implementation
from dexgen.flows.asic.platforms import Platform, unpack
from dexgen.flows.asic.synthesis import netlist_of
from dexgen.flows.asic.tiling import tile
from dexgen.flows.asic.wrapper_check import ASSUMED, OWN, check_wrapper, check_wrappers
from dexgen.generated import open_generated
from dexgen.memories import Memory
from dexgen.support.tools import nangate45, require, run_step

MASKED = f'{PINS}, mask = "!M"'
TWO_PORTS = f'{PINS}, read = "!REN", read_address = "RA"'


def platform_of(folder, *arguments, **options):
    return Platform.of(source=write_platform(folder, *arguments, **options))


def checked(block, platform):
    tiling = tile(block.memory, list(platform.macros.values()), 1.0)
    return tiling, check_wrapper(block.name, block.verilog, Implementation(block.memory, LIBERTY, tiling), platform)


@pytest.mark.parametrize(
    ("block", "size", "macros", "pins", "counts"),
    [
        (ram, (96, 40), [(64, 32, 1000, 32), (32, 32, 600, 32), (128, 8, 700, 8)], MASKED,
         {(64, 32): 1, (32, 32): 1, (128, 8): 1}),
        (ram, (128, 16), [(32, 64, 1000, 8)], MASKED, {(32, 64): 1}),
        (ram, (40, 24), [(64, 13, 500, 13)], MASKED, {(64, 13): 2}),
        (ram, (64, 32), [(64, 32, 1000)], PINS, {(64, 32): 4}),
        (single_port, (100, 11), [(24, 16, 300)], PINS, {(24, 16): 5}),
        (single_port, (125, 12), [(64, 32, 900, 4)], MASKED, {(64, 32): 2}),
        (two_port, (48, 20), [(16, 8, 100), (32, 12, 200)], TWO_PORTS, {(16, 8): 1, (32, 12): 3}),
    ],
    ids=["mixed", "folded", "odd width", "no mask", "odd depth", "folded to a coarse mask", "two ports"],
)  # fmt: skip
def test_a_tiling_is_the_smallest_and_reads_what_its_memory_would(tmp_path, block, size, macros, pins, counts):
    tiling, row = checked(block(*size), platform_of(tmp_path, macros, pins))
    areas = {(words, width): area for words, width, area, *_ in macros}
    assert sum(macro.area_um2 for macro in tiling.macros) <= sum(areas[size] * count for size, count in counts.items())
    assert row["passed"] and row["reads"] > 2 * size[0] + 300 and row["macro_models"] == ASSUMED


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("~\\M ", "\\M "),
        ("& ~(~\\WEN )", ""),
        ("if (~\\CEN ", "if (~\\MARGIN  & ~\\CEN "),
        ("[0:63]", "[0:47]"),
    ],
)
def test_the_platforms_own_model_shows_a_wrong_description(tmp_path, old, new):
    macros = [(64, 16, 500, 2)]
    (model,) = (macro.model() for macro in platform_of(tmp_path, macros, MASKED).macros.values())
    assert old in model
    (tmp_path / "sram.v").write_text(model.replace(old, new).replace("module \\", "module "))
    _, row = checked(ram(128, 16), platform_of(tmp_path, macros, MASKED, more='verilog = "sram.v"'))
    assert (row["macro_models"], row["passed"]) == (OWN, not old)


def test_synthesis_takes_area_energy_and_the_worst_corner_from_the_macros(dexgen, tmp_path):
    folder = generate_chip(tmp_path / "a chip", 128, 32)
    source = write_platform(tmp_path / "my process", [(64, 16, 500, 16)], MASKED, slow_ns=1.4)
    report = dexgen("synth", folder, "--platform", source, "--json").json
    (row,) = report["memories"].values()
    assert (row["source"], row["macros"], report["memory_bits"]) == ("macros", {"sram_64x16": 4}, 4096)
    assert report["memory_area_um2"] == 2000 == round(report["total_area_um2"] - report["area_um2"])
    assert [row["read_j"], row["write_j"], row["leakage_w"]] == pytest.approx([4e-12, 6e-12, 20e-6])
    paths = report["critical_path_ns_by_corner"]
    assert (report["corner"], report["period_ns"], report["critical_path_ns"]) == ("slow", 3, paths["slow"])
    assert paths["slow"] - paths["typical"] == pytest.approx(1.1, abs=0.02)
    assert "CLKGATETST_X1" in Path(report["netlist"]).read_text()

    moved = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved"))
    netlist = netlist_of(generated := open_generated(moved / "a chip"))
    assert netlist.platform.source == moved / "my process/process.toml" and generated.changes("synth") == []
    assert "max_capacitance : 0.064;" in netlist.macros["sram_64x16"].liberty["slow"]
    assert synth(moved / "a chip", 4)["platform"] == str(netlist.platform.source)
    assert netlist_of(generated, "nangate45").macros.keys() == {"dexgen_ram_128x32"}


def test_proofs_cut_at_the_memories_and_still_see_what_feeds_them(tmp_path):
    folder = generate_chip(tmp_path / "chip", 128, 32)
    synth(folder, platform=write_platform(tmp_path, [(64, 16, 500, 16)], MASKED))

    def verdict():
        generated = open_generated(folder)
        gates = signoff._netlists(generated, None)[signoff.GATES]
        return signoff.prove_netlist(generated, gates, 60)["tiny_chip"].status

    assert verdict() == "proved"
    netlist = folder / "synth/netlist.v"
    netlist.write_text(netlist.read_text().replace(".enable(port_enable)", ".enable(rst)"))
    assert verdict() == "failed"


def test_without_macros_a_memory_has_stated_figures_or_is_cells_if_tiny(tmp_path):
    report = synth(generate_chip(tmp_path / "large", 1024, 64))
    (row,) = report["memories"].values()
    assert row["source"] == "constants" and report["memory_area_um2"] == pytest.approx(3.3e6 / 128)
    assert row["read_j"] == pytest.approx(40e-12) and report["area_by_class"]["flip-flop"]["cells"] == 64
    assert report["critical_path"]["stages"][0]["arrival_ns"] == pytest.approx(0.33, abs=0.01)
    assert "module \\dexgen_ram_1024x64 " in (tmp_path / "large/synth/memories.v").read_text()
    with pytest.raises(BadInput, match=r"nangate45 has no SRAM macro for dexgen_ram_1024x64 \(1024 words of 64 bits"):
        pnr(tmp_path / "large")

    report = synth(generate_chip(tmp_path / "tiny", 4, 8))
    assert (report["memory_bits"], report["memory_area_um2"], report["total_area_um2"]) == (32, 0, report["area_um2"])
    assert report["area_by_class"]["flip-flop"]["cells"] == 32 + 8 + 8


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("period_ns", "period", "unknown key 'period'.*period_ns"),
        ("*_typical", "*_tt", r"memories.sram.liberty.typical names .*_tt.lib, which is not a file"),
        ('"CK"', '"CLK"', "the macro sram_64x16 has no pin CLK"),
        ('"CK"', '"[exit]"', "memories.sram.pins.clock must be a plain name"),
        (', q = "Q"', "", "memories.sram.pins does not name the q pin"),
        ("[corners]\ntypical", "[layout]\nlef", r"mine lacks its cells' Liberty"),
        ("[corners]", "[layout]\nrail = 3\n[corners]", "layout.rail must have 2 values"),
        ("[corners]", "format = 99\n[corners]", "format"),
        ("[corners]", 'base = "sram"\n[corners]', "sram is not a folder of a known platform"),
        ("tied_high", 'words = [["sram_64x16", 65]]\ntied_high', "has addresses for 64 words, not 65"),
    ],
)
def test_a_faulty_description_is_refused_with_its_cause(small, tmp_path, old, new, cause):
    source = write_platform(tmp_path, [(64, 16, 500)])
    source.write_text(source.read_text().replace(old, new))
    with pytest.raises(BadInput, match=cause):
        synth(small, platform=source)
    assert not (small / "synth").exists()


@pytest.mark.parametrize("command", ["synth", "verify", "pnr"])
def test_each_command_names_what_a_platform_lacks(dexgen, small, tmp_path, command):
    (tmp_path / "ihp/lef").mkdir(parents=True)
    (tmp_path / "ihp/lef/sg13g2_tech.lef").touch()
    done = dexgen(command, small, "--platform", tmp_path / "ihp", status=2)
    assert "lacks its cells' Liberty" in done.stderr and "lib/sg13g2_stdcell_typ_1p20V_25C.lib" in done.stderr


def test_layout_names_what_a_platform_lacks(small, tmp_path):
    with pytest.raises(BadInput, match=r"the platform mine lacks layout\.technology_lef"):
        pnr(small, platform=write_platform(tmp_path, [(64, 16, 500)]))
    with pytest.raises(BadInput, match="nangate45 lacks its rule_deck"):
        pnr(small, rule_deck=True)
    with pytest.raises(BadInput, match="a platform or Liberty files, not both"):
        synth(small, liberty=nangate45().liberty, platform=tmp_path / "process.toml")


def test_a_sweep_sends_its_workers_the_whole_platform(dexgen, tmp_path):
    platform = platform_of(tmp_path, [(64, 16, 500, 16)], MASKED, slow_ns=1.0)
    (tmp_path / "packed").write_bytes(platform.packed())
    there = Platform.of(source=unpack(tmp_path / "packed", tmp_path / "worker"))
    assert (there.name, there.corners, there.macros) == ("mine", ["typical", "slow"], platform.macros)

    (tmp_path / "spec.toml").write_text('groups = 1\nlanes = 2\nplatform = "process.toml"\n')
    done = dexgen("sweep", tmp_path / "spec.toml", "-o", tmp_path / "out", "-j", 1)
    assert f"--period 3 --platform {platform.source}" in done.stdout
    (point,) = json.loads((tmp_path / "out/results.json").read_text())["points"]
    assert (
        "slow" in json.loads((tmp_path / "out" / point["details"]).read_text())["synth"]["critical_path_ns_by_corner"]
    )


def test_the_flow_scripts_folder_has_macros_a_test_enable_and_a_nickname(tmp_path):
    def settings(folder):
        names = ("DESIGN_NICKNAME", "ADDITIONAL_LEFS", "ADDITIONAL_LIBS", "VERILOG_FILES")
        show = "show: ; @" + "; ".join(f"echo $${name}" for name in names)
        command = ["make", "-s", "-f", folder / "orfs/config.mk", "PLATFORM_DIR=P", "--eval", show, "show"]
        return subprocess.check_output(command, text=True).splitlines()

    nickname, lefs, libs, files = settings(generate_chip(tmp_path / "chip", 2048, 64))
    assert "PRE_RESIZE_TCL" in (tmp_path / "chip/orfs/config.mk").read_text()
    assert "unset_case_analysis" in (tmp_path / "chip/orfs/test_enable.tcl").read_text()
    assert (lefs, libs) == ("P/lef/fakeram45_1024x32.lef", "P/lib/fakeram45_1024x32.lib")
    script = "read_liberty -lib cells.lib; read_verilog all.v; hierarchy -top tiny_chip; proc; flatten; stat"
    inputs = {"cells.lib": nangate45().liberty, "all.v": "".join(Path(file).read_text() for file in files.split())}
    log = run_step("test", [[require("yosys"), "-p", script]], inputs).log
    assert re.search(r"\b4 +fakeram45_1024x32", log) and re.search(r"\b1 +CLKGATETST_X1", log)
    for lanes in (2, 3):
        generate(Design(groups=1, lanes=lanes), tmp_path / str(lanes))
    assert len({nickname, settings(tmp_path / "2")[0], settings(tmp_path / "3")[0]}) == 3


def test_ihp_sg13g2_has_three_corners_and_real_srams(data, tmp_path):
    folder, source = generate_chip(tmp_path, 1536, 128), data / "platforms/ihp-sg13g2"
    report = synth(folder, platform=source)
    (row,) = report["memories"].values()
    assert row["macros"] == {"RM_IHPSG13_1P_1024x64_c2_bm_bist": 2, "RM_IHPSG13_1P_512x64_c2_bm_bist": 2}
    assert list(report["critical_path_ns_by_corner"]) == ["typical", "slow", "fast"] and report["corner"] == "slow"
    macro = Platform.of(source=source).macros["RM_IHPSG13_1P_1024x64_c2_bm_bist"]
    assert [macro.read_j, macro.write_j] == pytest.approx([91.8272e-12, 110.9189e-12])
    assert all(row["passed"] for row in check_wrappers(open_generated(folder), Platform.of(source=source)).values())
    config = (folder / "synth/orfs/config.mk").read_text()
    assert "export PLATFORM = ihp-sg13g2" in config and "export POST_FLOORPLAN_TCL" in config
    assert all((folder / "synth/orfs" / name).is_file() for name in re.findall(r"\$\(HERE\)/(\S+)", config))


def test_the_built_in_list_of_fakeram45_is_that_of_the_platform(data):
    from dexgen.flows.asic.orfs import _fakeram45

    real = Platform.of(source=data / "platforms/nangate45").macros
    for macro in _fakeram45():
        assert (macro.widths, macro.area_um2) == (real[macro.name].widths, round(real[macro.name].area_um2))
    assert tile(Memory(3072, 128, byte_enables=True), list(real.values()), 1.8).counts() == {"fakeram45_1024x32": 12}


def test_the_axi_shells_gates_are_refused_before_any_work(tmp_path):
    with pytest.raises(BadInput, match="the AXI shell's netlist cannot be checked"):
        signoff.verify(generate_chip(tmp_path, 4, 8), gates=True)
    assert not (tmp_path / "synth").exists()
