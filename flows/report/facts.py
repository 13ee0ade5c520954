"""All that a design's folder says of it, as JSON values."""

from __future__ import annotations

from typing import Any

from dexgen import __version__
from dexgen.flows.report.transactions import example_transactions
from dexgen.flows.report.wiring import outline
from dexgen.generated import Generated

SWEEP_FILE = "results.json"
SWEEP_FORMAT = 1
_OF_THE_NETLIST = ("period_ns", "liberty_digest")


def gather(generated: Generated) -> dict[str, Any]:
    """Each command's result under its section's name. Those of other Verilog or another netlist are `stale`."""
    sections = sorted(path.parent.name for path in generated.folder.glob("*/result.json"))
    results = {section: generated.result(section) for section in sections}
    synth = results.get("synth") or {}
    current = {
        section: result
        for section, result in results.items()
        if result and all(result[key] == synth[key] for key in _OF_THE_NETLIST if key in result and key in synth)
    }
    return {
        **current,
        "stale": [section for section in sections if section not in current],
        "version": __version__,
        "design": generated.design.as_dict(),
        "title": str(generated.design),
        "top": generated.top,
        "rtl_digest": generated.rtl_digest,
        "outline": outline(generated, synth.get("area_by_module")),
        "transactions": example_transactions(generated.design),
    }
