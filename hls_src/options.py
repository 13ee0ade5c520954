"""Design options: each kind reads a value as people type it, or says what is wrong with it."""

from __future__ import annotations

from dataclasses import dataclass

from dexgen.errors import BadInput
from dexgen.support.values import unknown, whole_number

Value = int | str | tuple[str, ...]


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
class PowerOfTwo(Integer):
    def read(self, given: object) -> int:
        if (number := super().read(given)).bit_count() != 1:
            raise BadInput(f"{self.name} must be a power of two from {self.least} to {self.most}, not {number}")
        return number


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


@dataclass(frozen=True)
class Switch:
    """On or off: a flag, or true or false in a file."""

    name: str
    default: bool
    help: str

    def read(self, given: object) -> bool:
        if (word := str(given).strip().lower()) not in ("true", "false"):
            raise BadInput(f"{self.name} must be true or false, not {given!r}")
        return word == "true"


Option = Integer | Choice | Subset | Switch
