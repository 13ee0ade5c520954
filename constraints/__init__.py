"""Timing constraints, as templates beside this file, and the descriptions of the known platforms."""

from __future__ import annotations

from pathlib import Path
from string import Template

DEFAULT_PERIOD_NS = 2.0
DEFAULT_UTILISATION_PERCENT = 40
_OUTSIDE_SHARE = 0.2


class _Template(Template):
    delimiter = "@"  # Tcl has its own use for the dollar sign.


def render(template: str | Path, **values: object) -> str:
    """The template at that path, or of that name in this folder, with each `@name` replaced."""
    return _Template((Path(__file__).parent / template).read_text()).substitute(values)


def sdc(
    period_ns: float = DEFAULT_PERIOD_NS,
    driver: str = "BUF_X1",
    load: float = 5.0,
    time_unit_ns: float = 1,
    scan: bool = False,
) -> str:
    """The constraints of every design. `load` is in the library's unit; the defaults suit Nangate45."""
    period = f"{period_ns / time_unit_ns:g}"
    text = render("design.sdc", period=period, outside=_OUTSIDE_SHARE, driver=driver, load=f"{load:g}")
    return text + render("scan.sdc") if scan else text


def clock_tree_sdc(latency_ns: float, time_unit_ns: float = 1) -> str:
    """What follows `sdc` once a layout's clock takes that long to reach its flip-flops."""
    return render("clock_tree.sdc", latency=f"{latency_ns / time_unit_ns:g}", outside=_OUTSIDE_SHARE)
