"""One-token faults in Verilog: where they can go, and one Verilator build of an NPU that holds many of them."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from unittest.mock import patch

from dexgen.errors import ToolError
from dexgen.generated import Generated
from dexgen.npu.design import npu_of
from dexgen.verify.npu.checking import clocks_of, play
from dexgen.verify.npu.players import VerilatedNpu
from dexgen.verify.npu.suites import Suites

SWAPS = {" && ": " || ", " || ": " && ", " & ": " | ", " | ": " & ", " ^ ": " | ", " + ": " - ", " - ": " + "}
SWAPS |= {" == ": " != ", " != ": " == ", "(!": "(", "(~": "(", " << ": " >> ", "1'b0": "1'b1", "1'b1": "1'b0"}
_TOKENS = re.compile("//.*|" + "|".join(map(re.escape, SWAPS)))
_EXPRESSIONS = re.compile(
    r"^ *(?:(?:assign )?\w[^=;\n ]* <?= (?P<value>[^;]*);|(?:else )?if (?P<test>\(.*\)) begin)", re.M
)
_CHOICE = "DEXGEN_MUTANT"
_FIRST_EPISODES = 12


class Mutant(NamedTuple):
    """The token at `start` in the `text` of `file` becomes another."""

    file: str
    text: str
    start: int
    token: str

    @property
    def mutated(self) -> str:
        return self.within(0, len(self.text))

    def within(self, start: int, end: int) -> str:
        return self.text[start : self.start] + SWAPS[self.token] + self.text[self.start + len(self.token) : end]

    def __str__(self) -> str:
        before, after = self.text[: self.start].rpartition("\n")[2], self.text[self.start + len(self.token) :]
        return f"{self.file}: {before.lstrip()}[{SWAPS[self.token]}]{after.splitlines()[0].rstrip()}"


def mutants(sources: Mapping[str, str]) -> Iterator[Mutant]:
    for file, text in sorted(sources.items()):
        yield from (
            Mutant(file, text, found.start(), found[0]) for found in _TOKENS.finditer(text) if found[0] in SWAPS
        )


def expression_of(mutant: Mutant) -> tuple[int, int] | None:
    """The span of the assigned value or the condition that holds it."""
    spans = (found.span(found.lastgroup or 0) for found in _EXPRESSIONS.finditer(mutant.text))
    return next(((start, end) for start, end in spans if start <= mutant.start < end), None)


def switchable(sources: Mapping[str, str], chosen: Sequence[Mutant]) -> dict[str, str]:
    """`sources` with all the `chosen`, of which the environment turns on one, by its number from 1."""
    expressions, texts = defaultdict(list), dict(sources)
    for number, mutant in enumerate(chosen, 1):
        expressions[mutant.file, expression_of(mutant)].append((number, mutant))
    for (file, (start, end)), own in sorted(expressions.items(), reverse=True):
        choices = "".join(f"mutant == {number} ? ({mutant.within(start, end)}) : " for number, mutant in own)
        texts[file] = f"{texts[file][:start]}({choices}({sources[file][start:end]})){texts[file][end:]}"
    declared = f');\ninteger mutant; initial mutant = $c32("atoi(getenv(\\"{_CHOICE}\\"))");\n'
    return texts | {mutant.file: texts[mutant.file].replace(");\n", declared, 1) for mutant in chosen}


def failures(generated: Generated, chosen: Sequence[Mutant]) -> Iterator[str | None]:
    """What the Verilator part of `verify` finds with each of the `chosen` in an NPU. It must pass with none."""
    npu, player = (
        npu_of(generated.design),
        VerilatedNpu(replace(generated, sources=switchable(generated.sources, chosen))),
    )
    episodes = sorted(Suites(npu, 0).episodes(), key=clocks_of)
    firsts = episodes[:: len(episodes) // _FIRST_EPISODES][:-2]  # Most faults show in these, and are spared the rest.

    def failure(number: int) -> str | None:
        with patch.dict(os.environ, {_CHOICE: str(number)}):
            try:
                return next(filter(None, (play(npu, player, part).failure for part in (firsts, episodes))), None)
            except ToolError as error:
                if "converge" not in str(error):
                    raise
                return "the logic never settles"

    if found := failure(0):
        raise SystemExit(f"the design fails with no fault planted, {found}")
    return map(failure, range(1, len(chosen) + 1))
