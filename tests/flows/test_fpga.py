import json
import re

import pytest

from dexgen.blocks.storage import CLOCK_GATE
from dexgen.design import Design
from dexgen.emit import top_module
from dexgen.engines import engines
from dexgen.errors import BadInput, CheckFailed
from dexgen.flows import build_fpga, generate
from dexgen.flows.fpga.devices import DEVICES, Resources, device_named
from dexgen.flows.fpga.mapping import map_to
from dexgen.flows.fpga.routing import route
from dexgen.flows.fpga.sources import fpga_sources
from dexgen.generated import open_generated

TINY = Design("mma", groups=1, lanes=2)


@pytest.fixture
def tiny(tmp_path):
    generate(TINY, tmp_path / "my design")
    return tmp_path / "my design"


def edit(folder, module, old, new):
    path = folder / "rtl" / f"{module}.v"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_an_ecp5_bitstream_with_the_benches_replayed(dexgen, tiny):
    report = dexgen("fpga", tiny, "--device", "25k", "--json").json
    assert report["device"] == "LFE5U-25F"
    assert report["replay"]["passed"]
    assert report["replay"]["transactions"] > 1000
    assert 100 < report["fmax_mhz"] < 400
    assert b"Part: LFE5U-25F" in (tiny / "fpga/design.bit").read_bytes()[:100]
    # The harness is counted apart, and nextpnr dropped nothing.
    inputs = sum(port.width for port in open_generated(tiny).ports if not port.is_output) - 1
    assert inputs < report["harness"]["flip_flops"] < inputs + 60
    log = (tiny / "fpga/nextpnr.log").read_text()
    for site, key in (("TRELLIS_COMB", "luts"), ("TRELLIS_FF", "flip_flops")):
        used = re.search(rf"{site}: +(\d+)/ *(\d+)", log)
        assert (int(used[1]), int(used[2])) == (report[key] + report["harness"][key], report["available"][key])
    assert report["luts"] >= report["mapped_luts"] > 50
    assert "CCU2C" in (tiny / "fpga/netlist.v").read_text()


def test_an_ice40_bitstream_that_misses_its_clock(dexgen, tiny):
    done = dexgen("fpga", tiny, "--device", "hx1k", "--mhz", 900, "--no-verify", status=1)
    assert re.search(r"timing missed: the design runs at [\d.]+ MHz, not 900", done.stderr)
    assert "harness" in done.stdout
    assert b"\x7e\xaa\x99\x7e" in (tiny / "fpga/design.bin").read_bytes()[:100]  # The iCE40's synchronisation word.


def test_the_zynq_gets_counts_and_scripts_and_an_edit_reaches_its_netlist(tiny):
    edit(tiny, "mma_unit_2", "(plane_sum + doubled)", "(plane_sum | doubled)")
    report = build_fpga(tiny, "Zynq-7020", mhz=125)
    assert (report["fmax_mhz"], report["available"]["luts"]) == (None, 53_200)
    assert "-period 8.000" in (tiny / "fpga/design.xdc").read_text()
    script = (tiny / "fpga/vivado.tcl").read_text()
    assert "NOT run" in script
    assert all((tiny / "fpga/rtl" / name).is_file() for name in re.search(r"source \{(.*)\} ", script)[1].split())
    assert report["replay"]["passed"] is False
    assert "the mapped netlist fails" in report["failure"]


def test_a_design_that_does_not_fit_names_the_resource_and_the_amount(dexgen, tiny):
    build_fpga(tiny, "hx1k", verify=False, mhz=900)  # Its bitstream must not outlive it.
    generate(Design("mma", groups=4, lanes=16), tiny)
    done = dexgen("fpga", tiny, "--device", "iCE40HX1K", "--json", status=1)
    needed = done.json["flip_flops"] + done.json["harness"]["flip_flops"]
    assert f"{needed:,} flip-flops of 1,280, which is {needed - 1280:,} over" in done.stderr
    assert not json.loads((tiny / "fpga/result.json").read_text())["fits"]
    assert not (tiny / "fpga/design.bin").exists()


