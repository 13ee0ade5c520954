"""What commands print: results on standard output, as tables or one JSON object; progress on standard error."""

from __future__ import annotations

import functools
import json
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click

from dexgen.errors import CheckFailed, DexgenError

Report = Mapping[str, Any]
_WANTS_JSON = "dexgen.wants_json"
_json_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, wanted: context.meta.update({_WANTS_JSON: wanted}),
    help="Print the result as one JSON object.",
)


class _Progress(logging.Handler):
    """Prints the `dexgen` loggers' records with the time since the command began."""

    def __init__(self) -> None:
        super().__init__()
        self.began = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"[{time.monotonic() - self.began:4.0f} s] {record.getMessage()}", err=True)


def reporting(
    show: Callable[[Report], None], failure: Callable[[Report], str | None] = lambda report: None
) -> Callable[[Callable[..., Report]], Callable[..., None]]:
    """Make a function that returns a report into a command's body, with `--json` and progress.

    `show` prints the report for people. If `failure` finds a cause in it, the command then exits 1.
    """

    def decorate(function: Callable[..., Report]) -> Callable[..., None]:
        @functools.wraps(function)
        def body(**arguments: Any) -> None:
            context = click.get_current_context()
            logger, progress = logging.getLogger("dexgen"), _Progress()
            logger.setLevel(logging.INFO)
            logger.addHandler(progress)
            context.call_on_close(lambda: logger.removeHandler(progress))

            report = function(**arguments)
            if context.meta.pop(_WANTS_JSON):
                click.echo(json.dumps(report, indent=2))
            else:
                show(report)
            if cause := failure(report):
                raise CheckFailed(cause)

        return _json_option(body)

    return decorate


def report_failure(context: click.Context, failure: DexgenError) -> None:
    if context.meta.get(_WANTS_JSON):
        click.echo(json.dumps({"error": str(failure), "exit_status": failure.exit_status}))
    click.echo(f"Error: {failure}", err=True)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table with the first column to the left and the rest to the right. Cells are plain text."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for i, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if i else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if type(cell) is int else str(cell)) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(table)
