"""Runs the manual's examples as typed, for `manual.py` and for the tests.

A page's `sh` and `python` blocks run in order, in one copy of the repository. A `toml` block that begins with a comment
naming a file is saved as that file. A block that begins `# Needs THING.` runs only where `NEEDS` finds that thing.
One that begins with `make` is not run, since `make test` would run the tests, and so the manual, again.
"""

import importlib.util
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from _sections import ROOT

from dexgen.errors import ToolError
from dexgen.support.disk import scratch_dir
from dexgen.support.tools import find
from dexgen.support.tools.process import execute

NEEDS = {
    "OpenROAD": lambda: find("openroad"),
    "OpenROAD-flow-scripts": lambda: False,
    "BraTS cases in $BRATS": lambda: os.environ.get("BRATS"),
    "PyTorch": lambda: importlib.util.find_spec("torch"),
    "a board": lambda: False,
    "a cluster": lambda: False,
    "a library of your own": lambda: False,
    "a netlist and a dump of your own": lambda: False,
    "a network of your own": lambda: False,
}
QUICK = ("commands", "networks", "power", "report", "setup", "synthesis", "verification")
"""The pages that the tests run."""
_BLOCK_SECONDS = 3 * 3600


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str

    @property
    def runs(self):
        return self.language in ("sh", "python") and not self.text.startswith("make ")

    @property
    def file(self):
        found = re.match(r"# ([\w.-]+\.toml)\n", self.text)
        return found and found[1]

    @property
    def needs(self):
        found = re.match(r"# Needs (.*?)\.(\s|$)", self.text)
        return found[1].split(", and ") if found else []


def name_of(page):
    """`synthesis`, `README` or `examples/unet`."""
    return str(page.relative_to(ROOT).with_suffix("")).removeprefix("docs/").removesuffix("/README")


def blocks(page):
    text = page.read_text()
    fenced = re.finditer(r"^```(\w*)\n(.*?)^```", text, re.M | re.S)
    return [Block(text.count("\n", 0, found.start()) + 1, found[1], found[2]) for found in fenced]


def follow(page, parent):
    """Yield each block that runs with what it lacks here, having run it if that is nothing. A failure raises."""
    unclean = shutil.ignore_patterns(".*", "build", "generated", "__pycache__", "*.egg-info")
    clone = shutil.copytree(ROOT, parent / "my dexgen", ignore=unclean)
    shutil.copytree(ROOT / "generated" / "dex-2x8", clone / "generated" / "dex-2x8")
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    for block in blocks(page):
        if block.file:
            (clone / block.file).write_text(block.text)
        if not block.runs:
            continue
        if not (lacking := [need for need in block.needs if not NEEDS[need]()]):
            program = ["bash", "-exc"] if block.language == "sh" else ["python", "-c"]
            log = parent / f"line-{block.line}.log"
            try:
                with scratch_dir() as scratch:
                    execute(["env", "-C", clone, f"PATH={path}", *program, block.text], log, _BLOCK_SECONDS, scratch)
            except ToolError as error:
                raise AssertionError(f"{page.name}:{block.line}: {error}\n{log.read_text()[-3000:]}") from None
        yield block, lacking
