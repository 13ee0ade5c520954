"""Each proof holds on the generated Verilog, and fails on a planted fault."""

from dataclasses import replace

import pytest

from dexgen.design import Design
from dexgen.flows.generation import generate
from dexgen.generated import open_generated
from dexgen.verify.formal.equivalence import Description, prove_equal
from dexgen.verify.formal.harness import prove
from dexgen.verify.formal.properties import properties_of

DESIGNS = {
    "dex": Design(groups=1, lanes=2),
    "dex, two policies": Design(groups=5, lanes=64, policies=("end", "skip")),
    "stream": Design("stream", groups=1, lanes=2, tile=2),
}


def verdict(tmp_path, design, name, fault=None):
    generate(DESIGNS[design], tmp_path)
    generated = open_generated(tmp_path)
    if fault:
        prefix, old, new = fault
        (file,) = [file for file, text in generated.sources.items() if file.startswith(prefix) and old in text]
        generated = replace(generated, sources={**generated.sources, file: generated.sources[file].replace(old, new)})
    (promise,) = [promise for promise in properties_of(generated.design) if promise.name == name]
    return prove(promise, generated, 600)


@pytest.mark.parametrize(
    ("design", "name"),
    [
        ("dex", "multiply-add"),
        ("dex, two policies", "OGF bounds"),
        ("dex, two policies", "priority"),
        ("stream", "back-pressure"),
        ("stream", "results are held"),
    ],
)
def test_the_promise_is_proved(tmp_path, design, name):
    assert verdict(tmp_path, design, name).status == "proved"


@pytest.mark.parametrize(
    ("design", "name", "fault"),
    [
        ("dex", "OGF bounds", ("dexgen_ogf", "(total[4] || total[3])", "(total[4] && total[3])")),
        ("dex", "END and sign", ("dex_exits", "(mode == 1) && (!seen)", "(mode == 1)")),
        ("dex", "END and sign", ("dex_controller", "(late_bias == 0)", "(late_bias[31:2] == 0)")),
        ("dex", "priority", ("dex_exits", "else if (sign_fires)", "else if (sign_fires && !skip_fires)")),
        ("dex", "back-pressure", ("dex_sequencer", "(done && (!out_valid))", "done")),
        ("dex", "results are held", ("dex_sequencer", "(out_valid && (!out_ready))", "1'b0")),
        ("dex", "multiply-add", ("dexgen_lane_selectors", "(sign & plane)", "(sign | plane)")),
        ("stream", "back-pressure", ("array_sequencer", "(out_ready || (!out_valid))", "1'b1")),
    ],
)
def test_a_planted_fault_breaks_the_promise(tmp_path, design, name, fault):
    assert verdict(tmp_path, design, name, fault).status == "failed"


def test_an_edited_clock_gate_is_not_taken_on_trust(tmp_path):
    found = verdict(tmp_path, "dex", "OGF bounds", ("dexgen_clock_gate", "(clk & held)", "(clk | held)"))
    assert found.status == "simulated only" and "dexgen_clock_gate has been edited" in found.detail


def compare(first, second, seconds=60):
    head = "module m (input clk, input e, input [31:0] a, input [31:0] b, output reg [31:0] q);"
    sides = [Description("a side", {"m.v": f"{head} {body} endmodule"}) for body in (first, second)]
    return prove_equal(*sides, ["m"], seconds)["m"]


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("always @* q = a - b;", "always @* q = a + ~b + 1;", "proved"),
        ("always @* q = a;", "always @* q = a ^ (b == 32'h1234abcd);", "failed"),
        ("always @(posedge clk) q <= a;", "always @(posedge clk) q <= a ^ (b == 32'h1234abcd);", "failed"),
        ("always @(posedge clk) q <= a;", "always @(negedge clk) q <= a;", "failed"),
        ("always @(posedge clk) q <= a;", "always @* if (clk) q = a;", "failed"),
        ("always @(posedge clk) if (e) q <= a;", "wire g = clk & e; always @(posedge g) q <= a;", "failed"),
    ],
)
def test_equivalence_sees_rare_inputs_and_clocks(first, second, status):
    assert compare(first, second).status == status


def test_a_time_out_is_not_a_pass():
    found = compare("always @* q = a * b + a;", "always @* q = (b + 1) * a;", seconds=1)
    assert (found.status, found.detail) == ("simulated only", "no proof within 1 s")
