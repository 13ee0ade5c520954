"""A platform's KLayout rule deck on a GDS file."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import klayout.db as db
import klayout.rdb as rdb

from dexgen.flows.asic.pnr.gds import VIA_PREFIX, gds_bytes
from dexgen.support.folder import Content
from dexgen.support.tools import Command, cores, require, run_step

log = logging.getLogger(__name__)

_SECONDS = 48 * 3600
_APART_UM = 200


class Marker(NamedTuple):
    rule: str
    cell: str
    shapes: tuple[str, ...]


def _run(deck: Path, gds: bytes) -> tuple[list[Marker], int, Path]:
    """The markers, the number of rules, and KLayout's database of both."""
    script, settings = f"deck{deck.suffix}", ("in_gds=layout.gds", "report_file=markers.lyrdb", f"threads={cores()}")
    command: Command = [require("klayout"), "-b", *(word for one in settings for word in ("-rd", one)), "-r", script]
    inputs: dict[str, Content] = {script: deck, "layout.gds": gds}
    path = run_step("klayout-rules", [command], inputs, ["markers.lyrdb"], seconds=_SECONDS) / "markers.lyrdb"
    found = rdb.ReportDatabase("")
    found.load(str(path))
    markers = [
        Marker(
            found.category_by_id(item.category_id()).name(),
            found.cell_by_id(item.cell_id()).name(),
            tuple(map(str, item.each_value())),
        )
        for item in found.each_item()
    ]
    return markers, sum(1 for _ in found.each_category()), path


def _cells_apart(gds: bytes, top: str) -> bytes:
    """One of each of the platform's cells in the layout, with no wire or other cell near it."""
    layout = db.Layout()
    layout.read_bytes(gds)
    whole = layout.cell(top)
    cells = [layout.cell(index) for index in whole.each_child_cell()]
    whole.clear()
    left = 0.0
    for cell in cells:
        if not cell.name.startswith(VIA_PREFIX):
            whole.insert(db.DCellInstArray(cell, db.DVector(left - int(cell.dbbox().left), 0)))
            left += int(cell.dbbox().width()) + _APART_UM
    return gds_bytes(whole)


def _by_rule(markers: Iterable[Marker]) -> dict[str, int]:
    return dict(sorted(Counter(marker.rule for marker in markers).items()))


def run_rule_deck(deck: Path, gds: bytes, top: str) -> tuple[dict[str, Any], Path]:
    """What KLayout finds with `deck`, by rule, and its database of those markers.

    KLayout may put a marker inside a cell though a neighbour causes it. So one counts as the platform's, in
    `inside_cells`, only if the cell has it when it stands alone.
    """
    log.info("KLayout: %s", deck.name)
    markers, rules, path = _run(deck, gds)
    inside = {marker for marker in markers if marker.cell != top}
    if inside:
        inside &= set(_run(deck, _cells_apart(gds, top))[0])
    report = {
        "deck": deck.name,
        "rules": rules,
        "violations": _by_rule(marker for marker in markers if marker not in inside),
        "inside_cells": _by_rule(marker for marker in markers if marker in inside),
        "klayout": require("klayout").version,
    }
    return report, path
