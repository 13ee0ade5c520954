import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dexgen.design import Design
from dexgen.engines import engines
from dexgen.errors import BadInput
from dexgen.flows.asic.power.measurement import power
from dexgen.flows.asic.synthesis import netlist_inputs, netlist_of, synth
from dexgen.flows.calibration.calibrating import calibrate
from dexgen.flows.generation import generate
from dexgen.flows.network.plan import save_plan
from dexgen.flows.report.charts import Axis
from dexgen.flows.report.facts import gather
from dexgen.flows.report.npu import runs_of
from dexgen.flows.report.reporting import write_report
from dexgen.flows.report.transactions import example_transactions
from dexgen.flows.report.units import digits, quantity
from dexgen.flows.report.views import trade_off
from dexgen.generated import open_generated
from dexgen.npu.shape import Memory
from dexgen.provenance import record

DESIGN = Design(groups=3, lanes=5)
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b550000000a49444154789c636000000002000148afa471"
    "0000000049454e44ae426082"
)
USED = {"luts": 710, "flip_flops": 277, "block_rams": 0, "dsps": 0}
FPGA = {
    **USED,
    "device": "iCE40HX8K",
    "mapped_luts": 501,
    "fmax_mhz": 96.33,
    "critical_path": {"logic_ns": 4.59, "routing_ns": 5.8},
    "available": dict.fromkeys(USED, 7680),
    "by_module": {"dex_pe": {"instances": 1, "luts": 501, "flip_flops": 277}},
    "replay": {"passed": True, "transactions": 8435, "seed": 0},
    "tools": {"yosys": "1.0", "nextpnr-ice40": "0.4"},
}


