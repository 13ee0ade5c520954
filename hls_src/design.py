"""The parameters of one design."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from dexgen.engines import DEFAULT_ENGINE, engines
from dexgen.errors import BadInput
from dexgen.options import Choice, Option, Switch, Value
from dexgen.shell import OUTPUTS, SHELL, SHELL_SETTINGS
from dexgen.shell.adapters import adapted
from dexgen.support.values import unknown

_SETTINGS = {option.name for option in SHELL_SETTINGS}
SCAN = Switch("scan", False, "Bring out test_enable, which opens every clock gate. An NPU has it by default.")
_SCANNED_SHELLS = ("npu",)


def options_of(engine: str) -> Mapping[str, Option]:
    """The options that `engine` takes, by name."""
    around = (OUTPUTS, SHELL, *SHELL_SETTINGS) if engine in adapted() else ()
    return {option.name: option for option in (*engines()[engine].options, *around, SCAN)}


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

    def __init__(self, /, engine: object = DEFAULT_ENGINE, **given: object) -> None:
        self._engine = Choice("engine", DEFAULT_ENGINE, tuple(engines()), "").read(engine)
        options = options_of(self._engine)
        given = {name: value for name, value in given.items() if value is not None}
        # One output and no shell is the engine itself, whichever it is.
        for option in (OUTPUTS, SHELL):
            if option.read(given.get(option.name, option.default)) == option.default:
                given.pop(option.name, None)
        for name in given:
            if name not in all_options():
                raise unknown("design option", name, ["engine", *all_options()])
            if name not in options:
                raise BadInput(f"the {self._engine} engine has no option {name!r}: only {', '.join(options)}")
            if name in _SETTINGS and SHELL.name not in given:
                raise BadInput(f"{name} is a setting of the shell: add `--shell axi`")
        absent = {OUTPUTS.name, SHELL.name, *(() if SHELL.name in given else _SETTINGS)} - given.keys()
        self._values: dict[str, Value] = {
            name: option.read(given[name]) if name in given else option.default
            for name, option in options.items()
            if name not in absent
        }
        if SCAN.name not in given or self._values[SCAN.name] == (self._values.get(SHELL.name) in _SCANNED_SHELLS):
            del self._values[SCAN.name]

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

    @property
    def outputs(self) -> int:
        return cast(int, self._values.get(OUTPUTS.name, 1))

    @property
    def has_shell(self) -> bool:
        return SHELL.name in self._values

    @property
    def scan(self) -> bool:
        """Whether the clock gates have a test enable. Unless it is given, only an NPU's do."""
        return bool(self._values.get(SCAN.name, self._values.get(SHELL.name) in _SCANNED_SHELLS))

    @property
    def bare(self) -> Design:
        """This design's engines without a shell."""
        return self.replace(**dict.fromkeys((SHELL.name, *_SETTINGS)))

    @property
    def core(self) -> Design:
        """One of this design's engines."""
        return self.bare.replace(outputs=1)

    def integer(self, name: str) -> int:
        return cast(int, self._values[name])

    def choice(self, name: str) -> str:
        return cast(str, self._values[name])

    def as_dict(self) -> dict[str, Value]:
        """All parameters, such that `Design(**design.as_dict()) == design`. One output and no shell go unsaid."""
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
        outputs = f", {self.outputs} outputs" if self.outputs > 1 else ""
        return f"{self._engine} {self.groups}x{self.lanes}{outputs}{', AXI shell' if self.has_shell else ''}"
