"""The parameters of one design."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import cast

from dexgen.engines import DEFAULT_ENGINE, engines
from dexgen.errors import BadInput
from dexgen.npu.options import DEFAULT_NPU_ENGINE, NPU_SETTINGS, fitted
from dexgen.options import Choice, Option, Switch, Value
from dexgen.shell import AXI, NO_SHELL, NPU, OUTPUTS, SHELL, SHELL_SETTINGS
from dexgen.shell.adapters import adapted
from dexgen.support.values import unknown

SETTINGS = {AXI: [option.name for option in SHELL_SETTINGS], NPU: [option.name for option in NPU_SETTINGS]}
"""The options that only a shell has."""
SCAN = Switch("scan", False, "Bring out test_enable, which opens every clock gate. An NPU has it by default.")


def default_engine(shell: str) -> str:
    return DEFAULT_NPU_ENGINE if shell == NPU else DEFAULT_ENGINE


def options_of(engine: str, shell: str | None = None) -> Mapping[str, Option]:
    """The options that `engine` takes in `shell`, by name; none if it cannot be in that shell.

    With no `shell` given, all that it takes anywhere. Of those that share a name, the first stands for all.
    """
    own, in_npu, wraps = engines()[engine].options, engines()[engine].in_npu, engine in adapted()
    by_shell: dict[str, tuple[Option, ...]] = {
        NO_SHELL: (*own, OUTPUTS) if wraps else own,
        AXI: (*own, OUTPUTS, SHELL, *SHELL_SETTINGS) if wraps else (),
        NPU: (*in_npu.options, SHELL, *NPU_SETTINGS) if in_npu else (),
    }
    found = [option for name, options in by_shell.items() if shell in (None, name) for option in options]
    return _by_name([*found, SCAN] if found else [])


def all_options() -> Mapping[str, Option]:
    """Every engine's options, by name. Of those that share a name, the default engine's stands for all."""
    return _by_name(option for engine in (DEFAULT_ENGINE, *engines()) for option in options_of(engine).values())


def _by_name(options: Iterable[Option]) -> dict[str, Option]:
    found: dict[str, Option] = {}
    for option in options:
        found.setdefault(option.name, option)
    return found


def _refusal(engine: str, shell: str, name: str) -> BadInput:
    """Why `engine` in `shell` does not take the option `name`."""
    if name not in all_options():
        return unknown("design option", name, ["engine", *all_options()])
    if shell == NPU:
        known = ", ".join(option for option in options_of(engine, NPU) if option != SHELL.name)
        return BadInput(f"an NPU has no option {name!r}: only {known}")
    if name in options_of(engine):
        shells = " or ".join(f"`--shell {word}`" for word, names in SETTINGS.items() if name in names)
        return BadInput(f"{name} is a setting of the shell: {'add' if shell == NO_SHELL else 'it needs'} {shells}")
    if name in SETTINGS[NPU] and name not in SETTINGS[AXI]:
        return BadInput(f"{name} is a setting of the NPU: it needs `--shell npu`")
    return BadInput(f"the {engine} engine has no option {name!r}: only {', '.join(options_of(engine))}")


class Design:
    """An engine and a checked value for each of its options: `Design("dex", groups=8, policies="end")`.

    An option that is left out, or None, takes the engine's default. With `shell="npu"` the engine is `stream` unless
    it is given, and the array has other defaults and limits. Designs are immutable and hashable.
    Raises `BadInput`, naming the option, if the design cannot be built.
    """

    def __init__(self, /, engine: object = None, **given: object) -> None:
        given = {name: value for name, value in given.items() if value is not None}
        shell = SHELL.read(given.get(SHELL.name, NO_SHELL))
        named = default_engine(shell) if engine is None else engine
        self._engine = Choice("engine", DEFAULT_ENGINE, tuple(engines()), "").read(named)
        options = options_of(self._engine, shell)
        if shell == NPU and not options:
            able = " or ".join(name for name in sorted(engines(), reverse=True) if options_of(name, NPU))
            raise BadInput(f"the engine of an NPU must be {able}, not {self._engine}")
        # One output and no shell is the engine itself, whichever it is.
        for option in (OUTPUTS, SHELL):
            if option.read(given.get(option.name, option.default)) == option.default:
                given.pop(option.name, None)
        for name in given if options else [SHELL.name]:
            if name not in options:
                raise _refusal(self._engine, shell, name)
        values = {
            name: option.read(given[name]) if name in given else option.default
            for name, option in options.items()
            if name in given or name not in (OUTPUTS.name, SCAN.name)
        }
        if values.get(SCAN.name) == (shell == NPU):
            del values[SCAN.name]
        self._values: dict[str, Value] = fitted(values, given) if shell == NPU else values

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
        """Whether it has a shell of either kind, and so memories."""
        return SHELL.name in self._values

    @property
    def has_axi_shell(self) -> bool:
        return self._values.get(SHELL.name) == AXI

    @property
    def is_npu(self) -> bool:
        """If so, `dexgen.npu.design.npu_of` gives its constants."""
        return self._values.get(SHELL.name) == NPU

    @property
    def scan(self) -> bool:
        """Whether the clock gates have a test enable. Unless it is given, only an NPU's do."""
        return bool(self._values.get(SCAN.name, self.is_npu))

    @property
    def bare(self) -> Design:
        """This design's engines without a shell. Of an NPU, that is its engine with as many groups and lanes."""
        return self.replace(**dict.fromkeys((SHELL.name, *SETTINGS[AXI], *SETTINGS[NPU])))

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
        shell = f" NPU, {self.integer('sram_kib')} KiB" if self.is_npu else ", AXI shell" * self.has_shell
        return f"{self._engine} {self.groups}x{self.lanes}{outputs}{shell}"
