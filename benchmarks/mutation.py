"""How many random one-token faults in the Verilog on disk make `verify` fail. Survivors are listed."""

from __future__ import annotations

import random
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from _harness import keep

from dexgen.design import Design
from dexgen.flows import generate, verify

MUTANTS = 60
SWAPS = {" && ": " || ", " || ": " && ", " & ": " | ", " | ": " & ", " ^ ": " | ", " + ": " - ", " - ": " + "}
SWAPS |= {" == ": " != ", " != ": " == ", "(!": "(", "(~": "(", " << ": " >> ", "1'b0": "1'b1", "1'b1": "1'b0"}


def sites(folder: Path) -> Iterator[tuple[Path, re.Match[str]]]:
    tokens = re.compile("//.*|" + "|".join(map(re.escape, SWAPS)))
    for path in sorted(folder.glob("rtl/*.v")):
        yield from ((path, found) for found in tokens.finditer(path.read_text()) if found[0] in SWAPS)


def main() -> None:
    survivors = []
    with tempfile.TemporaryDirectory() as scratch:
        generate(Design(groups=3, lanes=5), scratch)
        if not verify(scratch)["passed"]:
            raise SystemExit("the design fails with no fault planted")
        for path, found in random.Random(0).sample(list(sites(Path(scratch))), MUTANTS):
            before, after = found.string[: found.start()], found.string[found.end() :]
            path.write_text(before + SWAPS[found[0]] + after)
            if verify(scratch)["passed"]:
                line = before.rpartition("\n")[2] + f"[{SWAPS[found[0]]}]" + after.partition("\n")[0]
                survivors.append(f"{path.name}: {line.strip()}")
            path.write_text(found.string)
    keep("mutation", {"mutants": MUTANTS, "caught": MUTANTS - len(survivors), "survivors": survivors})


if __name__ == "__main__":
    main()
