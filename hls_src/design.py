"""The parameters of one design."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from dexgen.engines import DEFAULT_ENGINE, engines
from dexgen.errors import BadInput
from dexgen.options import Choice, Option, Value, unknown


def options_of(engine: str) -> Mapping[str, Option]:
    """The options that `engine` takes, by name."""
    return {option.name: option for option in engines()[engine].options}


def all_options() -> Mapping[str, Option]:
    """Every engine's options, by name. Of those that share a name, the default engine's stands for all."""
    merged = dict(options_of(DEFAULT_ENGINE))
    for engine in engines():
        merged |= {name: option for name, option in options_of(engine).items() if name not in merged}
    return merged


class Design:
    """An engine and a checked value for each of its options: `Design("dex", groups=8, policies="end")`.

    An option that is left out, or None, takes the engine's default. Designs are immutable and hashable.
    """

    def __init__(self, engine: object = DEFAULT_ENGINE, **given: object) -> None:
        self._engine = Choice("engine", DEFAULT_ENGINE, tuple(engines()), "").read(engine)
        options = options_of(self._engine)
        given = {name: value for name, value in given.items() if value is not None}
        for name in given:
            if name not in all_options():
                raise unknown("design option", name, ["engine", *all_options()])
            if name not in options:
                raise BadInput(f"the {self._engine} engine has no option {name!r}: only {', '.join(options)}")
        self._values: dict[str, Value] = {
            name: option.read(given[name]) if name in given else option.default for name, option in options.items()
        }

    @property
    def engine(self) -> str:
        return self._engine

    @property
    def groups(self) -> int:
        return self.integer("groups")

    @property
    def lanes(self) -> int:
        return self.integer("lanes")

    @property
    def policies(self) -> tuple[str, ...]:
        """The early exits that are built; none in an engine without that option."""
        return cast(tuple[str, ...], self._values.get("policies", ()))

    def integer(self, name: str) -> int:
        return cast(int, self._values[name])

    def choice(self, name: str) -> str:
        return cast(str, self._values[name])

    def as_dict(self) -> dict[str, Value]:
        """All parameters, such that `Design(**design.as_dict()) == design`."""
        return {"engine": self._engine, **self._values}

    def replace(self, **changes: object) -> Design:
        return Design(**{**self.as_dict(), **changes})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Design) and self.as_dict() == other.as_dict()

    def __hash__(self) -> int:
        return hash(tuple(self.as_dict().items()))

    def __repr__(self) -> str:
        return f"Design({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"

    def __str__(self) -> str:
        return f"{self._engine} {self.groups}x{self.lanes}"
