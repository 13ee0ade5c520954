"""How many random one-token faults in the Verilog on disk make `verify` fail. Survivors are listed."""

from __future__ import annotations

import random
from functools import partial
from pathlib import Path

from _mutants import expression_of, failures, mutants
from _sections import Figures, section, view

from dexgen.design import Design
from dexgen.flows import generate, verify
from dexgen.generated import open_generated

MUTANTS, PARTS = 60, 3
NPU_MUTANTS = 100
SMALL_NPU = Design(shell="npu", groups=8, lanes=20, tile=3, requantizers=2, sram_kib=20, bus=32)


def _figures(count: int, survivors: list[str]) -> Figures:
    return {"mutants": count, "caught": count - len(survivors), "survivors": survivors}


def mutate(part: int) -> Figures:
    survivors = []
    generate(Design(groups=3, lanes=5), folder := Path("design"))
    if not verify(folder)["passed"]:
        raise SystemExit("the design fails with no fault planted")
    sources = {path.name: path.read_text() for path in folder.glob("rtl/*.v")}
    chosen = random.Random(0).sample(list(mutants(sources)), MUTANTS)[part::PARTS]
    for mutant in chosen:
        (path := folder / "rtl" / mutant.file).write_text(mutant.mutated)
        if verify(folder)["passed"]:
            survivors.append(str(mutant))
        path.write_text(mutant.text)
    return _figures(len(chosen), survivors)


@section("mutation-npu")
def mutate_npu() -> Figures:
    generate(SMALL_NPU, "design")
    generated = open_generated("design")
    chosen = random.Random(0).sample(list(filter(expression_of, mutants(generated.sources))), NPU_MUTANTS)
    found = zip(chosen, failures(generated, chosen), strict=True)
    return _figures(len(chosen), [str(mutant) for mutant, failure in found if not failure])


for _part in range(PARTS):
    section(f"mutation-{_part}")(partial(mutate, _part))


@view("mutation")
def totals(figures: Figures) -> Figures:
    return {key: sum(figures[f"mutation-{part}"][key] for part in range(PARTS)) for key in ("mutants", "caught")}
