"""Design options: each kind reads a value as people type it, or says what is wrong with it."""

from __future__ import annotations

import difflib
import math
import operator
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import SupportsFloat, SupportsIndex

from dexgen.errors import BadInput

Value = int | str | tuple[str, ...]


def unknown(what: str, given: object, known: Iterable[str]) -> BadInput:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    names = list(known)
    near = difflib.get_close_matches(str(given).lower(), names, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(names)}"
    return BadInput(f"unknown {what} {given!r}: {hint}")


def whole_number(name: str, given: object, least: int, most: int) -> int:
    """`given` as an int within `least`..`most`. The text "64" and the float 64.0 will do."""
    number: int | None = None
    if isinstance(given, str) and given.strip().removeprefix("+").isdecimal() and len(given) < 40:
        number = int(given)
    elif isinstance(given, float) and given.is_integer():
        number = int(given)
    elif isinstance(given, SupportsIndex) and not isinstance(given, bool):
        number = operator.index(given)
    if number is None or not least <= number <= most:
        shown = given if number is None else number
        raise BadInput(f"{name} must be a whole number from {least} to {most}, not {shown!r}")
    return number


def real_number(name: str, given: object, least: float = 0, most: float = math.inf) -> float:
    """`given` as a finite float within `least`..`most`. The text "3.3" will do."""
    if isinstance(given, str | SupportsFloat) and not isinstance(given, bool):
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(number := float(given)) and least <= number <= most:
                return number
    span = f"from {least:g} to {most:g}" if math.isfinite(most) else f"of at least {least:g}"
    raise BadInput(f"{name} must be a number {span}, not {given!r}")


def read_seed(given: object) -> int:
    return whole_number("seed", given, 0, 2**32 - 1)


@dataclass(frozen=True)
class Integer:
    """A whole number within limits."""

    name: str
    default: int
    least: int
    most: int
    help: str

    def read(self, given: object) -> int:
        return whole_number(self.name, given, self.least, self.most)


@dataclass(frozen=True)
class Choice:
    """One of a few words."""

    name: str
    default: str
    words: tuple[str, ...]
    help: str

    def read(self, given: object) -> str:
        word = str(given).strip().lower()
        if word not in self.words:
            raise unknown(self.name, given, self.words)
        return word


@dataclass(frozen=True)
class Subset:
    """Some of a few words: a list, a comma string, `all` or `none`. Their order does not matter."""

    name: str
    default: tuple[str, ...]
    words: tuple[str, ...]
    help: str

    def read(self, given: object) -> tuple[str, ...]:
        text = ",".join(map(str, given)) if isinstance(given, list | tuple | set | frozenset) else str(given)
        chosen = set(text.lower().replace(",", " ").split())
        if chosen == {"all"}:
            return self.words
        if chosen == {"none"}:
            return ()
        if chosen & {"all", "none"}:
            raise BadInput(f"{self.name} {text!r} is ambiguous: 'all' and 'none' stand alone")
        if strays := sorted(chosen - set(self.words)):
            raise unknown(f"name in {self.name}", strays[0], (*self.words, "all", "none"))
        return tuple(word for word in self.words if word in chosen)


Option = Integer | Choice | Subset
