"""All that a design's folder says of it, as JSON values."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dexgen import __version__
from dexgen.flows.report.transactions import example_transactions
from dexgen.flows.report.wiring import block_graph
from dexgen.generated import Generated
from dexgen.provenance import DEXGEN
from dexgen.support.files import read_json

SWEEP_FILE = "results.json"
SWEEP_FORMAT = 2
SECTIONS = ("verify", "gates", "routed", "formal", "synth", "network", "power", "pnr", "fpga")


def read_sweep(folder: Path) -> dict[str, Any]:
    """A sweep's results, in today's format. Format 1 has the block diagram under `outline`."""
    sweep = read_json(folder / SWEEP_FILE, SWEEP_FORMAT)
    if isinstance(facts := sweep.get("recommended_facts"), dict) and "outline" in facts:
        facts["blocks"] = facts.pop("outline")
    return sweep


def gather(generated: Generated) -> dict[str, Any]:
    """Each command's result under its section's name.

    Those whose inputs have changed are only named, in `stale`, and `changed` says which inputs. Those that another
    dexgen made are given, and named in `other_release`.
    """
    results = {section: found for section in SECTIONS if (found := generated.result(section, stale=True))}
    changes = {section: generated.changes(section) for section in results}
    changed = {section: roles for section in results if (roles := [r for r in changes[section] if r != DEXGEN])}
    current = {section: result for section, result in results.items() if section not in changed}
    synth = current.get("synth", {})
    return {
        **current,
        "stale": list(changed),
        "changed": changed,
        "other_release": [section for section in current if changes[section]],
        "version": __version__,
        "design": generated.design.as_dict(),
        "title": str(generated.design),
        "top": generated.top,
        "rtl_digest": generated.rtl_digest,
        "blocks": block_graph(generated, synth.get("area_by_module")),
        "transactions": None if generated.design.is_npu else example_transactions(generated.design),
    }
