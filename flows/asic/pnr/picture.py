"""A picture of a layout: its cells by instance, and its wires by layer."""

from __future__ import annotations

import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.typing import ColorType

from dexgen.flows.asic.pnr.cells import Placed

Segment = tuple[tuple[float, float], tuple[float, float]]
_NAMED_PARTS = 9
_WIDE = 1.3
_SEGMENT = re.compile(r"(?:ROUTED|NEW) (\w+)(?: TAPER)? \( (\d+) (\d+)(?: \d+)? \) \( (\S+) (\S+)")


def wires(layout: Path) -> dict[str, list[Segment]]:
    """The signal wires of a DEF file that OpenROAD wrote, by layer, in µm."""
    text = layout.read_text()
    per_um = int(re.findall(r"UNITS DISTANCE MICRONS (\d+)", text)[0])
    found = defaultdict(list)
    for layer, x, y, to_x, to_y in _SEGMENT.findall(text, text.index("\nNETS ")):
        start = int(x) / per_um, int(y) / per_um
        found[layer].append((start, (int(to_x.replace("*", x)) / per_um, int(to_y.replace("*", y)) / per_um)))
    return dict(sorted(found.items(), key=lambda item: (len(item[0]), item[0])))


def _legend(axes: Axes, colours: dict[str, ColorType]) -> None:
    handles = [Patch(color=colour, label=name) for name, colour in colours.items()]
    axes.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.06), ncols=5, frameon=False, fontsize=8)


def _part(cell: Placed) -> str:
    """The instance of the top module that holds it, if any."""
    part, dot, _ = cell.name.partition(".")
    return "clock tree" if cell.is_clock_buffer else part if dot else ""


def _draw_cells(axes: Axes, cells: Sequence[Placed]) -> None:
    parts = [_part(cell) for cell in cells]
    named = [part for part, _ in Counter(filter(None, parts)).most_common()]
    colours = {part: colormaps["tab20"](2 * i % 20 + i // 10 % 2) for i, part in enumerate(named)}
    boxes = [[(c.left, c.bottom), (c.right, c.bottom), (c.right, c.top), (c.left, c.top)] for c in cells]
    axes.add_collection(PolyCollection(boxes, facecolors=[colours.get(part, "0.3") for part in parts], linewidths=0))
    _legend(axes, {**{part: colours[part] for part in named[:_NAMED_PARTS]}, "top level": "0.3"})


def _draw_wires(axes: Axes, layers: dict[str, list[Segment]], points: float) -> None:
    colours: dict[str, ColorType] = {layer: colormaps["tab10"](i) for i, layer in enumerate(layers)}
    for i, segments in enumerate(layers.values()):
        axes.add_collection(LineCollection(segments, colors=[colormaps["tab10"](i)], linewidths=points))
    _legend(axes, colours)


def draw(
    top: str, cells: Sequence[Placed], die_um: Sequence[float], layout: Path, macros: Collection[str] = ()
) -> bytes:
    """A PNG, with `macros` in grey. A layout that has not been routed shows its cells alone."""
    layers, (width, height) = wires(layout), die_um
    titles = ["cells", "wires"] if layers else ["cells"]
    rows, columns = (len(titles), 1) if width > _WIDE * height else (1, len(titles))
    inches = 6.5 / math.sqrt(width * height)
    figure = Figure(figsize=(columns * inches * width, rows * (inches * height + 0.7)), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, title in zip(panels, titles, strict=True):
        axes.set(xlim=(0, width), ylim=(0, height), aspect="equal", title=f"{top}: {title} (µm)")
        for macro in (cell for cell in cells if cell.kind in macros):
            size = macro.right - macro.left, macro.top - macro.bottom
            axes.add_patch(Rectangle((macro.left, macro.bottom), *size, facecolor="0.88", edgecolor="0.3", lw=0.5))
    _draw_cells(panels[0], [cell for cell in cells if cell.kind not in macros])
    if layers:
        _draw_wires(panels[1], layers, 6.2 * inches)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, bbox_inches="tight")
    return png.getvalue()
