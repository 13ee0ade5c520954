"""Arguments and options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from dexgen.codes import MODES
from dexgen.constraints import DEFAULT_PERIOD_NS
from dexgen.design import all_options, default_engine, options_of
from dexgen.engines import DEFAULT_ENGINE, engines
from dexgen.errors import BadInput
from dexgen.flows.cli.guard import OUTPUT_FOLDER
from dexgen.npu.options import checked_memory
from dexgen.npu.shape import Memory
from dexgen.options import Choice, Integer, Option, Switch
from dexgen.shell import AXI, NO_SHELL, NPU, SHELL

R = TypeVar("R")

PATH = click.Path(path_type=Path, readable=False)
"""A path to read: the flow that opens it says what is wrong with it."""

folder_argument = click.argument("folder", type=OUTPUT_FOLDER)
seed_option = click.option("--seed", default=0, show_default=True, type=int, help="Seed of the random stimulus.")


def platform_option(default: str = "the folder's last") -> Callable[[Callable[..., R]], Callable[..., R]]:
    text = f"A known platform's folder, or a TOML file that describes one.  [default: {default}]"
    return click.option("--platform", type=PATH, metavar="PATH", help=text)


def synthesis_options(default_platform: str) -> Callable[[Callable[..., R]], Callable[..., R]]:
    text = "A cell library in place of a platform, plain or gzipped; repeat it for each of the library's files."
    liberty = click.option("--liberty", type=PATH, multiple=True, metavar="FILE", help=text)
    text = "Cells to leave out, such as '*_X32,AOI*'. Can be repeated."
    dont_use = click.option("--dont-use", multiple=True, metavar="PATTERNS", help=text)
    text = f"Clock period.  [default: the platform's; {DEFAULT_PERIOD_NS:g} on Nangate45]"
    period = click.option("--period", "period_ns", type=float, metavar="NS", help=text)
    return lambda function: period(platform_option(default_platform)(liberty(dont_use(function))))


def job_options(function: Callable[..., R]) -> Callable[..., R]:
    mode = click.option("--mode", default="linear", show_default=True, metavar="|".join(MODES), help="The activation.")
    skip = click.option("--skip", type=int, metavar="S", help="Threshold of the skip policy.  [default: off]")
    prune = click.option("--prune", type=int, metavar="P", help="Threshold of the prune policy.  [default: off]")
    return mode(skip(prune(function)))


def executor_options(default_jobs: str) -> Callable[[Callable[..., R]], Callable[..., R]]:
    jobs = click.option("-j", "--jobs", type=int, metavar="N", help=f"Local processes.  [default: {default_jobs}]")
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers instead.")
    return lambda function: jobs(scheduler(function))


def _defaults(name: str) -> str:
    """The option's default; or, if they differ, each engine's, and then those that an NPU changes."""
    shown: dict[str, str] = {}
    for shell in (NO_SHELL, AXI, NPU):
        for engine in engines():
            if option := options_of(engine, shell).get(name):
                value = ",".join(option.default) if isinstance(option.default, tuple) else str(option.default)
                if shown.setdefault(engine, value) != value:
                    shown[f"{engine} NPU"] = value
    if len(set(shown.values())) == 1:
        return next(iter(shown.values()))
    return "; ".join(f"{engine} {value}" for engine, value in shown.items())


def _metavar(option: Option) -> str:
    if not isinstance(option, Choice):
        return "N" if isinstance(option, Integer) else "LIST"
    alike = (options_of(engine, shell).get(option.name) for engine in engines() for shell in SHELL.words)
    words = dict.fromkeys(word for other in (option, *alike) if isinstance(other, Choice) for word in other.words)
    return "|".join(sorted(words, key=lambda word: int(word) if word.isdigit() else 0))


def memory_options(function: Callable[..., R]) -> Callable[..., R]:
    """Add the options of an NPU's external memory. `function` receives a `memory`, which is None without them."""

    @functools.wraps(function)
    def with_memory(memory_bytes_per_clock: Any, memory_latency: Any, **arguments: Any) -> R:
        typed = {"bytes_per_clock": memory_bytes_per_clock, "latency": memory_latency}
        given = {name: value for name, value in typed.items() if value is not None}
        return function(memory=checked_memory(Memory(**given)) if given else None, **arguments)

    text = f"Bandwidth of an NPU's external memory.  [default: {Memory.bytes_per_clock}]"
    bandwidth = click.option("--memory-bytes-per-clock", metavar="B", help=text)
    text = f"Clocks that it takes to read; a write takes half.  [default: {Memory.latency}]"
    return bandwidth(click.option("--memory-latency", metavar="N", help=text)(with_memory))


def npu_options(function: Callable[..., R]) -> Callable[..., R]:
    """`design_options` with `--shell npu` implied, and `--design` to take them all from a generated folder."""
    text = "A folder from `generate`, in place of the options below."
    folder = click.option("--design", "generated", type=PATH, metavar="DIR", help=text)
    return folder(design_options(function, {SHELL.name: NPU}))


def design_options(function: Callable[..., R], implied: Mapping[str, object] = {}) -> Callable[..., R]:
    """Add `--config`, `--engine` and every engine's options. `function` receives them as one `design`."""
    options = all_options()

    @functools.wraps(function)
    def with_design(config: Path | None, generated: Path | None = None, **arguments: Any) -> R:
        from dexgen.config import load_design
        from dexgen.generated import open_generated

        given = {name: arguments.pop(name) for name in ("engine", *options)}
        if generated is None:
            return function(design=load_design(config, implied, **given), **arguments)
        if config or any(value is not None for name, value in given.items() if value != implied.get(name)):
            raise BadInput("--design gives all of the design's options: leave out either it or them")
        return function(design=open_generated(generated, any_size=True).design, **arguments)

    decorated: Callable[..., R] = with_design
    for name, option in reversed(list(options.items())):
        flag = name.replace("_", "-")
        if isinstance(option, Switch):
            decorated = click.option(f"--{flag}/--no-{flag}", default=None, help=option.help)(decorated)
            continue
        text = f"{option.help}  [default: {_defaults(name)}]"
        decorated = click.option(f"--{flag}", metavar=_metavar(option), help=text)(decorated)
    text = f"[default: {DEFAULT_ENGINE}; in an NPU, {default_engine(NPU)}]"
    engine = click.option("--engine", metavar="|".join(engines()), help=text)
    config = click.option("--config", type=PATH, metavar="FILE", help="TOML file of these options; flags override it.")
    return config(engine(decorated))
