"""Layouts in OpenROAD, and how well synthesis predicts them."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any

from _harness import cold_cache, cpu_seconds, pick
from _sections import DATA, Figures, Table, data, openroad, section, view

from dexgen.design import Design
from dexgen.flows import generate, pnr, synth

ROUTED = {"dex": Design("dex", groups=4, lanes=64), "stream": Design("stream", groups=4, lanes=64, filters=1)}
# The flow's settings were chosen on the routed designs and the full-size stream, and not on these.
HELD_OUT = {
    "dex-2x8": Design("dex", groups=2, lanes=8),
    "dex-16x32": Design("dex", groups=16, lanes=32),
    "stream-8x36": Design("stream", groups=8, lanes=36, filters=4),
    "parallel-2x36": Design("parallel", groups=2, lanes=36),
    "mma-9x32": Design("mma"),
    "isc-4x64": Design("isc", groups=4, lanes=64),
}
NANGATE45 = "platforms/nangate45"
_COMPARED = ("area_um2", "power_w", "fj_per_mac")
_SLACKS = ("register_slack_ns", "hold_slack_ns")


def _met(**settings: Any) -> Figures:
    """The report of a layout that meets setup and hold, with no violation."""
    report = pnr("design", **settings)
    if not report["timing_met"] or any(count for key, count in report.items() if key.endswith("_violations")):
        raise SystemExit(f"the layout misses timing or has violations: {report}")
    return report


def laid_out(design: Design, extracted: bool) -> Figures:
    with cold_cache():
        generate(design, "design")
        built, began = synth("design"), cpu_seconds()
        after = _met(rcx_rules=DATA / NANGATE45 / "rcx_patterns.rules") if extracted else _met(until="global_route")
        figures = pick(after, *_COMPARED, *_SLACKS, "die_area_um2", "wire_length_um", "clock_latency_ns")
        figures["minutes"] = (cpu_seconds() - began) / 60
        figures["before"] = pick(after["before_layout"], *_COMPARED)
        figures["before"]["register_slack_ns"] = built["period_ns"] - built["critical_path_ns"]
        figures["openroad"] = after["tools"]["openroad"]
        if extracted:
            figures["estimated"] = pick(pnr("design"), "register_slack_ns", "fj_per_mac")
    return figures


@section("layout-routed", openroad, data(NANGATE45))
def routed() -> Figures:
    found = {name: dict(laid_out(design, extracted=True)) for name, design in ROUTED.items()}
    pairs = [(each.pop("estimated"), each) for each in found.values()]
    return found | {
        "estimate_gains_ns": max(guess["register_slack_ns"] - real["register_slack_ns"] for guess, real in pairs),
        "estimate_saves": max(1 - guess["fj_per_mac"] / real["fj_per_mac"] for guess, real in pairs),
    }


section("layout-full", openroad)(partial(laid_out, Design("stream"), extracted=False))


def _shortest_period_ns() -> float:
    """To 0.01 ns. The mapping and the ports' delays follow the period, so the search starts well under the path."""
    start = round(100 * synth("design", synth("design")["critical_path_ns"])["critical_path_ns"]) - 5
    return next(steps / 100 for steps in itertools.count(start) if synth("design", steps / 100)["timing_met"])


def allowance(design: Design) -> Figures:
    """The shortest period that `synth` passes must also be met in layout."""
    generate(design, "design")
    period_ns, after = _shortest_period_ns(), _met(until="global_route")
    growth = [after[key] / after["before_layout"][key] - 1 for key in ("area_um2", "energy_j")]
    return {"period_ns": period_ns, **pick(after, *_SLACKS), "area_growth": growth[0], "energy_growth": growth[1]}


for _name, _design in HELD_OUT.items():
    section(f"layout-allowance-{_name}", openroad)(partial(allowance, _design))


def _percent(share: float, digits: int = 0) -> str:
    return f"{100 * share:+.{digits}f} %"


def _growth(found: Figures, key: str) -> float:
    return found[key] / found["before"][key] - 1


def _column(found: Figures, routed: bool) -> dict[str, str]:
    def pair(key: str, spec: str, unit: float = 1) -> str:
        return f"{found['before'][key] * unit:{spec}} → {found[key] * unit:{spec}}"

    return {
        "Taken through": "detailed routing" if routed else "global routing",
        "Parasitics": "extracted" if routed else "estimated",
        "Cell area, µm²": f"{pair('area_um2', ',.0f')} ({_percent(_growth(found, 'area_um2'), 1)})",
        "Die, mm²": f"{found['die_area_um2'] / 1e6:.3f}",
        "Wire, mm": f"{found['wire_length_um'] / 1e3:,.0f}",
        "Clock latency, ns": f"{found['clock_latency_ns']:.2f}",
        "Setup slack at the flip-flops, ns": pair("register_slack_ns", ".3f"),
        "Hold slack, ns": f"{found['hold_slack_ns']:.3f}",
        "Power, mW": pair("power_w", ".2f" if routed else ".1f", 1e3),
        "Energy, fJ/MAC": f"{pair('fj_per_mac', '.0f')} ({_percent(_growth(found, 'fj_per_mac'))})",
        "Minutes on one core": f"{found['minutes']:.0f}",
    }


@view("layout")
def tables(figures: Figures) -> Figures:
    three = [*(figures["layout-routed"][name] for name in ROUTED), figures["layout-full"]]
    columns = [_column(found, routed=found is not three[-1]) for found in three]
    headers = ["", "`dex` 4×64", "`stream` 4×64, one filter", "`stream` 48×72"]
    rows, energies = [], [_growth(found, "fj_per_mac") for found in three]
    for name, design in HELD_OUT.items():
        found = figures[f"layout-allowance-{name}"]
        title = f"`{design.engine}` {design.groups}×{design.lanes}" + ", four filters" * name.startswith("stream")
        growth = (_percent(found[key]) for key in ("area_growth", "energy_growth"))
        rows.append([title, f"{found['period_ns']:.2f}", *(f"{found[key]:.3f}" for key in _SLACKS), *growth])
        energies.append(found["energy_growth"])
    return {
        "table": Table(headers, [[title, *(column[title] for column in columns)] for title in columns[0]]),
        "allowance": Table(
            ["Design", "Period, ns", "Setup slack at the flip-flops", "Hold slack", "Cell area", "Energy"], rows
        ),
        "energy_growth": f"{100 * min(energies):.0f} to {100 * max(energies):.0f} %",
        "area_growth": _growth(three[-1], "area_um2"),
        "more_wire": three[-1]["wire_length_um"] / three[1]["wire_length_um"],
    }
