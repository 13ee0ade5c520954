"""A routed DEF file and the cells' own layouts as one GDS file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import klayout.db as db

from dexgen.errors import BadInput
from dexgen.flows.asic.pnr.settings import macro_files
from dexgen.flows.asic.synthesis import Netlist
from dexgen.support.disk import scratch_dir

_LEF_GEOMETRY = 1  # KLayout then makes every cell from its LEF, whatever other file that names.
VIA_PREFIX = "VIA_"


def _layer_map(netlist: Netlist) -> str:
    need = netlist.platform.need
    lines = ["DIEAREA ALL {} {}".format(*need("gds_outline"))]
    for name, layer, datatype in need("gds_layers"):
        lines.append(f"{name} NET,SPNET,PIN,LEFPIN,VIA {layer} {datatype}")
        lines.append(f"{name} PIN {layer} {need('gds_pin_datatype')}")
        lines.append(f"NAME {name}/PIN {layer} {need('gds_label_datatype')}")
    return "\n".join([*lines, ""])


def _read(path: Path) -> db.Layout:
    layout = db.Layout()
    try:
        layout.read(str(path))
    except RuntimeError as error:
        raise BadInput(f"{path} is not a usable GDS file: {error}") from None
    return layout


def write_gds(netlist: Netlist, lefs: Sequence[Path], routed: Path) -> tuple[bytes, list[str]]:
    """The GDS of the DEF file `routed`, and the macros in it that are only abstracts, since the platform has no more.

    Raises `BadInput` if any other cell has no layout, or refers to one that is not defined.
    """
    platform = netlist.platform
    libraries = [
        _read(path) for path in (*platform.need("gds"), *macro_files(platform, netlist.macros.values(), "gds"))
    ]
    abstracts = sorted(name for name, macro in netlist.macros.items() if "gds" not in platform.families[macro.family])
    options, layout = db.LoadLayoutOptions(), db.Layout()
    with scratch_dir() as scratch:
        (scratch / "layers.map").write_text(_layer_map(netlist))
        config = options.lefdef_config
        config.map_file, config.lef_files = str(scratch / "layers.map"), list(map(str, lefs))
        config.read_lef_with_def, config.macro_resolution_mode = False, _LEF_GEOMETRY
        config.via_cellname_prefix = VIA_PREFIX
        config.net_property_name = config.instance_property_name = None
        config.dbu = min(library.dbu for library in libraries)
        options.lefdef_config, options.warn_level = config, 0  # It would print each layer that the map leaves out.
        layout.read(str(routed), options)
        top = layout.cell(netlist.top)
        for cell in [layout.cell(index) for index in top.each_child_cell()]:
            if not cell.name.startswith(VIA_PREFIX) and cell.name not in abstracts:
                _resolve(cell, libraries, platform.name)
    return gds_bytes(top), abstracts


def gds_bytes(top: db.Cell) -> bytes:
    """`top` and all that it holds. The same layout always gives the same bytes."""
    saving = db.SaveLayoutOptions()
    saving.select_cell(top.cell_index())
    saving.gds2_write_timestamps = saving.write_context_info = False
    with scratch_dir() as scratch:
        top.layout().write(str(scratch / "layout.gds"), saving)
        return (scratch / "layout.gds").read_bytes()


def _resolve(cell: db.Cell, libraries: Sequence[db.Layout], platform: str) -> None:
    """Put the library's layout of `cell` in place of its abstract."""
    library = next((library for library in libraries if library.has_cell(cell.name)), None)
    if library is None or (whole := library.cell(cell.name)).is_empty():
        raise BadInput(f"the GDS files of the platform {platform} have no layout of {cell.name}")
    if undefined := [library.cell(i).name for i in whole.called_cells() if library.cell(i).is_ghost_cell()]:
        raise BadInput(f"in the platform {platform}, {cell.name} holds {undefined[0]}, which its GDS does not define")
    cell.clear()
    cell.copy_tree(whole)
