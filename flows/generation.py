"""`generate`: a design's Verilog, constraints and description, in a folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dexgen.constraints import sdc
from dexgen.design import Design
from dexgen.emit import companions, emit, peak_rate
from dexgen.flows.asic.orfs import design_folder
from dexgen.generated import DESIGN_FILE, DESIGN_FORMAT, PAGE, PAGE_KIND, options_digest
from dexgen.support.files import StrPath, json_text
from dexgen.support.folder import check_section, publish, withdraw_sealed


def folder_for(design: Design, folder: StrPath | None) -> StrPath:
    """`folder`, or the design's default one."""
    name = f"{'npu-' * design.is_npu}{design.engine}-{design.groups}x{design.lanes}"
    return Path("generated", name) if folder is None else folder


def generate(design: Design, folder: StrPath | None = None) -> dict[str, Any]:
    """Write a design's Verilog, constraints and `design.json`. The same design always gives the same bytes.

    Args:
        design: The hardware's options.
        folder: Where it goes. By default a folder in `generated/` that is named after the design.

    Returns:
        The content of `design.json`, with the `folder`.

    Raises:
        BadInput: The folder may not be written.
    """
    folder = folder_for(design, folder)
    check_section(folder, "generate", ())
    verilog, description = emit(design)
    files = {
        **verilog,
        **companions(design),
        "files.f": "".join(f"{path}\n" for path in verilog),
        "constraints/design.sdc": sdc(scan=design.scan),
        **design_folder(description, verilog),
        DESIGN_FILE: json_text({**description, "design_sha256": options_digest(description["design"])}, DESIGN_FORMAT),
    }
    if publish(folder, "generate", files):
        withdraw_sealed(folder, PAGE, PAGE_KIND)
    return {
        "top": description["top"],
        "files": list(verilog),
        **design.as_dict(),
        **peak_rate(design),
        "folder": str(folder),
    }
