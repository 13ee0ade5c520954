"""The command line. Each module in `commands` defines one `command`, a thin call of a Python function.

Commands import their flow inside the function, so that `--help` loads nothing heavy.
"""

from __future__ import annotations

import importlib
import pkgutil
import sys
from typing import Any

import click

from dexgen import __version__
from dexgen.errors import BadInput, DexgenError, ToolError
from dexgen.flows.cli import commands
from dexgen.flows.cli.guard import guarded
from dexgen.flows.cli.interrupts import catch_signals, interrupted
from dexgen.flows.cli.output import report_failure

INTERRUPTED = 130
_EXTRAS = dict.fromkeys(("onnx", "onnxruntime", "tflite", "numba", "matplotlib", "klayout"), "network")
_EXTRAS |= {"nibabel": "network", "dask": "cluster", "distributed": "cluster"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [found.name for found in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name
        return guarded(command)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, Exception) as error:
            if isinstance(error, KeyboardInterrupt) or interrupted():
                click.echo("Interrupted.", err=True)
                ctx.exit(INTERRUPTED)
            if not isinstance(error, DexgenError | OSError | MemoryError | ModuleNotFoundError):
                raise
            failure = _explained(error)
            report_failure(ctx, failure)
            ctx.exit(failure.exit_status)


def _explained(error: Exception) -> DexgenError:
    if isinstance(error, DexgenError):
        return error
    if isinstance(error, OSError):
        path = error.filename2 or error.filename  # Of a copy or a rename, it is the target that is at fault.
        return BadInput(": ".join(str(part) for part in (path, error.strerror or error) if part))
    if isinstance(error, ModuleNotFoundError):
        if error.name not in _EXTRAS:
            raise error
        return ToolError(f"{error.name} is not installed: install dexgen with its [{_EXTRAS[error.name]}] extra")
    return ToolError("out of memory")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="dexgen")
def cli() -> None:
    """Verified Verilog for digit-serial neural accelerators with early exit.

    Exit status: 0 done, 1 a check failed, 2 bad input, 3 a tool is missing or failed.
    """


def main() -> None:
    catch_signals()
    cli(sys.argv[1:], prog_name="dexgen")