def test_a_design_that_overflows_only_once_packed_is_a_misfit_too():
    """LUTs and flip-flops that cannot share the iCE40's logic cells."""
    text = """module crowd(input clk, serial, output reg signature);
        reg [1099:0] held; wire [366:0] mixed = held[366:0] & held[732:366] ^ held[1099:733];
        always @(posedge clk) begin held <= {held, serial}; signature <= ^mixed; end
    endmodule"""
    device = device_named("hx1k")
    mapped = map_to(device, {"crowd.v": text}, "crowd", [])
    assert max(mapped.total().luts, mapped.total().flip_flops) < 1280
    with pytest.raises(CheckFailed, match=r"does not fit the iCE40HX1K: once packed .* LUTs .* of 1,280, which is \d+"):
        route(device, device.family.router, mapped, "set_io clk 21\nset_io serial 9\nset_io signature 99\n", 50, 0)


def test_only_the_modules_that_differ_by_target_are_replaced(tiny):
    edit(tiny, "mma_converter_17", "endmodule", "// Mine.\nendmodule")
    sources = fpga_sources(open_generated(tiny))
    assert "// Mine." in sources["mma_converter_17.v"]
    assert sources.keys() == top_module(TINY, "fpga").sources().keys()
    assert {edge for text in sources.values() for edge in re.findall(r"posedge (\w+)", text)} == {"clk"}


@pytest.mark.parametrize("engine", engines())
def test_every_engine_has_one_top_module_for_both_targets_and_no_clock_gate(engine):
    asic, fpga = (top_module(Design(engine, groups=2, lanes=8), target) for target in ("asic", "fpga"))
    assert asic.verilog == fpga.verilog
    assert CLOCK_GATE not in fpga.hierarchy()


def test_an_edit_that_would_be_lost_is_refused(tiny):
    edit(tiny, "dexgen_register_2", "q <= d", "q <= ~d")
    with pytest.raises(BadInput, match=r"dexgen_register_2\.v is not as dexgen writes it"):
        build_fpga(tiny)


@pytest.mark.parametrize(
    ("new", "cause"), [("total_next = = (", "does not compile: rtl/mma_unit_2.v"), ("if (add) total_next = (", "latch")]
)
def test_broken_verilog_is_a_failed_check(tiny, new, cause):
    edit(tiny, "mma_unit_2", "total_next = (", new)
    with pytest.raises(CheckFailed, match=cause):
        build_fpga(tiny)


def test_lanes_take_no_luts_for_their_and_gates():
    top = top_module(Design("mma", groups=2), "fpga")
    mapped = map_to(device_named("ecp5"), top.sources(), top.name, ["mma_unit_32"])
    assert mapped.total() == mapped.own("mma_accelerator") + mapped.total("mma_unit_32") * 2
    assert mapped.cells["mma_unit_32"]["LUT4"] < 2 * 32  # The gates alone would take 8 * 32.


@pytest.mark.parametrize(("name", "part"), [("artix-7", "xc7a100tcsg324-1"), ("Kria K26", "xck26-sfvc784-2LV-c")])
def test_each_xilinx_family_counts_its_block_rams_and_dsps(name, part):
    text = """module scale(input clk, write, input [10:0] address, input [15:0] d, output reg [31:0] product);
        reg [15:0] cells [0:2047], q;
        always @(posedge clk) begin if (write) cells[address] <= d; else q <= cells[address]; product <= q * d; end
    endmodule"""
    device = device_named(name)
    used = map_to(device, {"scale.v": text}, "scale", []).total()
    assert (device.part[0], used.block_rams, used.dsps) == (part, 2, 1)


def test_a_memory_takes_its_content_from_a_file():
    text = """module rom(input [1:0] address, output q);
        reg cells [0:3]; initial $readmemh("rom.init", cells); assign q = cells[address];
    endmodule"""
    contents = "0 1 1 0", "1 1 1 1"
    luts = [map_to(device_named("hx1k"), {"rom.v": text, "rom.init": own}, "rom", []).total().luts for own in contents]
    assert luts == [1, 0]


def test_device_names():
    assert all(device_named(f" {device.name.lower()} ") is device for device in DEVICES)
    assert device_named("ecp5") is device_named("85k") is device_named("lfe5u_85f")
    assert device_named("ice40-up5k").capacity == Resources(5280, 5280, 30, 8)
    with pytest.raises(BadInput, match="unknown device 'LFE5U-86F'"):
        device_named("LFE5U-86F")


@pytest.mark.parametrize("mhz", ["0", "nan", "1e9"])
def test_a_bad_clock_rate_is_refused(tiny, mhz):
    with pytest.raises(BadInput, match="mhz must be a number from 1 to 1000"):
        build_fpga(tiny, mhz=float(mhz))