class Page(HTMLParser):
    """The elements of a page, and the text of each section by its id."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.sections, self._section = [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._section = dict(attributes)["id"] if tag == "section" else self._section

    def handle_data(self, text):
        if self._section:
            self.sections[self._section] = self.sections.get(self._section, "") + text


def page_of(folder, **options):
    return Page(Path(write_report(folder, **options)["report"]).read_text())


@pytest.fixture(scope="module")
def full(classifier, tmp_path_factory):
    """A design with real synthesis, energy and network results. Those of the slow commands are written here."""
    folder = tmp_path_factory.mktemp("full design")
    model, data = classifier / "model.onnx", classifier / "data.npz"
    generate(DESIGN, folder)
    synth(folder)
    save_plan(calibrate(model, data, DESIGN, uniform=True), folder / "plan.json")
    power(folder, model=model, inputs=np.load(data)["x"][:2])
    generated = open_generated(folder)
    runs = {"verilator": {"transactions": 1234, "clocks": 99, "resets": 0}}
    checked = {"passed": True, "transactions": 1234, "seed": 0, "runs": runs, "tools": {"verilator": "5.1"}}
    generated.save_result("verify", checked, {})
    used = netlist_inputs(generated, netlist_of(generated))
    sizes = dict.fromkeys(("die_area_um2", "wire_length_um", "slack_ns", "hold_slack_ns"), 5)
    routed = {"period_ns": 2.0, "timing_met": True, "drc_violations": 3, "tools": {"openroad": "2.0"}}
    routed |= {"power_w": 3e-3, "operands": "seeded", "before_layout": {"power_w": 2e-3, "slack_ns": 5.25}}
    generated.save_result("pnr", sizes | routed, {"layout.png": PIXEL, "netlist.v": "routed"}, used)
    proofs = {"counts": {"proved": 1}, "modules": {"dex_pe": {"status": "proved"}}, "tools": {"yosys": "1.0"}}
    proofs |= {"properties": {"priority": {"status": "proved", "claim": "the first rule wins"}}}
    generated.save_result(
        "formal", {"passed": True, **proofs}, {}, used + record(folder, layout=folder / "pnr/netlist.v")
    )
    generated.save_result("fpga", FPGA, {})
    write_report(folder, model=model, inputs=data, plan=folder / "plan.json")
    return folder


def test_the_page_has_the_folders_figures(full, markup):
    sections = page_of(full).sections
    assert " ".join(sections) == "blocks area timing verified proofs transaction cycles energy accuracy layout fpga"
    stored = {name: json.loads((full / name / "result.json").read_text()) for name in ("synth", "power", "network")}
    assert f"{stored['synth']['area_um2']:,.0f} µm²" in sections["area"]
    assert f"{stored['synth']['critical_path_ns']:.3f} ns" in sections["timing"]
    assert f"{stored['network']['cycles']:,} cycles" in sections["cycles"]
    assert quantity(stored["power"]["energy_j"], "J") in sections["energy"]
    assert "1,234" in sections["verified"] and "8,435" in sections["verified"]
    assert "1 proved" in sections["proofs"] and "the first rule wins" in sections["proofs"]
    assert all(text in sections["layout"] for text in ("3 design-rule violations", "3.00 mW", "+50.0 %", "-0.250 ns"))
    assert all(text in sections["fpga"] for text in ("96.3 MHz", "9.2 %", "added in packing209"))
    assert markup in sections["cycles"] and markup in sections["energy"]


def test_every_figure_names_its_kind_and_its_tools_version(full):
    html = (full / "report.html").read_text()
    captions = [re.search("<figcaption>.*", figure, re.S) for figure in re.findall("<figure.*?</figure>", html, re.S)]
    notes = [*(caption[0] for caption in captions), *re.findall("<small>.*?</small>", html)]
    assert len(notes) >= 17
    for note in notes:
        assert re.search(r'class="tag (measured|modelled)".*[A-Za-z] \d+\.\d', note, re.S), note


def test_the_page_needs_nothing_else_and_is_the_same_each_time(full, tmp_path):
    elements = page_of(full, output=tmp_path / "copy.html").elements
    assert not {"script", "link", "iframe", "object"} & {tag for tag, _ in elements}
    links = [value for _, attributes in elements for name, value in attributes.items() if name in ("src", "href")]
    assert len(links) == 1 and links[0].startswith("data:image/png")
    assert (tmp_path / "copy.html").read_bytes() == (full / "report.html").read_bytes()


def test_the_block_diagram_follows_the_verilog(full):
    facts = gather(open_generated(full))
    nodes = facts["blocks"]["nodes"]
    feeds = {(nodes[a]["name"], nodes[b]["name"]) for a, b, _ in facts["blocks"]["edges"]}
    assert {("x", "group"), ("group", "stage2"), ("stage2", "controller"), ("controller", "out")} <= feeds
    assert not {("stage2", "group"), ("x", "out"), ("group", "controller")} & feeds
    assert next(node["copies"] for node in nodes if node["name"] == "group") == 3
    glue = facts["synth"]["area_by_module"][facts["top"]]["area_um2"]
    assert glue + sum(node.get("area_um2", 0) for node in nodes) == pytest.approx(facts["synth"]["area_um2"])


def test_digits_up_to_each_exit_explain_its_result():
    rows = {row["exit"]: row for row in example_transactions(Design())["rows"]}
    assert list(rows) == ["full", "end", "sign", "prune", "skip"]
    for name, row in rows.items():
        saved = row["full_cycles"] - row["cycles"]
        seen = sum(digit << place for place, digit in enumerate(row["digits"][::-1]) if place >= saved)
        assert (saved > 0) == (name != "full")
        assert (seen < 0 and row["value"] == 0) if name in ("end", "sign") else seen == row["value"]


@pytest.mark.parametrize("engine", engines())
def test_a_design_that_was_only_generated_has_a_page(engine, tmp_path):
    generate(Design(engine, groups=2, lanes=4), tmp_path)
    assert list(page_of(tmp_path).sections) == ["blocks", "transaction"]


def test_results_of_other_verilog_or_another_netlist_are_left_out(full, tmp_path):
    folder = shutil.copytree(full, tmp_path / "copy")
    (folder / "pnr" / "netlist.v").write_text("routed again")
    assert write_report(folder)["stale"] == ["formal"]
    synth(folder, 2.001)
    assert write_report(folder)["stale"] == ["formal", "power", "pnr"]
    with (folder / "rtl" / "dex_pe.v").open("a") as verilog:
        verilog.write("this is not Verilog\n")
    assert list(page_of(folder).sections) == ["stale", "transaction"]


def test_a_failed_check_is_on_the_page(small, markup):
    failed = {"passed": False, "transactions": 0, "seed": 0, "failure": markup, "tools": {"verilator": "5.1"}}
    open_generated(small).save_result("verify", failed, {})
    assert all(text in page_of(small).sections["verified"] for text in ("FAILED", markup))


def test_the_top_of_the_page_shows_a_failure_of_any_later_command(full, tmp_path):
    def tiles():
        return Path(write_report(folder)["report"]).read_text().partition("<main")[2].partition("<section")[0]

    folder = shutil.copytree(full, tmp_path / "copy")
    assert "Passed" in tiles() and "3 violations" in tiles() and "FAILED" not in tiles()
    replay = {"passed": False, "transactions": 0, "seed": 0}
    open_generated(folder).save_result("fpga", FPGA | {"replay": replay, "failure": "a mismatch"}, {})
    assert "Passed" not in tiles() and tiles().count("FAILED") == 2


def test_bad_input_gets_a_message_and_harms_nothing(small, tmp_path, dexgen):
    assert "holds no design.json or results.json" in dexgen("report", tmp_path, status=2).stderr
    with pytest.raises(BadInput, match="go together"):
        write_report(small, plan="plan.json")
    open_generated(small).save_result("synth", {"area_um2": 1}, {})
    with pytest.raises(BadInput, match="is damaged"):
        write_report(small)
    (small / "report.html").write_text("mine")
    with pytest.raises(BadInput, match="did not write it"):
        write_report(small)
    assert (small / "report.html").read_text() == "mine"


@given(st.lists(st.integers(-(10**7), 10**7).map(lambda n: n / 1000), min_size=1))
def test_an_axis_holds_its_values_and_has_ticks(values):
    axis = Axis.over("", values, 0, 100)
    assert all(0 < axis(value) < 100 for value in values) and 2 <= len(axis.ticks) <= 14
    assert all(axis(float(text.replace(",", ""))) == pytest.approx(at, abs=0.11) for at, text in axis.ticks)


def test_the_accuracy_chart_shows_the_budget_and_the_trials_that_failed_it():
    def trial(loss, saved, **more):
        return {"skip": 1, "prune": None, "loss": loss, "saved_percent": saved, "effort": 200 - 4 * saved, **more}

    record = {"budget": 1, "metric": "top-1", "calibration": {"plans": {"exact": trial(0, 0)}}, "ladder": []}
    record["pairs"] = [trial(0, 0), trial(0.1, 10, admitted=False), trial(1.5, 20), trial(60, 30)]
    chart = trade_off(record)
    assert [mark["style"] for mark in chart["marks"]] == ["dim", "dim failed", "dim failed", "dim beyond", "s1 best"]
    assert "saves 30.00 %, loses 60.00 points" in chart["marks"][3]["tip"]
    assert "saves 60.00 %" in trade_off(record | {"objective": "clocks"})["marks"][3]["tip"]
    assert trade_off(record | {"pairs": [trial(0, 0), trial(0.1, 10)]})["rules"][1] is not None


def test_an_npus_page_accounts_for_every_clock(classifier, tmp_path, markup):
    generate(Design(shell="npu", groups=8, lanes=16, tile=2, sram_kib=16, bus=32), tmp_path)
    assert "transaction" not in page_of(tmp_path).sections
    page = page_of(tmp_path, model=classifier / "model.onnx", inputs=classifier / "data.npz", memory=Memory(2, 40))
    stored = json.loads((tmp_path / "network/result.json").read_text())
    assert list(page.sections)[:2] == ["answer", "network-1"] and markup not in (tmp_path / "report.html").read_text()
    assert digits(24 / stored["clocks"] / 2e-9, 3) in page.sections["answer"]
    assert "2 bytes a clock and a latency of 40" in page.sections["network-1"]
    [run] = runs_of({"network": stored})
    assert sum(run["total"]["parts"].values()) == pytest.approx(stored["clocks"] / 24)
    assert run["total"]["cause"] == "stall_transfers"


def test_quantities():
    cases = [(1.64e-3, "J"), (9.9e-7, "s"), (315996.8, "µm²"), (22942.5, "µm²"), (0, "W")]
    assert [quantity(*case) for case in cases] == ["1.64 mJ", "990 ns", "0.316 mm²", "22,942 µm²", "0 fW"]


# Runs around the page, which may have no script of its own.
PROBE = """<!doctype html><iframe src="report.html" width="%d" height="900"></iframe><script>onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
  document.body.textContent = JSON.stringify({
    title: page.title,
    sideways: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    pictures: all("img").map(image => image.naturalWidth),
    drawn: all("svg").filter(svg => svg.getBBox().width > 0 && box(svg).width > 0).length,
    clipped: all("svg text").filter(t => outside(box(t), box(t.ownerSVGElement))).map(t => t.textContent),
    layer: page.querySelector("#cycles td.name").textContent.length,
  });
}</script>"""


@pytest.mark.parametrize("width", [1200, 400])
def test_the_page_in_a_browser(full, tmp_path, markup, width):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not browser:
        pytest.skip("no Chromium on PATH")
    shutil.copy(full / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(PROBE % width)
    options = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    options += " disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [browser, *(f"--{option}" for option in options.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run([*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=300)
    found = json.loads(re.search(r"<body>(\{.*\})", done.stdout)[1])
    assert found.pop("drawn") > 20
    assert found == {
        "title": "dex 3x5 · dexgen",
        "sideways": False,
        "pictures": [1],
        "clipped": [],
        "layer": len(markup),
    }
